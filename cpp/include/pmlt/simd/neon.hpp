// The primitives of scalar.hpp for NEON, in 32 and 64 bits, with dot products where the build
// allows them.
#pragma once

#include <arm_neon.h>

#include "pmlt/core/bytes.hpp"
#include "pmlt/simd/scalar.hpp"

namespace pmlt::simd::neon {

struct Words {
  static constexpr int kLanes = 8;
  int16x8_t value;

  static Words load(const int16_t* source) { return {vld1q_s16(source)}; }
  static Words splat(int16_t constant) { return {vdupq_n_s16(constant)}; }
  void store(int16_t* target) const { vst1q_s16(target, value); }
  Words wrapped() const { return *this; }

  // Unsigned, because GCC takes the signed forms never to overflow.
  friend Words operator+(Words a, Words b) { return from(vaddq_u16(a.bits(), b.bits())); }
  friend Words operator-(Words a, Words b) { return from(vsubq_u16(a.bits(), b.bits())); }
  friend Words operator*(Words a, Words b) { return {vqrdmulhq_s16(a.value, b.value)}; }
  friend Words max(Words a, Words b) { return {vmaxq_s16(a.value, b.value)}; }
  friend Words min(Words a, Words b) { return {vminq_s16(a.value, b.value)}; }
  friend Words abs(Words a) { return {vabsq_s16(a.value)}; }

  static Words from(uint16x8_t bits) { return {vreinterpretq_s16_u16(bits)}; }
  uint16x8_t bits() const { return vreinterpretq_u16_s16(value); }
};

inline void transpose(const int16_t* source, int16_t* target, int stride, const uint8_t* order) {
  for (int top = 0; top < kTile; top += 8) {
    for (int left = 0; left < kTile; left += 8) {
      int16x8_t rows[8];
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i) rows[i] = vld1q_s16(source + (top + i) * kTile + left);
      // Three perfect shuffles turn an 8 x 8 square.
#pragma GCC unroll 3
      for (int round = 0; round < 3; ++round) {
        const int16x8x2_t zipped[4] = {vzipq_s16(rows[0], rows[4]), vzipq_s16(rows[1], rows[5]),
                                       vzipq_s16(rows[2], rows[6]), vzipq_s16(rows[3], rows[7])};
#pragma GCC unroll 8
        for (int i = 0; i < 8; ++i) rows[i] = zipped[i / 2].val[i % 2];
      }
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i) vst1q_s16(target + order[left + i] * stride + top, rows[i]);
    }
  }
}

inline void accumulate(const uint8_t* pixels, int count, uint16_t* sums) {
  for (; count >= 8; count -= 8, pixels += 8, sums += 8) {
    vst1q_u16(sums, vaddw_u8(vld1q_u16(sums), vld1_u8(pixels)));
  }
  scalar::accumulate(pixels, count, sums);
}

inline void interpolate(const uint8_t* picture, int stride, Ray ray, int count, uint8_t* out) {
  // Bits 9 to 15 of a position are its weight, so 16-bit lanes are enough.
  const uint16x8_t ramp = vmovl_u8(vcreate_u8(0x0706050403020100));
  const auto weights = [ramp](int32_t start, int32_t step) {
    return vshrq_n_u16(
        vmlaq_n_u16(vdupq_n_u16(static_cast<uint16_t>(start)), ramp, static_cast<uint16_t>(step)),
        9);
  };
  for (; count >= 8; count -= 8, out += 8) {
    const uint8x8_t right = vmovn_u16(weights(ray.x, ray.step_x));
    const uint16x8_t down = weights(ray.y, ray.step_y), up = vsubq_u16(vdupq_n_u16(128), down);
    uint16x8_t above = vdupq_n_u16(0), below = above;
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i, ray.x += ray.step_x, ray.y += ray.step_y) {
      const uint8_t* at = picture + (ray.y >> 16) * stride + (ray.x >> 16);
      above[i] = load<uint16_t>(at);
      below[i] = load<uint16_t>(at + stride);
    }
    const auto across = [right](uint16x8_t pairs) {
      return vmlal_u8(vmull_u8(vmovn_u16(pairs), vsub_u8(vdup_n_u8(128), right)),
                      vshrn_n_u16(pairs, 8), right);
    };
    const uint16x8_t top = across(above), bottom = across(below);
    const uint32x4_t low = vmlal_u16(vmull_u16(vget_low_u16(top), vget_low_u16(up)),
                                     vget_low_u16(bottom), vget_low_u16(down));
    const uint32x4_t high = vmlal_u16(vmull_u16(vget_high_u16(top), vget_high_u16(up)),
                                      vget_high_u16(bottom), vget_high_u16(down));
    vst1_u8(out, vmovn_u16(vcombine_u16(vrshrn_n_u32(low, 14), vrshrn_n_u32(high, 14))));
  }
  scalar::interpolate(picture, stride, ray, count, out);
}

