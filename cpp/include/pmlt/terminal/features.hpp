// The terminal network's input: Gabor magnitudes and band-passed pixels, with the light divided
// out.
#pragma once

#include "pmlt/gabor/bank.hpp"

namespace pmlt::terminal {

inline constexpr int kFilters = 24;
inline constexpr int kChannels = 32;
inline constexpr size_t kFeatureBytes = size_t{gabor::kCells} * kChannels;
inline constexpr size_t kFeatureScratchBytes = 5 * Arena::bytes<int32_t>(gabor::kCells);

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

// The logarithms of the four 2 x 2 blocks that meet near pixel (4 x, 4 y).
inline void quarters(const uint8_t* crop, const int16_t* levels, int x, int y, int32_t* out) {
  const int left = std::max(4 * x - 2, 0), top = std::max(4 * y - 2, 0);
  for (int i = 0; i < 4; ++i) {
    const uint8_t* at = crop + (top + i / 2 * 2) * kCropSide + left + i % 2 * 2;
    out[i] = levels[(at[0] + at[1] + at[kCropSide] + at[kCropSide + 1] + 2) >> 2];
  }
}

}  // namespace detail

// Writes [row][column][channel] activations; docs/model-format.md gives the formulas.
inline void make_features(const uint8_t* crop, const int16_t* levels, const int16_t* magnitudes,
                          uint8_t* out, Arena arena) {
  using namespace detail;
  constexpr int32_t kEnergyFloor = 1024;  // Keeps the noise of a plain patch small.
  auto* energy = arena.take<int32_t>(kCells);
  auto* level = arena.take<int32_t>(kCells);
  auto* near = arena.take<int32_t>(kCells);
  auto* wide = arena.take<int32_t>(kCells);
  auto* spare = arena.take<int32_t>(kCells);

  std::fill_n(energy, kCells, kEnergyFloor);
  for (int c = 0; c < kFilters; ++c) {
    for (int at = 0; at < kCells; ++at) energy[at] += magnitudes[c * kCells + at];
  }
  smooth(energy, energy, spare);

  int32_t total = 0;
  int32_t blocks[4];
  for (int at = 0; at < kCells; ++at) {
    quarters(crop, levels, at % kGrid, at / kGrid, blocks);
    total += level[at] = (blocks[0] + blocks[1] + blocks[2] + blocks[3]) >> 2;
  }
  smooth(level, near, spare);
  smooth(near, wide, spare);
  smooth(wide, wide, spare);
  smooth(wide, wide, spare);

  for (int at = 0; at < kCells; ++at, out += kChannels) {
    // At most 3 x 2^16, and smoothing leaves a magnitude at most 4 times the energy.
    const int32_t share = (kFilters * 128 << 16) / energy[at];
    for (int c = 0; c < kFilters; ++c) {
      out[c] = kRoots.of[std::min<int32_t>(magnitudes[c * kCells + at] * share >> 16, 1023)];
    }
    const auto contrast = [gain = share >> 2](int32_t difference) {
      return centred(round_shift(difference * gain, 17));
    };
    quarters(crop, levels, at % kGrid, at / kGrid, blocks);
    for (int i = 0; i < 4; ++i) out[kFilters + i] = contrast(blocks[i] - near[at]);
    out[kFilters + 4] = contrast(near[at] - wide[at]);
    out[kFilters + 5] = centred(round_shift(level[at] - wide[at], 5));
    out[kFilters + 6] = centred(round_shift(wide[at] - total / kCells, 6));
    out[kFilters + 7] = static_cast<uint8_t>(
        std::min(square_root(static_cast<uint32_t>(energy[at]) >> 2), uint32_t{127}));
  }
}

}  // namespace pmlt::terminal
