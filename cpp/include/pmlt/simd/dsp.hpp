// The primitives of scalar.hpp for the DSP extension of the Cortex-M4, M7 and M33.
#pragma once

#include <arm_acle.h>

#include "pmlt/core/bytes.hpp"
#include "pmlt/simd/scalar.hpp"

namespace pmlt::simd::dsp {

inline constexpr const char* kName = "dsp";

using scalar::interpolate;
using scalar::transpose;

struct Words {
  static constexpr int kLanes = 2;
  int32_t value;

  static Words load(const int16_t* source) { return {pmlt::load<int32_t>(source)}; }
  static Words splat(int16_t constant) {
    return {static_cast<int32_t>(static_cast<uint16_t>(constant) * 0x10001U)};
  }
  void store(int16_t* target) const { pmlt::store(target, value); }
  Words wrapped() const { return *this; }

  friend Words operator+(Words a, Words b) { return {__sadd16(a.value, b.value)}; }
  friend Words operator-(Words a, Words b) { return {__ssub16(a.value, b.value)}; }
  friend Words operator*(Words a, Words b) {
    int32_t low, high;
    asm("smlabb %0, %2, %3, %4\n smlatt %1, %2, %3, %4\n lsl %1, #1\n pkhtb %0, %1, %0, asr #15"
        : "=&r"(low), "=r"(high)
        : "r"(a.value), "r"(b.value), "r"(1 << 14));
    return {low};
  }
  friend Words max(Words a, Words b) { return choose(a, b, a, b); }
  friend Words min(Words a, Words b) { return choose(a, b, b, a); }
  friend Words abs(Words a) {
    int32_t out;
    asm("ssub16 %0, %2, %1\n sel %0, %0, %1" : "=&r"(out) : "r"(a.value), "r"(0));
    return {out};
  }

  // a >= b ? first : second
  static Words choose(Words a, Words b, Words first, Words second) {
    int32_t out;
    asm("ssub16 %0, %1, %2\n sel %0, %3, %4"
        : "=&r"(out)
        : "r"(a.value), "r"(b.value), "r"(first.value), "r"(second.value));
    return {out};
  }
};

inline void accumulate(const uint8_t* pixels, int count, uint16_t* sums) {
  for (; count >= 4; count -= 4, pixels += 4, sums += 4) {
    uint32_t four = load<uint32_t>(pixels), first;
    // From bytes 0 1 2 3 to 0 2 and 1 3, and then to 0 1 and 2 3.
    const uint32_t even = __uxtb16(four);
    asm("uxtb16 %1, %1, ror #8\n pkhbt %0, %2, %1, lsl #16\n pkhtb %1, %1, %2, asr #16"
        : "=&r"(first), "+&r"(four)
        : "r"(even));
    store(sums, load<uint32_t>(sums) + first);
    store(sums + 2, load<uint32_t>(sums + 2) + four);
  }
  scalar::accumulate(pixels, count, sums);
}

// Four signed bytes as two pairs of int16: bytes 0 and 2, and bytes 1 and 3.
struct Quad {
  int32_t even, odd;

