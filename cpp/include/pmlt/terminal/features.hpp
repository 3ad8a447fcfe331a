// The terminal network's input: Gabor magnitudes and band-passed pixels, with the light divided
// out.
#pragma once

#include <array>

#include "pmlt/gabor/bank.hpp"

namespace pmlt::terminal {

inline constexpr int kFilters = 24;
inline constexpr int kChannels = 32;
inline constexpr size_t kFeatureBytes = size_t{gabor::kCells} * kChannels;
inline constexpr size_t kFeatureScratchBytes = 4 * Arena::bytes<int32_t>(gabor::kCells);

namespace detail {

using gabor::kCells;
using gabor::kGrid;

struct Roots {
  uint8_t of[1024] = {};  // 127 sqrt((index + 1/2) / 1024)

  constexpr Roots() {
    for (uint32_t i = 0; i < 1024; ++i) {
      of[i] = static_cast<uint8_t>((square_root((2 * i + 1) * 127 * 127 / 512) + 1) / 2);
    }
  }
};

inline constexpr Roots kRoots;

// A 1-2-1 filter in both directions that repeats the edges. `out` may be `in`.
inline void smooth(const int32_t* in, int32_t* out, int32_t* spare) {
  for (int at = 0; at < kCells; at += kGrid) {
    const int32_t* above = in + std::max(at - kGrid, 0);
    const int32_t* below = in + std::min(at + kGrid, kCells - kGrid);
    for (int x = 0; x < kGrid; ++x) spare[at + x] = above[x] + 2 * in[at + x] + below[x];
  }
  for (int at = 0; at < kCells; at += kGrid) {
    const int32_t* row = spare + at;
    out[at] = round_shift(3 * row[0] + row[1], 4);
    for (int x = 1; x < kGrid - 1; ++x)
      out[at + x] = round_shift(row[x - 1] + 2 * row[x] + row[x + 1], 4);
    out[at + kGrid - 1] = round_shift(row[kGrid - 2] + 3 * row[kGrid - 1], 4);
  }
}

inline uint8_t centred(int32_t value) {
  return static_cast<uint8_t>(std::clamp<int32_t>(value + 64, 0, 127));
}

using Blocks = std::array<int16_t, 4>;

inline int32_t level(const Blocks& block) {
  return (block[0] + block[1] + block[2] + block[3]) >> 2;
}

// The logarithms of the four 2 x 2 blocks that meet near pixel (4 x, 4 y).
inline Blocks quarters(const uint8_t* crop, const int16_t* levels, int x, int y) {
  const uint8_t* corner = crop + std::max(4 * y - 2, 0) * kCropSide + std::max(4 * x - 2, 0);
  const auto block = [levels](const uint8_t* at) {
    return levels[(at[0] + at[1] + at[kCropSide] + at[kCropSide + 1] + 2) >> 2];
  };
  const uint8_t* lower = corner + 2 * kCropSide;
  return {block(corner), block(corner + 2), block(lower), block(lower + 2)};
}

}  // namespace detail

// Writes [row][column][channel] activations; docs/format/terminal.md gives the formulas.
inline void make_features(const uint8_t* crop, const int16_t* levels, const int16_t* magnitudes,
                          uint8_t* out, Arena arena) {
  using namespace detail;
  constexpr int32_t kEnergyFloor = 1024;  // Keeps the noise of a plain patch small.
  auto* energy = arena.take<int32_t>(kCells);
  auto* near = arena.take<int32_t>(kCells);
  auto* wide = arena.take<int32_t>(kCells);
  auto* spare = arena.take<int32_t>(kCells);

  std::fill_n(energy, kCells, kEnergyFloor);
  for (int c = 0; c < kFilters; ++c) {
    for (int at = 0; at < kCells; ++at) energy[at] += magnitudes[c * kCells + at];
  }
  smooth(energy, energy, spare);

  int32_t total = 0;
  for (int at = 0; at < kCells; ++at) {
    const Blocks block = quarters(crop, levels, at % kGrid, at / kGrid);
    store(out + at * kChannels + kFilters, block);  // It waits in the channels that it will fill.
    total += near[at] = level(block);
  }
  smooth(near, near, spare);
  smooth(near, wide, spare);
  smooth(wide, wide, spare);
  smooth(wide, wide, spare);

  // At most 3 x 2^16, and smoothing leaves a magnitude at most 4 times the energy.
  int32_t* share = spare;
  for (int at = 0; at < kCells; ++at) share[at] = (kFilters * 128 << 16) / energy[at];
  for (int c = 0; c < kFilters; ++c, magnitudes += kCells) {
    for (int at = 0; at < kCells; at += kGrid) {
      uint16_t index[kGrid];  // Apart from the look-up, so that this much is vector arithmetic.
      for (int x = 0; x < kGrid; ++x) {
        index[x] = static_cast<uint16_t>(
            std::min<int32_t>(magnitudes[at + x] * share[at + x] >> 16, 1023));
      }
#pragma GCC unroll 32
      for (int x = 0; x < kGrid; ++x) out[(at + x) * kChannels + c] = kRoots.of[index[x]];
    }
  }
  for (int at = 0; at < kCells; ++at) {
    energy[at] = square_root(static_cast<uint16_t>(std::min<int32_t>(energy[at] >> 2, 127 * 127)));
  }

  out += kFilters;
  for (int at = 0; at < kCells; ++at, out += kChannels) {
    const auto contrast = [gain = share[at] >> 2](int32_t difference) {
      return centred(round_shift(difference * gain, 17));
    };
    const auto block = load<Blocks>(out);
    for (size_t i = 0; i < 4; ++i) out[i] = contrast(block[i] - near[at]);
    out[4] = contrast(near[at] - wide[at]);
    out[5] = centred(round_shift(level(block) - wide[at], 5));
    out[6] = centred(round_shift(wide[at] - total / kCells, 6));
    out[7] = static_cast<uint8_t>(energy[at]);
  }
}

}  // namespace pmlt::terminal
