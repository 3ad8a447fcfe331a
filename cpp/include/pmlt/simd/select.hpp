// Names the best primitives that the compiler's target allows `simd::best`.
#pragma once

#include "pmlt/simd/scalar.hpp"

#if defined(PMLT_SCALAR)
#define PMLT_SIMD scalar
#elif defined(__AVX2__)
#include "pmlt/simd/avx2.hpp"
#define PMLT_SIMD avx2
#else
#define PMLT_SIMD scalar
#endif

namespace pmlt::simd {
namespace best = PMLT_SIMD;
}
