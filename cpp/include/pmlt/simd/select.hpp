// Names the best primitives that the compiler's target allows `simd::best`.
#pragma once

#include "pmlt/simd/scalar.hpp"

#if defined(PMLT_SCALAR)
#define PMLT_SIMD scalar
#elif defined(__AVX2__)
#include "pmlt/simd/avx2.hpp"
#define PMLT_SIMD avx2
#elif defined(__ARM_NEON)
#include "pmlt/simd/neon.hpp"
#define PMLT_SIMD neon
#elif defined(__ARM_FEATURE_MVE)
#include "pmlt/simd/helium.hpp"
#define PMLT_SIMD helium
#elif defined(__ARM_FEATURE_SIMD32) && defined(__thumb2__)
#include "pmlt/simd/dsp.hpp"
#define PMLT_SIMD dsp
#else
#define PMLT_SIMD scalar
#endif

namespace pmlt::simd {
namespace best = PMLT_SIMD;
}