// The sums of neighbouring lanes, first of a and then of b.
inline int32x4_t add_neighbours(int32x4_t a, int32x4_t b) {
#ifdef __aarch64__
  return vpaddq_s32(a, b);
#else
  const int32x4x2_t apart = vuzpq_s32(a, b);
  return vaddq_s32(apart.val[0], apart.val[1]);
#endif
}

// Four sums, each of the products of four neighbouring bytes.
#ifdef __ARM_FEATURE_DOTPROD
inline constexpr const char* kName = "neon-dot";

struct Sums {
  int32x4_t lanes = vdupq_n_s32(0);

  void add(int8x16_t a, int8x16_t b) { lanes = vdotq_s32(lanes, a, b); }
  void add_two(int8x16_t a, int8x16_t b, int8x16_t c, int8x16_t d) { add(a, b), add(c, d); }
  int32x4_t total() const { return lanes; }
};
#else
inline constexpr const char* kName = "neon";

struct Sums {
  int32x4_t low = vdupq_n_s32(0), high = vdupq_n_s32(0);  // two lanes for each sum

  void add(int8x16_t a, int8x16_t b) {
    low = vpadalq_s16(low, vmull_s8(vget_low_s8(a), vget_low_s8(b)));
    high = vpadalq_s16(high, vmull_s8(vget_high_s8(a), vget_high_s8(b)));
  }
  // Activations and weights only: two of their products fit in int16.
  void add_two(int8x16_t a, int8x16_t b, int8x16_t c, int8x16_t d) {
    low = vpadalq_s16(
        low, vmlal_s8(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vget_low_s8(c), vget_low_s8(d)));
    high = vpadalq_s16(high, vmlal_s8(vmull_s8(vget_high_s8(a), vget_high_s8(b)), vget_high_s8(c),
                                      vget_high_s8(d)));
  }
  int32x4_t total() const { return add_neighbours(low, high); }
};
#endif

// Scales the sums of eight outputs and stores them at `at`.
inline void activate(const Filter& filter, int group, int32x4_t low, int32x4_t high,
                     const uint8_t* residual, uint8_t* out, int at) {
  const auto scaled = [&](int first, int32x4_t sums) {
    const int32x4_t multipliers = vmovl_s16(vld1_s16(filter.multipliers + first));
    return vshrn_n_s32(vmlaq_s32(vld1q_s32(filter.biases + first), sums, multipliers), 16);
  };
  int16x8_t values = vcombine_s16(scaled(group, low), scaled(group + 4, high));
  if (residual != nullptr) {
    values = vqaddq_s16(values, vreinterpretq_s16_u16(vmovl_u8(vld1_u8(residual + at))));
  }
  vst1_u8(out + at, vmin_u8(vqmovun_s16(values), vdup_n_u8(kHighestActivation)));
}

