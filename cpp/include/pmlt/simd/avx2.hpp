// The primitives of scalar.hpp for AVX2, with AVX-VNNI where the build allows it.
#pragma once

#include <immintrin.h>

#include "pmlt/core/bytes.hpp"
#include "pmlt/simd/scalar.hpp"

namespace pmlt::simd::avx2 {

#ifdef __AVXVNNI__
inline constexpr const char* kName = "avxvnni";
#else
inline constexpr const char* kName = "avx2";
#endif

using scalar::accumulate;  // The compiler vectorises it.

inline __m256i load32(const void* at) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(at));
}
inline __m128i load16(const void* at) { return _mm_loadu_si128(static_cast<const __m128i*>(at)); }
inline __m128i load8(const void* at) { return _mm_loadl_epi64(static_cast<const __m128i*>(at)); }

// Adds the products of neighbouring int16 pairs to the int32 sums.
inline __m256i add_pairs(__m256i sums, __m256i a, __m256i b) {
#ifdef __AVXVNNI__
  return _mm256_dpwssd_avx_epi32(sums, a, b);
#else
  return _mm256_add_epi32(sums, _mm256_madd_epi16(a, b));
#endif
}

// The same for four activations and four weights.
inline __m256i add_quads(__m256i sums, __m256i activations, __m256i weights) {
#ifdef __AVXVNNI__
  return _mm256_dpbusd_avx_epi32(sums, activations, weights);
#else
  return add_pairs(sums, _mm256_maddubs_epi16(activations, weights), _mm256_set1_epi16(1));
#endif
}

struct Words {
  static constexpr int kLanes = 16;
  __m256i value;

  static Words load(const int16_t* source) { return {load32(source)}; }
  static Words splat(int16_t constant) { return {_mm256_set1_epi16(constant)}; }
  void store(int16_t* target) const {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(target), value);
  }
  Words wrapped() const { return *this; }

  friend Words operator+(Words a, Words b) { return {_mm256_add_epi16(a.value, b.value)}; }
  friend Words operator-(Words a, Words b) { return {_mm256_sub_epi16(a.value, b.value)}; }
  friend Words operator*(Words a, Words b) { return {_mm256_mulhrs_epi16(a.value, b.value)}; }
  friend Words max(Words a, Words b) { return {_mm256_max_epi16(a.value, b.value)}; }
  friend Words min(Words a, Words b) { return {_mm256_min_epi16(a.value, b.value)}; }
  friend Words abs(Words a) { return {_mm256_abs_epi16(a.value)}; }
};

inline void transpose(const int16_t* source, int16_t* target, int stride, const uint8_t* order) {
  for (int top = 0; top < kTile; top += 16) {
    for (int left = 0; left < kTile; left += 8) {
      __m256i rows[8];
      const int16_t* block = source + top * kTile + left;
      for (int i = 0; i < 8; ++i) {
        rows[i] = _mm256_set_m128i(load16(block + (i + 8) * kTile), load16(block + i * kTile));
      }
      // Three perfect shuffles turn the 8 x 8 square in each half.
      for (int round = 0; round < 3; ++round) {
        __m256i next[8];
        for (int i = 0; i < 4; ++i) {
          next[2 * i] = _mm256_unpacklo_epi16(rows[i], rows[i + 4]);
          next[2 * i + 1] = _mm256_unpackhi_epi16(rows[i], rows[i + 4]);
        }
        for (int i = 0; i < 8; ++i) rows[i] = next[i];
      }
      for (int i = 0; i < 8; ++i) Words{rows[i]}.store(target + order[left + i] * stride + top);
    }
  }
}

// Eight int32 values to bytes, saturating at -128 and 127.
inline __m128i narrow(__m256i values) {
  const __m128i words =
      _mm_packs_epi32(_mm256_castsi256_si128(values), _mm256_extracti128_si256(values, 1));
  return _mm_packs_epi16(words, words);
}

