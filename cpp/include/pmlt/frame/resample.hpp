// Cuts a turned and scaled rectangle out of a frame, without aliasing.
#pragma once

#include "pmlt/core/arena.hpp"
#include "pmlt/core/face.hpp"
#include "pmlt/frame/frame.hpp"
#include "pmlt/simd/select.hpp"

namespace pmlt {

// Takes output pixel (u, v) to (x + a u - b v, y + b u + a v) in the upright picture. Q16.
// To resample, scale() is at most kLargestScale, and |x| and |y| are at most 2^17 pixels.
struct Similarity {
  static constexpr int64_t kLargestScale = 256 << 16;

  int64_t a = 1 << 16;
  int64_t b = 0;
  int64_t x = 0;
  int64_t y = 0;

  // Picture pixels for each output pixel, in Q16.
  int64_t scale() const {
    return static_cast<int64_t>(square_root(static_cast<uint64_t>(a * a + b * b)));
  }

  Point operator()(Point point) const {
    return {static_cast<int32_t>(round_shift(x * 256 + a * point.x - b * point.y, 16)),
            static_cast<int32_t>(round_shift(y * 256 + b * point.x + a * point.y, 16))};
  }

  // The point that this map takes to `point`. scale() is above 0.
  Point source_of(Point point) const {
    const int64_t dx = point.x - round_shift(x, 8);
    const int64_t dy = point.y - round_shift(y, 8);
    const int64_t gain = std::max<int64_t>(1, round_shift(a * a + b * b, 8));
    return {static_cast<int32_t>(round_divide((a * dx + b * dy) * 256, gain)),
            static_cast<int32_t>(round_divide((a * dy - b * dx) * 256, gain))};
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

// Factor is `factor`, or 0 for any. A constant lets the compiler use vectors and no division.
template <int Factor>
inline void average_columns(const uint16_t* columns, int factor, int blocks, uint8_t* out) {
  using Sum = std::conditional_t<Factor != 0, uint16_t, uint32_t>;
  if (Factor != 0) factor = Factor;
  const auto area = static_cast<Sum>(factor * factor);
  for (int block = 0; block < blocks; ++block, columns += factor) {
    auto sum = static_cast<Sum>(area / 2);
    for (int i = 0; i < factor; ++i) sum = static_cast<Sum>(sum + columns[i]);
    out[block] = static_cast<uint8_t>(sum / area);
  }
}

// Blocks `first` to `first + count - 1` of one row of blocks. Pixels past the edge repeat it.
inline void average_blocks(const Frame& frame, int factor, int first, int row, int count,
                           uint8_t* out, Arena arena) {
  if (factor == 1) return read_row(frame, first, row, count, out);
  auto* line = arena.take(kChunk);
  auto* columns = arena.take<uint16_t>(kChunk);
  const bool plain = frame.pixel_bytes() == 1 && frame.quarter_turns == 0 && !frame.mirrored;
  const auto pixels = [&](int x, int y, int length) -> const uint8_t* {
    y = std::min(y, frame.upright_height() - 1);
    if (plain) return frame.pixels.data + static_cast<size_t>(y) * frame.row_stride() + x;
    read_row(frame, x, y, length, line);
    return line;
  };
  for (int done = 0; done < count;) {
    const int blocks = std::min(count - done, kChunk / factor);
    const int left = (first + done) * factor;
    const int wanted = blocks * factor;
    const int present = std::min(wanted, frame.upright_width() - left);
    std::copy_n(pixels(left, row * factor, present), present, columns);
    for (int y = 1; y < factor; ++y) {
      simd::best::accumulate(pixels(left, row * factor + y, present), present, columns);
    }
    std::fill(columns + present, columns + wanted, columns[present - 1]);
    const auto average = factor == 2   ? average_columns<2>
                         : factor == 3 ? average_columns<3>
                         : factor == 4 ? average_columns<4>
                                       : average_columns<0>;
    average(columns, factor, blocks, out + done);
    done += blocks;
  }
}

// Interpolation may read two bytes past the blocks.
constexpr size_t scratch_for_blocks(size_t blocks) {
  return Arena::bytes(blocks + 2) + Arena::bytes(kChunk) + Arena::bytes<uint16_t>(kChunk);
}

}  // namespace detail

// After averaging, a step is under 1.5 blocks. The area is largest at a turn of 45 degrees.
constexpr size_t resample_scratch_bytes(int width, int height) {
  const auto side = static_cast<size_t>(width + height) * 1087 / 1024 + 6;
  return detail::scratch_for_blocks(side * side);
}

// Enough for a map that does not turn.
constexpr size_t upright_resample_scratch_bytes(int width, int height) {
  return detail::scratch_for_blocks(static_cast<size_t>(width * 3 / 2 + 3) *
                                    static_cast<size_t>(height * 3 / 2 + 3));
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

  uint8_t* patch = arena.take(static_cast<size_t>(across.count * down.count) + 2);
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
    if (a == 1 << 16 && b == 0 && ray.x == 0 && ray.y % 65536 == 0) {
      std::copy_n(patch + v * across.count, width, out + v * width);
    } else {
      simd::best::interpolate(patch, across.count, ray, width, out + v * width);
    }
  }
}

}  // namespace pmlt