  static Quad load(const void* at) {
    const auto bytes = pmlt::load<int32_t>(at);
    int32_t odd;
    asm("sxtb16 %0, %1, ror #8" : "=r"(odd) : "r"(bytes));  // GCC does not fold the rotation.
    return {__sxtb16(bytes), odd};
  }
};

inline int32_t add_dot(int32_t sum, Quad a, Quad b) {
  return __smlad(a.odd, b.odd, __smlad(a.even, b.even, sum));
}

inline uint8_t activate(int32_t sum, int32_t multiplier, int32_t bias) {
  uint32_t result;
  asm("usat %0, #7, %1, asr #16" : "=r"(result) : "r"(sum * multiplier + bias));
  return static_cast<uint8_t>(result);
}

// The sums of 4 pixels for 8 outputs, as [output][pixel]. The pixels lie in `widened` to `end` as
// [depth / 4][even, odd][pixel]. It holds 4 x 2 sums at a time, which takes every register: more
// than a compiler will give to C++ or to inline assembly.
[[gnu::naked, gnu::noinline]] inline void sum_tile(const int32_t* /*widened*/,
                                                   const int32_t* /*end*/,
                                                   const int8_t* /*weights*/, int32_t* /*sums*/) {
  // clang-format off
#define PMLT_HALF(rotation, multiply, add)                                                    \
  "sxtb16 r2, r2" rotation "\n sxtb16 r3, r3" rotation "\n"                                    \
  "ldrd r12, lr, [r0], #8\n"                                                                  \
  multiply " r4, r12, r2" add("r4") multiply " r8, r12, r3" add("r8")                         \
  multiply " r5, lr, r2" add("r5") multiply " r9, lr, r3" add("r9")                           \
  "ldrd r12, lr, [r0], #8\n"                                                                  \
  multiply " r6, r12, r2" add("r6") multiply " r10, r12, r3" add("r10")                       \
  multiply " r7, lr, r2" add("r7") multiply " r11, lr, r3" add("r11")
#define PMLT_ONTO(sum) ", " sum "\n"
#define PMLT_AFRESH(sum) "\n"
#define PMLT_QUAD(multiply, add)                                                              \
  "ldrd r2, r3, [r1]\n" PMLT_HALF("", multiply, add)                                          \
  "ldrd r2, r3, [r1], #32\n" PMLT_HALF(", ror #8", "smlad", PMLT_ONTO)
  asm("add r12, r2, #32\n"
      "push {r0-r12, lr}\n"  // The arguments stay at sp, and the last weights at sp + 48.
      "mov r1, r2\n"
      "1:\n"
      PMLT_QUAD("smuad", PMLT_AFRESH)
      "ldr r2, [sp, #4]\n"
      "subs r2, r2, r0\n"
      "beq 4f\n"
      "tst r2, #32\n"  // An odd number of quads is left.
      "bne 3f\n"
      "2:\n"
      PMLT_QUAD("smlad", PMLT_ONTO)
      "3:\n"
      PMLT_QUAD("smlad", PMLT_ONTO)
      "ldr r2, [sp, #4]\n"
      "cmp r0, r2\n"
      "bne 2b\n"
      "4:\n"
      "ldrd r1, r3, [sp, #8]\n"
      "stm r3!, {r4-r11}\n"
      "adds r1, #8\n"
      "strd r1, r3, [sp, #8]\n"
      "ldr r0, [sp]\n"
      "ldr r2, [sp, #48]\n"
      "cmp r1, r2\n"
      "bne 1b\n"
      "add sp, #16\n"
      "pop {r4-r12, pc}\n");
#undef PMLT_QUAD
#undef PMLT_AFRESH
#undef PMLT_ONTO
#undef PMLT_HALF
  // clang-format on
}

// 3 x 3 x 32. Widening four pixels this deep takes 2.25 KiB of stack. Deeper layers go one by one.
inline constexpr int kMostWidened = 288;

[[gnu::noinline]] inline void activate_tile(const Filter& filter, int group, const int32_t* sums,
                                            const uint8_t* residual, uint8_t* out) {
  const int outputs = filter.outputs;
  const int16_t* multipliers = filter.multipliers + group;
  const int32_t* biases = filter.biases + group;
  if (residual == nullptr) {
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      const int32_t multiplier = multipliers[i], bias = biases[i];
#pragma GCC unroll 4
      for (int p = 0; p < 4; ++p) out[p * outputs + i] = activate(*sums++, multiplier, bias);
    }
    return;
  }
  for (int i = 0; i < 8; ++i, ++out, ++residual) {
    const int32_t multiplier = multipliers[i], bias = biases[i];
#pragma GCC unroll 4
    for (int p = 0; p < 4; ++p) {
      const int32_t value = ((*sums++ * multiplier + bias) >> 16) + residual[p * outputs];
      out[p * outputs] = static_cast<uint8_t>(__usat(value, 7));
    }
  }
}

inline void dense_four(const Filter& filter, const uint8_t* input, const uint8_t* residual,
                       uint8_t* out) {
  const int depth = filter.depth;
  int32_t widened[2 * kMostWidened];
  int32_t* end = widened;
  for (int k = 0; k < depth; k += 4, end += 8) {
#pragma GCC unroll 4
    for (int p = 0; p < 4; ++p) {
      const Quad quad = Quad::load(input + p * depth + k);
      end[p] = quad.even;
      end[4 + p] = quad.odd;
    }
  }
  for (int group = 0; group < filter.outputs; group += 8) {
    int32_t sums[32];
    sum_tile(widened, end, filter.weights + group * depth, sums);
    activate_tile(filter, group, sums, residual != nullptr ? residual + group : nullptr,
                  out + group);
  }
}

