// A camera's buffer, read in place as an upright grey picture.
#pragma once

#include "pmlt/core/bytes.hpp"
#include "pmlt/core/fixed.hpp"
#include "pmlt/core/status.hpp"

namespace pmlt {

enum class PixelFormat : uint8_t {
  Grey8,
  Grey16,  // little-endian, with Frame::bits in the low bits
  Rgb,
  Bgr,
  Rgb565Little,
  Rgb565Big,
  Yuyv,  // An odd width needs a stride.
  Nv12,  // Only the luma plane is read, so the buffer may end after it.
  Nv21,
};

struct Frame {
  static constexpr int kLongestSide = 16384;

  Bytes pixels;
  int width = 0;  // as stored, before any turn
  int height = 0;
  PixelFormat format = PixelFormat::Grey8;
  size_t stride = 0;      // bytes from row to row; 0 for packed rows
  int bits = 16;          // Grey16 only: 10 to 16
  int quarter_turns = 0;  // clockwise turns that make the picture upright, 0 to 3
  bool mirrored = false;  // flip left and right after the turns

  int upright_width() const { return quarter_turns % 2 != 0 ? height : width; }
  int upright_height() const { return quarter_turns % 2 != 0 ? width : height; }

  // 0 for an unknown format.
  int pixel_bytes() const {
    constexpr uint8_t kBytes[] = {1, 2, 3, 3, 2, 2, 2, 1, 1};
    const auto index = static_cast<size_t>(format);
    return index < sizeof kBytes ? kBytes[index] : 0;
  }

  size_t row_bytes() const {
    return static_cast<size_t>(width) * static_cast<size_t>(pixel_bytes());
  }
  size_t row_stride() const { return stride != 0 ? stride : row_bytes(); }

  Status check() const {
    const bool shaped = pixels.data != nullptr && width > 0 && width <= kLongestSide &&
                        height > 0 && height <= kLongestSide && pixel_bytes() != 0 &&
                        quarter_turns >= 0 && quarter_turns <= 3 &&
                        (format != PixelFormat::Grey16 || (bits >= 10 && bits <= 16));
    // Cameras disagree on where a packed row of half a pixel pair ends.
    if (format == PixelFormat::Yuyv && width % 2 != 0 && stride == 0) return Status::BadFrame;
    // The last row need not be padded to the stride.
    const bool fits = shaped && row_stride() >= row_bytes() && pixels.size >= row_bytes() &&
                      row_stride() <= INT32_MAX &&
                      (pixels.size - row_bytes()) / row_stride() >= static_cast<size_t>(height - 1);
    return fits ? Status::Ok : Status::BadFrame;
  }
};

namespace detail {

// ITU-R BT.601, rounded as Pillow does.
inline uint8_t luma(uint32_t red, uint32_t green, uint32_t blue) {
  return static_cast<uint8_t>(round_shift(red * 19595 + green * 38470 + blue * 7471, 16));
}

inline uint8_t luma565(uint32_t word) {
  const uint32_t red = word >> 11;
  const uint32_t green = (word >> 5) & 63;
  const uint32_t blue = word & 31;
  return luma(red << 3 | red >> 2, green << 2 | green >> 4, blue << 3 | blue >> 2);
}

// A constant step lets the compiler use vectors.
template <int Size, class Grey>
void convert_row(const uint8_t* first, ptrdiff_t step, int count, uint8_t* out, Grey grey) {
  if (step == Size) {
    for (ptrdiff_t i = 0; i < count; ++i) out[i] = static_cast<uint8_t>(grey(first + i * Size));
  } else {
    for (ptrdiff_t i = 0; i < count; ++i) out[i] = static_cast<uint8_t>(grey(first + i * step));
  }
}

}  // namespace detail

// `count` grey pixels rightwards from (x, y) of the upright picture. The frame has passed
// check(), and the pixels lie inside it.
inline void read_row(const Frame& frame, int x, int y, int count, uint8_t* out) {
  const ptrdiff_t across = frame.pixel_bytes();
  const auto down = static_cast<ptrdiff_t>(frame.row_stride());
  const ptrdiff_t right_edge = (frame.width - 1) * across;
  const ptrdiff_t bottom_edge = (frame.height - 1) * down;
  const ptrdiff_t corners[] = {0, bottom_edge, bottom_edge + right_edge, right_edge};
  const ptrdiff_t steps[] = {across, -down, -across, down};
  if (frame.mirrored) x = frame.upright_width() - 1 - x;
  const int turns = frame.quarter_turns;
  const uint8_t* first =
      frame.pixels.data + (corners[turns] + x * steps[turns] + y * steps[(turns + 3) % 4]);
  const ptrdiff_t step = frame.mirrored ? -steps[turns] : steps[turns];

  using detail::convert_row;
  using Pixel = const uint8_t*;
  switch (frame.format) {
    case PixelFormat::Grey16:
      return convert_row<2>(first, step, count, out, [drop = frame.bits - 8](Pixel p) {
        return std::min(load<uint16_t>(p) >> drop, 255);
      });
    case PixelFormat::Rgb:
    case PixelFormat::Bgr: {
      const bool rgb = frame.format == PixelFormat::Rgb;
      return convert_row<3>(first, step, count, out, [rgb](Pixel p) {
        const uint8_t one = p[0], other = p[2];
        return detail::luma(rgb ? one : other, p[1], rgb ? other : one);
      });
    }
    case PixelFormat::Rgb565Little:
    case PixelFormat::Rgb565Big: {
      const int turn = frame.format == PixelFormat::Rgb565Big ? 8 : 0;
      return convert_row<2>(first, step, count, out, [turn](Pixel p) {
        return detail::luma565(load<uint16_t>(p) * 0x10001U >> turn & 0xFFFF);
      });
    }
    case PixelFormat::Yuyv:
      return convert_row<2>(first, step, count, out, [](Pixel p) { return *p; });
    default:
      if (step != 1) return convert_row<1>(first, step, count, out, [](Pixel p) { return *p; });
      std::memcpy(out, first, static_cast<size_t>(count));
  }
}

}  // namespace pmlt
