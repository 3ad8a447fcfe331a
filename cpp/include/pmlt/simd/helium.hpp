// The primitives of scalar.hpp for Helium, the vector extension of the Cortex-M55 and M85.
#pragma once

#include <arm_mve.h>

#include "pmlt/simd/scalar.hpp"

namespace pmlt::simd::helium {

inline constexpr const char* kName = "helium";

struct Words {
  static constexpr int kLanes = 8;
  int16x8_t value;

  static Words load(const int16_t* source) { return {vldrhq_s16(source)}; }
  static Words splat(int16_t constant) { return {vdupq_n_s16(constant)}; }
  void store(int16_t* target) const { vstrhq_s16(target, value); }
  Words wrapped() const { return *this; }

  friend Words operator+(Words a, Words b) { return {vaddq_s16(a.value, b.value)}; }
  friend Words operator-(Words a, Words b) { return {vsubq_s16(a.value, b.value)}; }
  friend Words operator*(Words a, Words b) { return {vqrdmulhq_s16(a.value, b.value)}; }
  friend Words max(Words a, Words b) { return {vmaxq_s16(a.value, b.value)}; }
  friend Words min(Words a, Words b) { return {vminq_s16(a.value, b.value)}; }
  friend Words abs(Words a) { return {vabsq_s16(a.value)}; }
};

inline void transpose(const int16_t* source, int16_t* target, int stride, const uint8_t* order) {
  const uint16x8_t down = vmulq_n_u16(vidupq_n_u16(0, 1), kTile);
  for (int column = 0; column < kTile; ++column) {
    int16_t* row = target + order[column] * stride;
#pragma GCC unroll 4
    for (int i = 0; i < kTile; i += 8) {
      vstrhq_s16(row + i, vldrhq_gather_shifted_offset_s16(source + i * kTile + column, down));
    }
  }
}

inline void accumulate(const uint8_t* pixels, int count, uint16_t* sums) {
  for (; count >= 8; count -= 8, pixels += 8, sums += 8) {
    vstrhq_u16(sums, vaddq_u16(vldrhq_u16(sums), vldrbq_u16(pixels)));
  }
  scalar::accumulate(pixels, count, sums);
}

inline void interpolate(const uint8_t* picture, int stride, Ray ray, int count, uint8_t* out) {
  const int32x4_t ramp = vreinterpretq_s32_u32(vidupq_n_u32(0, 1));
  int32x4_t x = vaddq_n_s32(vmulq_n_s32(ramp, ray.step_x), ray.x);
  int32x4_t y = vaddq_n_s32(vmulq_n_s32(ramp, ray.step_y), ray.y);
  const auto blend = [](int32x4_t from, int32x4_t to, int32x4_t position) {
    const int32x4_t part = vandq_s32(vshrq_n_s32(position, 9), vdupq_n_s32(127));
    return vmlaq_n_s32(vmulq_s32(vsubq_s32(to, from), part), from, 128);
  };
  for (; count >= 4; count -= 4, out += 4) {
    const uint32x4_t at =
        vreinterpretq_u32_s32(vmlaq_n_s32(vshrq_n_s32(x, 16), vshrq_n_s32(y, 16), stride));
    const auto row = [&](const uint8_t* base) {
      return blend(vreinterpretq_s32_u32(vldrbq_gather_offset_u32(base, at)),
                   vreinterpretq_s32_u32(vldrbq_gather_offset_u32(base + 1, at)), x);
    };
    const int32x4_t both = blend(row(picture), row(picture + stride), y);
    vstrbq_u32(out, vreinterpretq_u32_s32(vrshrq_n_s32(both, 14)));
    x = vaddq_n_s32(x, 4 * ray.step_x);
    y = vaddq_n_s32(y, 4 * ray.step_y);
  }
  scalar::interpolate(picture, stride, {x[0], y[0], ray.step_x, ray.step_y}, count, out);
}

// Four outputs, from sums that have their multipliers and biases.
inline uint32x4_t activate(int32x4_t scaled) { return vshrq_n_u32(vqshluq_n_s32(scaled, 9), 25); }

inline uint32x4_t activate(int32x4_t scaled, const uint8_t* residual) {
  const int32x4_t sum =
      vaddq_s32(vshrq_n_s32(scaled, 16), vreinterpretq_s32_u32(vldrbq_u32(residual)));
  return vshrq_n_u32(vqshluq_n_s32(sum, 25), 25);
}

inline int8x16_t load_activations(const uint8_t* at) { return vreinterpretq_s8_u8(vldrbq_u8(at)); }

// An output's weights lie in quads, 32 bytes apart.
inline const int32_t* first_quad(const Filter& filter, int output) {
  return reinterpret_cast<const int32_t*>(filter.weights + output / 8 * 8 * filter.depth) +
         output % 8;
}

inline uint32x4_t quad_steps() { return vshlq_n_u32(vidupq_n_u32(0, 8), 2); }

// 16 weights of one output from term k on, with zeros where they are not present.
inline int8x16_t gather_weights(const Filter& filter, int output, int k, mve_pred16_t present) {
  return vreinterpretq_s8_s32(
      vldrwq_gather_offset_z_s32(first_quad(filter, output) + 2 * k, quad_steps(), present));
}

// The weights of four outputs, turned so that a vector holds 16 terms of one sum. The first vector
// of each takes the terms that are left over, and is zero beyond them.
struct Strip {
  static constexpr int kMostDepth = 512;  // 2 KiB of stack

