// Cuts a turned and scaled rectangle out of a frame, without aliasing.
#pragma once

#include "pmlt/core/arena.hpp"
#include "pmlt/frame/frame.hpp"
#include "pmlt/simd/select.hpp"

namespace pmlt {

// Takes output pixel (u, v) to (x + a u - b v, y + b u + a v) in the upright picture. Q16.
// |a| and |b| are at most 256, and |x| and |y| at most 2^17.
struct Similarity {
  int64_t a = 1 << 16;
  int64_t b = 0;
  int64_t x = 0;
  int64_t y = 0;

  // Picture pixels for each output pixel, in Q16.
  int64_t scale() const {
    return static_cast<int64_t>(square_root(static_cast<uint64_t>(a * a + b * b)));
  }
};

namespace detail {

// The picture averaged over factor x factor blocks, along one axis.
struct Blocks {
  int first;  // may lie outside the picture
  int count;
  int highest;  // the last block inside it

  int inside(int block) const { return std::clamp(block, 0, highest); }
};

inline constexpr int kChunk = 512;  // pixels converted at a time

// Blocks `first` to `first + count - 1` of one row of blocks. Pixels past the edge repeat it.
inline void average_blocks(const Frame& frame, int factor, int first, int row, int count,
                           uint8_t* out, Arena arena) {
  if (factor == 1) return read_row(frame, first, row, count, out);
  auto* line = arena.take(kChunk);
  auto* columns = arena.take<uint32_t>(kChunk);
  const auto reciprocal = (1U << 23) / static_cast<uint32_t>(factor * factor);
  for (int done = 0; done < count;) {
    const int blocks = std::min(count - done, kChunk / factor);
    const int left = (first + done) * factor;
    const int wanted = blocks * factor;
    const int present = std::min(wanted, frame.upright_width() - left);
    std::fill_n(columns, present, 0U);
    for (int y = row * factor; y < (row + 1) * factor; ++y) {
      read_row(frame, left, std::min(y, frame.upright_height() - 1), present, line);
      for (int i = 0; i < present; ++i) columns[i] += line[i];
    }
    std::fill(columns + present, columns + wanted, columns[present - 1]);
    for (int block = 0; block < blocks; ++block) {
      uint32_t sum = 0;
      for (int i = 0; i < factor; ++i) sum += columns[block * factor + i];
      out[done++] = static_cast<uint8_t>(round_shift(sum * reciprocal, 23));
    }
  }
}

// After averaging, a step is under 1.5 blocks. The area is largest at a turn of 45 degrees.
constexpr size_t patch_bytes(int width, int height) {
  const auto side = static_cast<size_t>(width + height) * 1087 / 1024 + 6;
  return side * side;
}

}  // namespace detail

constexpr size_t resample_scratch_bytes(int width, int height) {
  return Arena::bytes(detail::patch_bytes(width, height)) + Arena::bytes(detail::kChunk) +
         Arena::bytes<uint32_t>(detail::kChunk);
}

// Averages whole blocks down to about the output's scale, then interpolates. Outside the
// picture, its edge repeats. The frame has passed check().
inline void resample(const Frame& frame, const Similarity& map, int width, int height, uint8_t* out,
                     Arena arena) {
  const int factor = static_cast<int>(std::max<int64_t>(1, round_shift(map.scale(), 16)));
  const auto in_blocks = [factor](int64_t value) { return round_divide<int64_t>(value, factor); };
  const int64_t a = in_blocks(map.a);
  const int64_t b = in_blocks(map.b);
  const int64_t x = in_blocks(map.x - int64_t{factor - 1} * 32768);
  const int64_t y = in_blocks(map.y - int64_t{factor - 1} * 32768);
  const auto cover = [&](int64_t origin, int64_t along_u, int64_t along_v, int side) {
    along_u *= width - 1;
    along_v *= height - 1;
    const int64_t low = origin + std::min<int64_t>(along_u, 0) + std::min<int64_t>(along_v, 0);
    const int64_t high = origin + std::max<int64_t>(along_u, 0) + std::max<int64_t>(along_v, 0);
    return detail::Blocks{static_cast<int>(low >> 16),
                          static_cast<int>((high >> 16) - (low >> 16)) + 2, (side - 1) / factor};
  };
  const detail::Blocks across = cover(x, a, -b, frame.upright_width());
  const detail::Blocks down = cover(y, b, a, frame.upright_height());

  uint8_t* patch = arena.take(detail::patch_bytes(width, height));
  const int first = across.inside(across.first);
  const int count = across.inside(across.first + across.count - 1) - first + 1;
  const int before = std::clamp(first - across.first, 0, across.count - count);
  for (int row = 0; row < down.count; ++row) {
    uint8_t* line = patch + row * across.count;
    detail::average_blocks(frame, factor, first, down.inside(down.first + row), count,
                           line + before, arena);
    std::fill_n(line, before, line[before]);
    std::fill(line + before + count, line + across.count, line[before + count - 1]);
  }
  for (int v = 0; v < height; ++v) {
    const simd::Ray ray{static_cast<int32_t>(x - b * v - int64_t{across.first} * 65536),
                        static_cast<int32_t>(y + a * v - int64_t{down.first} * 65536),
                        static_cast<int32_t>(a), static_cast<int32_t>(b)};
    simd::best::interpolate(patch, across.count, ray, width, out + v * width);
  }
}

}  // namespace pmlt
