// Rounding, roots and logarithms in integers. A right shift of a negative number is arithmetic
// on every supported compiler.
#pragma once

#include <algorithm>
#include <cstdint>

namespace pmlt {

// value / 2^bits to the nearest, halves upwards. bits >= 1.
template <class T>
constexpr T round_shift(T value, int bits) {
  return (value + (T{1} << (bits - 1))) >> bits;
}

// numerator / denominator to the nearest, halves away from zero. denominator > 0.
template <class T>
constexpr T round_divide(T numerator, T denominator) {
  const T sign = T{0} - static_cast<T>(numerator < 0);  // A branch here is a coin toss.
  return (numerator + ((denominator / 2 ^ sign) - sign)) / denominator;
}

// The floor of the square root.
template <class Unsigned>
constexpr Unsigned square_root(Unsigned value) {
  Unsigned root = 0;
#pragma GCC unroll 8
  for (int shift = 8 * sizeof(Unsigned) - 2; shift >= 0; shift -= 2) {
    const auto bit = static_cast<Unsigned>(Unsigned{1} << shift);
    const auto trial = static_cast<Unsigned>(root + bit);
    const auto fits = static_cast<Unsigned>(Unsigned{0} - Unsigned{value >= trial});
    value = static_cast<Unsigned>(value - (trial & fits));
    root = static_cast<Unsigned>((root >> 1) + (bit & fits));
  }
  return root;
}

// The position of the highest set bit. value > 0.
constexpr int floor_log2(uint64_t value) { return 63 - __builtin_clzll(value); }

// log2(value) in Q16, at most 2^-15 too low. value > 0.
constexpr int32_t log2_q16(uint64_t value) {
  int32_t result = floor_log2(value);
  uint64_t mantissa = (value << (63 - result)) >> 33;  // Q30, from 1 to 2
  for (int bit = 0; bit < 16; ++bit) {
    mantissa = mantissa * mantissa >> 30;
    const auto carry = static_cast<int32_t>(mantissa >> 31);
    mantissa >>= carry;
    result = 2 * result + carry;
  }
  return result;
}

}  // namespace pmlt