  int8x16_t weights[kMostDepth / 4];  // [depth / 16][4]
  int head;                           // terms in the first vector

  void fill(const Filter& filter, int first) {
    head = (filter.depth - 1) % 16 + 1;
    const mve_pred16_t present = vctp8q(static_cast<uint32_t>(head));
    int8x16_t* target = weights;
    for (int i = 0; i < 4; ++i) *target++ = gather_weights(filter, first + i, 0, present);
    const int32_t* quads = first_quad(filter, first);
    for (int k = head; k < filter.depth; k += 16) {
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        *target++ = vreinterpretq_s8_s32(vldrwq_gather_offset_s32(quads + 2 * k + i, quad_steps()));
      }
    }
  }
};

// Shallow says that the depth is at most 16, so that the weights can stay in registers.
template <bool Shallow, bool Adds>
[[gnu::noinline]] inline void dense_strip(const Filter& filter, const Strip& strip, int first,
                                          const uint8_t* input, int pixels, const uint8_t* residual,
                                          uint8_t* out) {
  const int32x4_t multipliers = vldrhq_s32(filter.multipliers + first);
  const int32x4_t biases = vldrwq_s32(filter.biases + first);
  const int outputs = filter.outputs, head = strip.head;
  const int8x16_t* end = strip.weights + (filter.depth + 15) / 16 * 4;
  const mve_pred16_t present = vctp8q(static_cast<uint32_t>(head));
  const int8x16_t heads[4] = {strip.weights[0], strip.weights[1], strip.weights[2],
                              strip.weights[3]};
  for (; pixels > 0; --pixels, out += outputs) {
    const int8x16_t start =
        Shallow ? vreinterpretq_s8_u8(vldrbq_z_u8(input, present)) : load_activations(input);
    input += head;
    int32_t sums[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) sums[i] = vmladavq_s8(start, heads[i]);
    if constexpr (!Shallow) {
      const int8x16_t* weights = strip.weights + 4;
      do {
        // Written out, because GCC 12 spends an addition on each address.
        int8x16_t terms, factors;
        asm("vldrb.8 %q[terms], [%[input]], #16\n"
            "vldrb.8 %q[factors], [%[weights]], #16\n vmladava.s8 %[a], %q[terms], %q[factors]\n"
            "vldrb.8 %q[factors], [%[weights]], #16\n vmladava.s8 %[b], %q[terms], %q[factors]\n"
            "vldrb.8 %q[factors], [%[weights]], #16\n vmladava.s8 %[c], %q[terms], %q[factors]\n"
            "vldrb.8 %q[factors], [%[weights]], #16\n vmladava.s8 %[d], %q[terms], %q[factors]"
            : [a] "+Te"(sums[0]), [b] "+Te"(sums[1]), [c] "+Te"(sums[2]), [d] "+Te"(sums[3]),
              [input] "+r"(input), [weights] "+r"(weights), [terms] "=w"(terms),
              [factors] "=w"(factors)
            :
            : "memory");
      } while (weights != end);
    }
    int32x4_t scaled;
    asm("vmov %q0[2], %q0[0], %1, %3\n vmov %q0[3], %q0[1], %2, %4"
        : "=w"(scaled)
        : "r"(sums[0]), "r"(sums[1]), "r"(sums[2]), "r"(sums[3]));
    scaled = vaddq_s32(vmulq_s32(scaled, multipliers), biases);
    if constexpr (Adds) {
      vstrbq_u32(out, activate(scaled, residual));
      residual += outputs;
    } else {
      vstrbq_u32(out, activate(scaled));
    }
  }
}