inline void interpolate(const uint8_t* picture, int stride, Ray ray, int count, uint8_t* out) {
  const __m256i ramp = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
  const auto along = [ramp](int32_t start, int32_t step) {
    return _mm256_add_epi32(_mm256_set1_epi32(start),
                            _mm256_mullo_epi32(ramp, _mm256_set1_epi32(step)));
  };
  // 128 - fraction in the lower word, the fraction in the upper.
  const auto weights = [](__m256i position) {
    const __m256i part = _mm256_and_si256(_mm256_srli_epi32(position, 9), _mm256_set1_epi32(127));
    return _mm256_or_si256(_mm256_slli_epi32(part, 16),
                           _mm256_sub_epi32(_mm256_set1_epi32(128), part));
  };
  const __m256i spread = _mm256_broadcastsi128_si256(
      _mm_setr_epi8(0, -1, 1, -1, 4, -1, 5, -1, 8, -1, 9, -1, 12, -1, 13, -1));
  for (; count >= 8; count -= 8, out += 8, ray.x += 8 * ray.step_x, ray.y += 8 * ray.step_y) {
    const __m256i x = along(ray.x, ray.step_x);
    const __m256i y = along(ray.y, ray.step_y);
    const __m256i at =
        _mm256_add_epi32(_mm256_mullo_epi32(_mm256_srai_epi32(y, 16), _mm256_set1_epi32(stride)),
                         _mm256_srai_epi32(x, 16));
    const auto row = [&](const uint8_t* base) {
      const __m256i pixels = _mm256_i32gather_epi32(reinterpret_cast<const int*>(base), at, 1);
      return _mm256_madd_epi16(_mm256_shuffle_epi8(pixels, spread), weights(x));
    };
    const __m256i both =
        _mm256_or_si256(row(picture), _mm256_slli_epi32(row(picture + stride), 16));
    // Less 128, so that the signed narrowing keeps the whole range.
    const __m256i sums = add_pairs(_mm256_set1_epi32((1 << 13) - (128 << 14)), both, weights(y));
    const __m128i bytes = _mm_xor_si128(narrow(_mm256_srai_epi32(sums, 14)), _mm_set1_epi8(-128));
    _mm_storel_epi64(reinterpret_cast<__m128i*>(out), bytes);
  }
  scalar::interpolate(picture, stride, ray, count, out);
}

// Scales the sums of eight outputs and stores them at `at`.
inline void activate(const Filter& filter, int group, __m256i sums, const uint8_t* residual,
                     uint8_t* out, int at) {
  sums = _mm256_mullo_epi32(sums, _mm256_cvtepi16_epi32(load16(filter.multipliers + group)));
  sums = _mm256_srai_epi32(_mm256_add_epi32(sums, load32(filter.biases + group)), 16);
  if (residual != nullptr)
    sums = _mm256_add_epi32(sums, _mm256_cvtepu8_epi32(load8(residual + at)));
  _mm_storel_epi64(reinterpret_cast<__m128i*>(out + at),
                   _mm_max_epi8(narrow(sums), _mm_setzero_si128()));
}

template <int Pixels, int Groups>
inline void dense_tile(const Filter& filter, int group, const uint8_t* input, int pixel,
                       const uint8_t* residual, uint8_t* out) {
  const ptrdiff_t depth = filter.depth;
  const int8_t* weights = filter.weights + group * depth;
  input += pixel * depth;
  __m256i sums[Pixels][Groups] = {};
  for (ptrdiff_t k = 0; k < depth; k += 4) {
#pragma GCC unroll 4
    for (int p = 0; p < Pixels; ++p) {
      const __m256i quad = _mm256_set1_epi32(load<int32_t>(input + p * depth + k));
#pragma GCC unroll 4
      for (int g = 0; g < Groups; ++g) {
        sums[p][g] = add_quads(sums[p][g], quad, load32(weights + 8 * (g * depth + k)));
      }
    }
  }
#pragma GCC unroll 4
  for (int p = 0; p < Pixels; ++p) {
#pragma GCC unroll 4
    for (int g = 0; g < Groups; ++g) {
      const int first = group + 8 * g;
      activate(filter, first, sums[p][g], residual, out, (pixel + p) * filter.outputs + first);
    }
  }
}

