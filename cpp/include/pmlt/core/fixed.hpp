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
  return (numerator + (numerator < 0 ? -denominator : denominator) / 2) / denominator;
}

// The floor of the square root.
template <class Unsigned>
constexpr Unsigned square_root(Unsigned value) {
  Unsigned root = 0;
  for (Unsigned bit = Unsigned{1} << (8 * sizeof(Unsigned) - 2); bit != 0; bit >>= 2) {
    const Unsigned trial = root + bit;
    const bool fits = value >= trial;
    value -= fits ? trial : 0;
    root = (root >> 1) + (fits ? bit : 0);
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
