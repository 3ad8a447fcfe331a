// A fixed-point Fourier transform down the columns of a table, many columns at a time.
#pragma once

#include "pmlt/simd/select.hpp"

namespace pmlt::gabor {

struct Planes {
  int16_t* real;
  int16_t* imaginary;
};

namespace detail {

// 16384 sin(k pi / 64). Halving each input keeps a radix-4 stage's energy constant.
inline constexpr int16_t kHalfSines[33] = {
    0,     804,   1606,  2404,  3196,  3981,  4756,  5520,  6270,  7005,  7723,
    8423,  9102,  9760,  10394, 11003, 11585, 12140, 12665, 13160, 13623, 14053,
    14449, 14811, 15137, 15426, 15679, 15893, 16069, 16207, 16305, 16364, 16384};

template <int Rows>
struct Tables {
  uint8_t reversed[Rows] = {};
  int16_t sines[Rows + Rows / 4] = {};  // A cosine is a quarter of a turn further on.

  constexpr Tables() {
    for (int i = 1; i < Rows; ++i) {
      reversed[i] = static_cast<uint8_t>(reversed[i / 2] / 2 + i % 2 * Rows / 2);
    }
    for (int i = 0; i < Rows + Rows / 4; ++i) {
      const int k = i * 128 / Rows % 128;
      const int16_t size = kHalfSines[k % 64 <= 32 ? k % 64 : 64 - k % 64];
      sines[i] = static_cast<int16_t>(k < 64 ? size : -size);
    }
  }
};

template <int Rows>
inline constexpr Tables<Rows> kTables;

using simd::best::Words;

struct Complex {
  Words real, imaginary;

  static Complex load(Planes planes, int at) {
    return {Words::load(planes.real + at), Words::load(planes.imaginary + at)};
  }
  void store(Planes planes, int at) const {
    real.store(planes.real + at);
    imaginary.store(planes.imaginary + at);
  }
  Complex operator+(Complex b) const { return {real + b.real, imaginary + b.imaginary}; }
  Complex operator-(Complex b) const { return {real - b.real, imaginary - b.imaginary}; }
  Complex operator*(Words b) const { return {real * b, imaginary * b}; }
  // Times the conjugate of b.
  Complex turned_back(Complex b) const {
    return {real * b.real + imaginary * b.imaginary, imaginary * b.real - real * b.imaginary};
  }
};

// Joins transforms of length Quarter, four at a time.
template <int Rows, int Columns, int Quarter>
inline void radix4(Planes planes) {
  constexpr int kStep = Quarter * Columns;
  const Words half = Words::splat(16384);
  for (int k = 0; k < Quarter; ++k) {
    const auto twiddle = [k](int multiple) {
      const int16_t* sine = kTables<Rows>.sines + multiple * k * (Rows / (4 * Quarter));
      return Complex{Words::splat(sine[Rows / 4]), Words::splat(*sine)};
    };
    const Complex once = twiddle(1), twice = twiddle(2), thrice = twiddle(3);
    for (int row = k; row < Rows; row += 4 * Quarter) {
      for (int at = row * Columns; at < (row + 1) * Columns; at += Words::kLanes) {
        const Complex a = Complex::load(planes, at) * half;
        const Complex b = Complex::load(planes, at + kStep).turned_back(twice);
        const Complex c = Complex::load(planes, at + 2 * kStep).turned_back(once);
        const Complex d = Complex::load(planes, at + 3 * kStep).turned_back(thrice);
        const Complex even = a + b, odd = c + d, low = a - b, high = c - d;
        (even + odd).store(planes, at);
        (even - odd).store(planes, at + 2 * kStep);
        Complex{low.real + high.imaginary, low.imaginary - high.real}.store(planes, at + kStep);
        Complex{low.real - high.imaginary, low.imaginary + high.real}.store(planes, at + 3 * kStep);
      }
    }
  }
  if constexpr (4 * Quarter < Rows) radix4<Rows, Columns, 4 * Quarter>(planes);
}

}  // namespace detail

// Where transform() expects each input row.
template <int Rows>
constexpr const uint8_t* input_order() {
  return detail::kTables<Rows>.reversed;
}

// The discrete Fourier transform times sqrt(2 / Rows), in place, so energy doubles. With the
// planes swapped, it is the inverse transform.
template <int Rows, int Columns>
inline void transform(Planes planes) {
  static_assert(Rows == 32 || Rows == 128);
  using detail::Complex;
  for (int row = 0; row < Rows; row += 2) {
    for (int at = row * Columns; at < (row + 1) * Columns; at += detail::Words::kLanes) {
      const Complex a = Complex::load(planes, at), b = Complex::load(planes, at + Columns);
      (a + b).store(planes, at);
      (a - b).store(planes, at + Columns);
    }
  }
  detail::radix4<Rows, Columns, 2>(planes);
}

}  // namespace pmlt::gabor
