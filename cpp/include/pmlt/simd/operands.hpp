// What the primitives of every instruction set work on.
#pragma once

#include <cstddef>
#include <cstdint>

namespace pmlt::simd {

// Activations run from 0 to 127. That makes them valid as signed and as unsigned bytes, and keeps
// a pair of products inside int16, which AVX2 needs to stay exact.
inline constexpr int32_t kHighestActivation = 127;

// Output c is clamp(((sum * multipliers[c] + biases[c]) >> 16) + residual, 0, 127). The loader
// has proved that this cannot overflow.
struct Filter {
  // Dense: [outputs / 8][depth / 4][8][4]. Depthwise: [depth][outputs]. From -127 to 127.
  const int8_t* weights;
  const int16_t* multipliers;  // 0 or more
  const int32_t* biases;
  int depth;    // terms in each sum; a multiple of 4 when dense
  int outputs;  // a multiple of 8
};

// One position of a depthwise window: `outputs` activations and as many weights.
struct Tap {
  const uint8_t* input;
  const int8_t* weights;
};

// The taps that lie inside the picture, for a run of pixels whose inputs are `step` bytes apart.
struct Window {
  const Tap* taps;
  int count;  // 1 to kMostTaps
  int step;
};

inline constexpr int kMostTaps = 64;

// Side of the square that transpose() turns.
inline constexpr int kTile = 32;

// A line of Q16 positions through a grey picture. Every position has a pixel to its right and
// below it, and two more bytes may be read after those.
struct Ray {
  int32_t x, y;
  int32_t step_x, step_y;
};

}  // namespace pmlt::simd