template <int Pixels>
inline void dense_rows(const Filter& filter, const uint8_t* input, int pixel,
                       const uint8_t* residual, uint8_t* out) {
  const ptrdiff_t depth = filter.depth;
  input += pixel * depth;
  const auto quad = [&](int p, ptrdiff_t k) {
    return vreinterpretq_s8_s32(vdupq_n_s32(load<int32_t>(input + p * depth + k)));
  };
  for (int group = 0; group < filter.outputs; group += 8) {
    const int8_t* weights = filter.weights + group * depth;
    Sums low[Pixels], high[Pixels];
    ptrdiff_t k = 0;
    for (; k + 8 <= depth; k += 8, weights += 64) {
#pragma GCC unroll 8
      for (int p = 0; p < Pixels; ++p) {
        low[p].add_two(quad(p, k), vld1q_s8(weights), quad(p, k + 4), vld1q_s8(weights + 32));
        high[p].add_two(quad(p, k), vld1q_s8(weights + 16), quad(p, k + 4), vld1q_s8(weights + 48));
      }
    }
#pragma GCC unroll 8
    for (int p = 0; p < Pixels; ++p) {
      if (k < depth) {
        low[p].add(quad(p, k), vld1q_s8(weights));
        high[p].add(quad(p, k), vld1q_s8(weights + 16));
      }
      activate(filter, group, low[p].total(), high[p].total(), residual, out,
               (pixel + p) * filter.outputs + group);
    }
  }
}

inline void dense(const Filter& shared, const uint8_t* input, int pixels, const uint8_t* residual,
                  uint8_t* out) {
  // The sums of this many pixels fill half of the vector registers.
  constexpr int kPixels = 16 * sizeof(void*) / sizeof(Sums);
  const Filter filter = shared;  // A copy cannot alias the bytes written.
  int pixel = 0;
  for (; pixel + kPixels <= pixels; pixel += kPixels) {
    dense_rows<kPixels>(filter, input, pixel, residual, out);
  }
  for (; pixel < pixels; ++pixel) dense_rows<1>(filter, input, pixel, residual, out);
}

// Taps is the number of taps, or 0 for any.
template <int Taps>
inline void depthwise_run(const Filter filter, const Window window, int pixels, uint8_t* out) {
  const int count = Taps != 0 ? Taps : window.count;
  Tap taps[Taps != 0 ? Taps : kMostTaps];
  std::copy_n(window.taps, count, taps);
  for (int group = 0; group < filter.outputs; group += 8) {
    for (int pixel = 0; pixel < pixels; ++pixel) {
      const ptrdiff_t at = pixel * window.step + group;
      int32x4_t low = vdupq_n_s32(0), high = low;
      const auto input = [&](int t) { return vreinterpret_s8_u8(vld1_u8(taps[t].input + at)); };
#pragma GCC unroll 5
      for (int t = 0; t < count; t += 2) {
        int16x8_t both = vmull_s8(input(t), vld1_s8(taps[t].weights + group));
        if (t + 1 < count)
          both = vmlal_s8(both, input(t + 1), vld1_s8(taps[t + 1].weights + group));
        low = vaddw_s16(low, vget_low_s16(both));
        high = vaddw_s16(high, vget_high_s16(both));
      }
      activate(filter, group, low, high, nullptr, out, pixel * filter.outputs + group);
    }
  }
}

inline void depthwise(const Filter& filter, const Window& window, int pixels, uint8_t* out) {
  const auto run = window.count == 9   ? depthwise_run<9>
                   : window.count == 6 ? depthwise_run<6>
                                       : depthwise_run<0>;
  run(filter, window, pixels, out);
}

inline void dots(const int8_t* vector, int length, const int8_t* others, size_t stride,
                 size_t count, int32_t* out) {
  for (size_t n = 0; n < count; ++n) {
    const int8_t* other = others + n * stride;
    Sums first, second;
    for (int i = 0; i < length; i += 32) {
      first.add(vld1q_s8(vector + i), vld1q_s8(other + i));
      second.add(vld1q_s8(vector + i + 16), vld1q_s8(other + i + 16));
    }
    const int32x4_t four = vaddq_s32(first.total(), second.total());
    const int32x2_t two = vadd_s32(vget_low_s32(four), vget_high_s32(four));
    out[n] = vget_lane_s32(vpadd_s32(two, two), 0);
  }
}

}  // namespace pmlt::simd::neon