inline void dense_one(const Filter& filter, const uint8_t* input, const uint8_t* residual,
                      uint8_t* out) {
  for (int first = 0; first < filter.outputs; first += 4) {
    const int8_t* weights = filter.weights + first / 8 * 8 * filter.depth + first % 8 * 4;
    int32_t sums[4] = {};
    for (int k = 0; k < filter.depth; k += 4, weights += 32) {
      const Quad quad = Quad::load(input + k);
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) sums[i] = add_dot(sums[i], quad, Quad::load(weights + 4 * i));
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      *out++ = scalar::activate(filter, first + i, sums[i], residual != nullptr ? *residual++ : 0);
    }
  }
}

inline void dense(const Filter& filter, const uint8_t* input, int pixels, const uint8_t* residual,
                  uint8_t* out) {
  while (pixels > 0) {
    const int count = pixels >= 4 && filter.depth <= kMostWidened ? 4 : 1;
    (count == 4 ? dense_four : dense_one)(filter, input, residual, out);
    pixels -= count;
    input += count * filter.depth;
    out += count * filter.outputs;
    if (residual != nullptr) residual += count * filter.outputs;
  }
}

// Taps is the number of taps, or 0 for any.
template <int Taps>
[[gnu::noinline]] inline void depthwise_pixel(const Filter& filter, const Window& window, int at,
                                              uint8_t* out) {
  const Tap* taps = window.taps;
  for (int first = 0; first < filter.outputs; first += 4, at += 4) {
    int32_t a = 0, b = 0, c = 0, d = 0;
    // Written out, because GCC keeps these sums in memory.
    const auto add = [&](const Tap& tap) {
      auto input = reinterpret_cast<uintptr_t>(tap.input);
      auto weights = reinterpret_cast<uintptr_t>(tap.weights);
      int32_t x, w;
      asm("ldr %[input], [%[input], %[at]]\n ldr %[weights], [%[weights], %[first]]\n"
          "sxtb16 %[x], %[input]\n sxtb16 %[w], %[weights]\n"
          "smlabb %[a], %[x], %[w], %[a]\n smlatt %[c], %[x], %[w], %[c]\n"
          "sxtb16 %[x], %[input], ror #8\n sxtb16 %[w], %[weights], ror #8\n"
          "smlabb %[b], %[x], %[w], %[b]\n smlatt %[d], %[x], %[w], %[d]"
          : [a] "+r"(a), [b] "+r"(b), [c] "+r"(c), [d] "+r"(d), [input] "+&r"(input),
            [weights] "+r"(weights), [x] "=r"(x), [w] "=r"(w)
          : [at] "r"(at), [first] "r"(first)
          : "memory");
    };
    if constexpr (Taps != 0) {
#pragma GCC unroll 9
      for (int t = 0; t < Taps; ++t) add(taps[t]);
    } else {
      for (int t = 0; t < window.count; ++t) add(taps[t]);
    }
    const int16_t* multipliers = filter.multipliers + first;
    const int32_t* biases = filter.biases + first;
    out[first] = activate(a, multipliers[0], biases[0]);
    out[first + 1] = activate(b, multipliers[1], biases[1]);
    out[first + 2] = activate(c, multipliers[2], biases[2]);
    out[first + 3] = activate(d, multipliers[3], biases[3]);
  }
}

inline void depthwise(const Filter& filter, const Window& window, int pixels, uint8_t* out) {
  const auto run = window.count == 9   ? depthwise_pixel<9>
                   : window.count == 6 ? depthwise_pixel<6>
                                       : depthwise_pixel<0>;
  for (int pixel = 0; pixel < pixels; ++pixel) {
    run(filter, window, pixel * window.step, out + pixel * filter.outputs);
  }
}

inline void dots(const int8_t* vector, int length, const int8_t* others, size_t stride,
                 size_t count, int32_t* out) {
  for (size_t n = 0; n < count; ++n) {
    const int8_t* other = others + n * stride;
    int32_t sum = 0;
    for (const int8_t* at = vector; at < vector + length; at += 32, other += 32) {
#pragma GCC unroll 8
      for (int i = 0; i < 32; i += 4) sum = add_dot(sum, Quad::load(at + i), Quad::load(other + i));
    }
    out[n] = sum;
  }
}

}  // namespace pmlt::simd::dsp
