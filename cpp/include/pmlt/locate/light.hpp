// Takes the light out of a small picture, so that the locator's networks see only its pattern.
#pragma once

#include "pmlt/core/arena.hpp"
#include "pmlt/core/fixed.hpp"

namespace pmlt::locate {

// The side of a block of pixels that share a gain, and of a cell of the proposal network.
inline constexpr int kCell = 4;
// What stands for zero in a network's input and signed outputs.
inline constexpr int32_t kMiddle = 64;

namespace detail {

inline constexpr int kReach = 3;  // of the window that gives the local mean
inline constexpr int kWindowArea = (2 * kReach + 1) * (2 * kReach + 1);

// 50 log2(1 + grey / 8)
struct Logarithms {
  uint8_t of[256] = {};

  constexpr Logarithms() {
    for (uint32_t grey = 0; grey < 256; ++grey) {
      of[grey] = static_cast<uint8_t>(round_shift(50 * (log2_q16(grey + 8) - (3 << 16)), 16));
    }
  }
};
inline constexpr Logarithms kLogarithms;

// kWindowArea times each pixel's excess over its window's mean: at most 12,096 either way.
inline void subtract_means(const uint8_t* levels, int width, int height, int16_t* out,
                           int16_t* padded) {
  int16_t* columns = padded + kReach;
  const auto row = [=](int y) { return levels + std::clamp(y, 0, height - 1) * width; };
  std::fill_n(columns, width, int16_t{0});
  for (int y = -kReach - 1; y < kReach; ++y) {
    const uint8_t* more = row(y);
    for (int x = 0; x < width; ++x) columns[x] = static_cast<int16_t>(columns[x] + more[x]);
  }
  for (int y = 0; y < height; ++y, out += width) {
    const uint8_t *more = row(y + kReach), *less = row(y - kReach - 1), *own = row(y);
    for (int x = 0; x < width; ++x) {
      columns[x] = static_cast<int16_t>(columns[x] + more[x] - less[x]);
    }
    std::fill_n(padded, kReach, columns[0]);
    std::fill_n(columns + width, kReach, columns[width - 1]);
    for (int x = 0; x < width; ++x) {
      int sum = 0;
#pragma GCC unroll 7
      for (int i = 0; i <= 2 * kReach; ++i) sum += padded[x + i];
      out[x] = static_cast<int16_t>(kWindowArea * own[x] - sum);
    }
  }
}

// The mean magnitude in each block of one row of blocks.
inline void measure_blocks(const int16_t* excess, int width, uint16_t* out, uint16_t* columns) {
  for (int x = 0; x < width; ++x) {
    int sum = 0;
    for (int y = 0; y < kCell; ++y) {
      const int16_t value = excess[y * width + x];
      sum += static_cast<int16_t>(value < 0 ? -value : value);
    }
    columns[x] = static_cast<uint16_t>(sum);
  }
  for (int block = 0; block < width / kCell; ++block, columns += kCell) {
    out[block] = static_cast<uint16_t>((columns[0] + columns[1] + columns[2] + columns[3]) / 16);
  }
}

}  // namespace detail

constexpr size_t even_light_scratch_bytes(int width, int height) {
  const auto pixels = static_cast<size_t>(width) * static_cast<size_t>(height);
  return Arena::bytes<int16_t>(pixels) + Arena::bytes<uint16_t>(pixels / kCell / kCell) +
         Arena::bytes<int16_t>(static_cast<size_t>(width) + 2 * size_t{detail::kReach});
}

// Replaces each pixel by its logarithm, less the local mean, over the local contrast, as an
// activation around kMiddle. Both sides are multiples of kCell.
inline void even_light(uint8_t* picture, int width, int height, Arena arena) {
  constexpr uint32_t kTypicalResult = 22;
  constexpr uint32_t kFaintest = 74;  // Below this contrast the gain stops growing.
  const auto pixels = static_cast<size_t>(width) * static_cast<size_t>(height);
  const int across = width / kCell, down = height / kCell;
  auto* excess = arena.take<int16_t>(pixels);
  auto* contrasts = arena.take<uint16_t>(pixels / kCell / kCell);
  auto* line = arena.take<int16_t>(static_cast<size_t>(width) + 2 * size_t{detail::kReach});

  for (size_t i = 0; i < pixels; ++i) picture[i] = detail::kLogarithms.of[picture[i]];
  detail::subtract_means(picture, width, height, excess, line);
  for (int row = 0; row < down; ++row) {
    detail::measure_blocks(excess + row * kCell * width, width, contrasts + row * across,
                           reinterpret_cast<uint16_t*>(line));
  }
  for (int row = 0; row < down; ++row) {
    const uint16_t* above = contrasts + std::max(row - 1, 0) * across;
    const uint16_t* own = contrasts + row * across;
    const uint16_t* below = contrasts + std::min(row + 1, down - 1) * across;
    const auto column = [=](int i) { return uint32_t{above[i]} + 2U * own[i] + below[i]; };
    uint32_t left = column(0), middle = left;
    for (int block = 0; block < across; ++block) {
      const uint32_t right = column(std::min(block + 1, across - 1));
      const uint32_t gain = (kTypicalResult << 16) / ((left + 2 * middle + right) / 16 + kFaintest);
      std::fill_n(line + block * kCell, kCell, static_cast<int16_t>(gain));
      left = middle, middle = right;
    }
    for (int y = 0; y < kCell; ++y, picture += width, excess += width) {
      for (int x = 0; x < width; ++x) {
        const auto value = static_cast<int16_t>((excess[x] * line[x] >> 16) + kMiddle);
        picture[x] = static_cast<uint8_t>(std::clamp<int16_t>(value, 0, 2 * kMiddle - 1));
      }
    }
  }
}

}  // namespace pmlt::locate