// Gathers the weights afresh for each pixel. Layers this deep seldom have more than one.
inline void dense_deep(const Filter& filter, const uint8_t* input, int pixels,
                       const uint8_t* residual, uint8_t* out) {
  for (; pixels > 0; --pixels, input += filter.depth) {
    for (int output = 0; output < filter.outputs; ++output) {
      int32_t sum = 0;
      for (int k = 0; k < filter.depth; k += 16) {
        const mve_pred16_t present = vctp8q(static_cast<uint32_t>(filter.depth - k));
        sum = vmladavaq_s8(sum, vreinterpretq_s8_u8(vldrbq_z_u8(input + k, present)),
                           gather_weights(filter, output, k, present));
      }
      *out++ = scalar::activate(filter, output, sum, residual != nullptr ? *residual++ : 0);
    }
  }
}

inline void dense(const Filter& filter, const uint8_t* input, int pixels, const uint8_t* residual,
                  uint8_t* out) {
  if (filter.depth > Strip::kMostDepth) return dense_deep(filter, input, pixels, residual, out);
  const bool shallow = filter.depth <= 16, adds = residual != nullptr;
  const auto run = shallow ? (adds ? dense_strip<true, true> : dense_strip<true, false>)
                           : (adds ? dense_strip<false, true> : dense_strip<false, false>);
  Strip strip;
  for (int first = 0; first < filter.outputs; first += 4) {
    strip.fill(filter, first);
    run(filter, strip, first, input, pixels, adds ? residual + first : nullptr, out + first);
  }
}

// Taps is the number of taps, or 0 for any.
template <int Taps>
[[gnu::noinline]] inline void depthwise_run(const Filter& filter, const Window window, int pixels,
                                            uint8_t* out) {
  const int count = Taps != 0 ? Taps : window.count;
  const int outputs = filter.outputs;
  for (int group = 0; group < outputs; group += 8) {
    // The sums are held as the even and the odd outputs of the eight.
    const int32x4_t multipliers = vreinterpretq_s32_s16(vldrhq_s16(filter.multipliers + group));
    const uint32x4_t alternate = vidupq_n_u32(0, 8);
    const int32x4_t scales[4] = {vmovlbq_s16(vreinterpretq_s16_s32(multipliers)),
                                 vshrq_n_s32(multipliers, 16),
                                 vldrwq_gather_offset_s32(filter.biases + group, alternate),
                                 vldrwq_gather_offset_s32(filter.biases + group + 1, alternate)};
    uint8_t* target = out + group;
    for (int pixel = 0, at = group; pixel < pixels; ++pixel, at += window.step, target += outputs) {
      const auto product = [&](int t) {
        return vmulq_s16(vreinterpretq_s16_u16(vldrbq_u16(window.taps[t].input + at)),
                         vldrbq_s16(window.taps[t].weights + group));
      };
      // Two products fit in int16.
      const int16x8_t start = count % 2 != 0 ? product(0) : vaddq_s16(product(0), product(1));
      int32x4_t even = vmovlbq_s16(start), odd = vmovltq_s16(start);
      const auto add_two = [&](int t) {
        const int16x8_t both = vaddq_s16(product(t), product(t + 1));
        even = vaddq_s32(even, vmovlbq_s16(both));
        odd = vaddq_s32(odd, vmovltq_s16(both));
      };
      if constexpr (Taps != 0) {
#pragma GCC unroll 4
        for (int t = 2 - Taps % 2; t < Taps; t += 2) add_two(t);
      } else {
        for (int t = 2 - count % 2; t < count; t += 2) add_two(t);
      }
      even = vaddq_s32(vmulq_s32(even, scales[0]), scales[2]);
      odd = vaddq_s32(vmulq_s32(odd, scales[1]), scales[3]);
      const int16x8_t both = vshrnbq_n_s32(vreinterpretq_s16_s32(odd), even, 16);
      vstrbq_u16(target, vshrq_n_u16(vqshluq_n_s16(both, 9), 9));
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
    int32_t sum = 0;
    for (int i = 0; i < length; i += 32) {
      sum = vmladavaq_s8(sum, vldrbq_s8(vector + i), vldrbq_s8(other + i));
      sum = vmladavaq_s8(sum, vldrbq_s8(vector + i + 16), vldrbq_s8(other + i + 16));
    }
    out[n] = sum;
  }
}

}  // namespace pmlt::simd::helium