template <int Pixels>
inline void dense_rows(const Filter& filter, const uint8_t* input, int pixel,
                       const uint8_t* residual, uint8_t* out) {
  int group = 0;
  for (; group + 16 <= filter.outputs; group += 16) {
    dense_tile<Pixels, 2>(filter, group, input, pixel, residual, out);
  }
  if (group < filter.outputs) dense_tile<Pixels, 1>(filter, group, input, pixel, residual, out);
}

inline void dense(const Filter& shared, const uint8_t* input, int pixels, const uint8_t* residual,
                  uint8_t* out) {
  const Filter filter = shared;  // A copy cannot alias the bytes written.
  int pixel = 0;
  for (; pixel + 4 <= pixels; pixel += 4) dense_rows<4>(filter, input, pixel, residual, out);
  for (; pixel < pixels; ++pixel) dense_rows<1>(filter, input, pixel, residual, out);
}

// Taps is the number of taps, or 0 for any.
template <int Taps>
inline void depthwise_run(const Filter filter, const Window window, int pixels, uint8_t* out) {
  constexpr int kRoom = Taps != 0 ? Taps : kMostTaps;
  const int count = Taps != 0 ? Taps : window.count;
  const uint8_t* inputs[kRoom];
  for (int t = 0; t < count; ++t) inputs[t] = window.taps[t].input;
  for (int group = 0; group < filter.outputs; group += 8) {
    __m256i weights[kRoom];
    for (int t = 0; t < count; ++t) {
      weights[t] = _mm256_cvtepi8_epi32(load8(window.taps[t].weights + group));
    }
    for (int pixel = 0; pixel < pixels; ++pixel) {
      const ptrdiff_t at = pixel * window.step + group;
      __m256i sums = _mm256_setzero_si256();
      for (int t = 0; t < count; ++t) {
        const __m256i input = _mm256_cvtepu8_epi32(load8(inputs[t] + at));
        sums = _mm256_add_epi32(sums, _mm256_madd_epi16(input, weights[t]));
      }
      activate(filter, group, sums, nullptr, out, pixel * filter.outputs + group);
    }
  }
}

inline void depthwise(const Filter& filter, const Window& window, int pixels, uint8_t* out) {
  if (window.count == 9) {
    depthwise_run<9>(filter, window, pixels, out);
  } else if (window.count == 6) {
    depthwise_run<6>(filter, window, pixels, out);
  } else {
    depthwise_run<0>(filter, window, pixels, out);
  }
}

// Up to four products, which share the widening of the vector and the adding of lanes.
template <size_t Count>
inline void some_dots(const int8_t* vector, int length, const int8_t* others, size_t stride,
                      int32_t* out) {
  __m256i sums[4] = {};
  for (int i = 0; i < length; i += 16) {
    const __m256i wide = _mm256_cvtepi8_epi16(load16(vector + i));
    for (size_t n = 0; n < Count; ++n) {
      sums[n] = add_pairs(sums[n], wide, _mm256_cvtepi8_epi16(load16(others + n * stride + i)));
    }
  }
  const __m256i halves =
      _mm256_hadd_epi32(_mm256_hadd_epi32(sums[0], sums[1]), _mm256_hadd_epi32(sums[2], sums[3]));
  const __m128i totals =
      _mm_add_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
  std::memcpy(out, &totals, Count * sizeof(int32_t));
}

inline void dots(const int8_t* vector, int length, const int8_t* others, size_t stride,
                 size_t count, int32_t* out) {
  size_t n = 0;
  for (; n + 4 <= count; n += 4) some_dots<4>(vector, length, others + n * stride, stride, out + n);
  if (count - n == 3) return some_dots<3>(vector, length, others + n * stride, stride, out + n);
  for (; n < count; ++n) some_dots<1>(vector, length, others + n * stride, stride, out + n);
}

}  // namespace pmlt::simd::avx2
