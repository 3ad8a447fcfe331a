// The reference primitives. Every other instruction set gives the same bits.
#pragma once

#include "pmlt/core/fixed.hpp"
#include "pmlt/simd/operands.hpp"

namespace pmlt::simd::scalar {

inline constexpr const char* kName = "scalar";

// kLanes int16 values. A sum that may overflow goes through wrapped() or store() before any
// other use.
struct Words {
  static constexpr int kLanes = 1;
  int32_t value;

  static Words load(const int16_t* source) { return {*source}; }
  static Words splat(int16_t constant) { return {constant}; }
  void store(int16_t* target) const { *target = static_cast<int16_t>(value); }
  Words wrapped() const { return {static_cast<int16_t>(value)}; }

  friend Words operator+(Words a, Words b) { return {a.value + b.value}; }
  friend Words operator-(Words a, Words b) { return {a.value - b.value}; }
  // The rounded Q15 product. One factor is above -32768.
  friend Words operator*(Words a, Words b) { return {round_shift(a.value * b.value, 15)}; }
  friend Words max(Words a, Words b) { return {std::max(a.value, b.value)}; }
  friend Words min(Words a, Words b) { return {std::min(a.value, b.value)}; }
  friend Words abs(Words a) { return {a.value < 0 ? -a.value : a.value}; }
};

// Column c of a packed kTile x kTile square becomes row order[c] of the target.
inline void transpose(const int16_t* source, int16_t* target, int stride, const uint8_t* order) {
  for (int column = 0; column < kTile; ++column) {
    int16_t* row = target + order[column] * stride;
    for (int i = 0; i < kTile; ++i) row[i] = source[i * kTile + column];
  }
}

// Adds each pixel to its own sum, which does not overflow.
inline void accumulate(const uint8_t* pixels, int count, uint16_t* sums) {
  for (int i = 0; i < count; ++i) sums[i] = static_cast<uint16_t>(sums[i] + pixels[i]);
}

// `count` bilinear samples, with 7-bit weights.
inline void interpolate(const uint8_t* picture, int stride, Ray ray, int count, uint8_t* out) {
  for (int i = 0; i < count; ++i, ray.x += ray.step_x, ray.y += ray.step_y) {
    const uint8_t* at = picture + (ray.y >> 16) * stride + (ray.x >> 16);
    const int32_t right = (ray.x >> 9) & 127;
    const int32_t down = (ray.y >> 9) & 127;
    const int32_t top = at[0] * 128 + (at[1] - at[0]) * right;
    const int32_t bottom = at[stride] * 128 + (at[stride + 1] - at[stride]) * right;
    out[i] = static_cast<uint8_t>(round_shift(top * 128 + (bottom - top) * down, 14));
  }
}

inline uint8_t activate(const Filter& filter, int output, int32_t sum, int32_t residual) {
  const int32_t scaled = (sum * filter.multipliers[output] + filter.biases[output]) >> 16;
  return static_cast<uint8_t>(std::clamp<int32_t>(scaled + residual, 0, kHighestActivation));
}

// pixels x depth activations to pixels x outputs. `residual` is null or shaped like `out`, and
// may be `out` itself.
inline void dense(const Filter& filter, const uint8_t* input, int pixels, const uint8_t* residual,
                  uint8_t* out) {
  for (int pixel = 0; pixel < pixels; ++pixel, input += filter.depth) {
    const int8_t* weights = filter.weights;
    for (int group = 0; group < filter.outputs; group += 8) {
      int32_t sums[8] = {};
      for (int k = 0; k < filter.depth; k += 4) {
        for (int32_t& sum : sums) {
          for (int i = 0; i < 4; ++i) sum += input[k + i] * *weights++;
        }
      }
      for (int i = 0; i < 8; ++i) {
        *out++ = activate(filter, group + i, sums[i], residual != nullptr ? *residual++ : 0);
      }
    }
  }
}

inline void depthwise(const Filter& filter, const Window& window, int pixels, uint8_t* out) {
  for (int pixel = 0; pixel < pixels; ++pixel) {
    for (int group = 0; group < filter.outputs; group += 8) {
      int32_t sums[8] = {};
      for (int t = 0; t < window.count; ++t) {
        const uint8_t* input = window.taps[t].input + pixel * window.step + group;
        for (int i = 0; i < 8; ++i) sums[i] += input[i] * window.taps[t].weights[group + i];
      }
      for (int i = 0; i < 8; ++i) *out++ = activate(filter, group + i, sums[i], 0);
    }
  }
}

// The dot products of one vector with `count` vectors that start `stride` bytes apart. Any int8
// values; `length` is a multiple of 32, at most 1024.
inline void dots(const int8_t* vector, int length, const int8_t* others, size_t stride,
                 size_t count, int32_t* out) {
  for (size_t n = 0; n < count; ++n) {
    int32_t sum = 0;
    for (int i = 0; i < length; ++i) sum += vector[i] * (others + n * stride)[i];
    out[n] = sum;
  }
}

}  // namespace pmlt::simd::scalar
