// The integer arithmetic that the turbo recursions run on. host/arithmetic.hpp is its float twin.
#pragma once

#include <cstring>

#include "pmlt/simd/select.hpp"

namespace pmlt::turbo {

namespace detail {

// log(1 + exp(-gap)) is (kSlope (kWidestGap - gap))^8 in Q15 products, to 0.015 nats.
inline constexpr int16_t kWidestGap = 1306;
inline constexpr int16_t kSlope = 12;

struct Corrections {
  uint8_t of[kWidestGap + 1] = {};

  constexpr Corrections() {
    for (int32_t gap = 0; gap <= kWidestGap; ++gap) {
      int32_t power = kSlope * (kWidestGap - gap);
      for (int i = 0; i < 3; ++i) power = round_shift(power * power, 15);
      of[gap] = static_cast<uint8_t>(power);
    }
  }
};

inline constexpr Corrections kCorrections;

// kSlope (kWidestGap - gap), or 0 past the widest gap.
template <class Words>
Words nearness(Words gap) {
  const Words once = max(Words::splat(kWidestGap) - gap, Words::splat(0));
  const Words thrice = once + once + once;
  return (thrice + thrice) + (thrice + thrice);
}

#if defined(__AVX2__) && !defined(PMLT_SCALAR)
inline simd::avx2::Words nearness(simd::avx2::Words gap) {
  const __m256i once = _mm256_subs_epu16(_mm256_set1_epi16(kWidestGap), gap.value);
  __m256i slope = _mm256_set1_epi16(kSlope);
  asm("" : "+x"(slope));  // Or the compiler makes three instructions of this product.
  return {_mm256_mullo_epi16(once, slope)};
}
#endif

}  // namespace detail

// log(exp(a) + exp(b)) in Q7 nats. The two differ by less than 256 nats.
template <class Words>
inline Words log_add(Words a, Words b) {
  if constexpr (Words::kLanes == 2) {  // as for one lane, below
    int16_t lanes[2];
    abs(a - b).store(lanes);
    for (int16_t& gap : lanes) {
      gap = detail::kCorrections.of[std::min<int>(static_cast<uint16_t>(gap), detail::kWidestGap)];
    }
    return max(a, b) + Words::load(lanes);
  }
  Words power = detail::nearness(abs(a - b));
  for (int i = 0; i < 3; ++i) power = power * power;
  return max(a, b) + power;
}

// One lane at a time, a table of the same polynomial is quicker.
inline simd::scalar::Words log_add(simd::scalar::Words a, simd::scalar::Words b) {
  const int32_t high = std::max(a.value, b.value);
  const int32_t gap = 2 * high - a.value - b.value;
  return {gap < detail::kWidestGap ? high + detail::kCorrections.of[gap] : high};
}

// Turns a square whose rows are `stride` apart, in the source and in the target.
template <int kSide, class Value>
void transpose(const Value* source, Value* target, int stride) {
  for (int row = 0; row < kSide; ++row) {
    for (int i = 0; i < kSide; ++i) target[i * stride + row] = source[row * stride + i];
  }
}

#if defined(__AVX2__) && !defined(PMLT_SCALAR)
template <>
inline void transpose<8>(const int16_t* source, int16_t* target, int stride) {
  __m128i rows[8], next[8];
  for (int i = 0; i < 8; ++i) rows[i] = simd::avx2::load16(source + i * stride);
  for (int shuffle = 0; shuffle < 3; ++shuffle) {
    for (int i = 0; i < 4; ++i) {
      next[2 * i] = _mm_unpacklo_epi16(rows[i], rows[i + 4]);
      next[2 * i + 1] = _mm_unpackhi_epi16(rows[i], rows[i + 4]);
    }
    for (int i = 0; i < 8; ++i) rows[i] = next[i];
  }
  for (int i = 0; i < 8; ++i) std::memcpy(target + i * stride, &rows[i], sizeof rows[i]);
}
#endif

// Probabilities as their logarithms, in Q7 nats.
struct Fixed {
  using Log = int16_t;    // a logarithm, as callers give it
  using Total = int32_t;  // a sum of logarithms
  using Value = int16_t;  // a probability, as the recursions hold it
  using Pack = simd::best::Words;

  static constexpr int kLanes = Pack::kLanes;
  static constexpr Total kNat = 128;
  static constexpr Value kOne = 0;
  // Nothing is less likely than this. Three such factors, over the largest sum of up to 81
  // weights, still fit in int16.
  static constexpr Value kLeast = -80 * kNat;
  static constexpr Log kImpossible = kLeast;
  static constexpr Log kLowestPeak = INT16_MIN - kLeast;
  static constexpr Log kHighestWeight = 8 * kNat;

  static Value from_log(Total log) {
    return static_cast<Value>(std::clamp<Total>(log, kLeast, kHighestWeight));
  }
  static Total to_log(Value value) { return value; }

  static Pack load(const Value* source) { return Pack::load(source); }
  static Pack splat(Value value) { return Pack::splat(value); }
  static void store(Value* target, Pack pack) { pack.store(target); }
  // From two logarithms to the one's probability over the other's.
  static Pack below(Pack peak, Pack log) { return max(log, peak + splat(kLeast)) - peak; }
  static Pack times(Pack a, Pack b) { return a + b; }
  static Pack over(Pack a, Pack b) { return a - b; }
  static Pack plus(Pack a, Pack b) { return log_add(a, b); }
  static Pack larger(Pack a, Pack b) { return max(a, b); }
};

}  // namespace pmlt::turbo
