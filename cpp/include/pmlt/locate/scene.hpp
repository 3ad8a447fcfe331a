// A frame under search, and places in it.
#pragma once

#include "pmlt/frame/resample.hpp"

namespace pmlt::locate {

// In the locator's own crop: the middle of a face, and the pixels between its eyes.
inline constexpr Point kCentre = {64 << 8, 66 << 8};
inline constexpr int kSpan = 44;

// Where a face lies. `span` leads from its left eye to its right.
struct Pose {
  Point centre;
  Point span;

  static Pose of(const Similarity& map) {
    return {map(kCentre),
            {static_cast<int32_t>(round_shift(map.a * kSpan, 8)),
             static_cast<int32_t>(round_shift(map.b * kSpan, 8))}};
  }

  // From the crop to the picture.
  Similarity map() const {
    const auto a = round_divide<int64_t>(int64_t{span.x} * 256, kSpan);
    const auto b = round_divide<int64_t>(int64_t{span.y} * 256, kSpan);
    return {a, b, int64_t{centre.x} * 256 - round_shift(a * kCentre.x - b * kCentre.y, 8),
            int64_t{centre.y} * 256 - round_shift(b * kCentre.x + a * kCentre.y, 8)};
  }

  int64_t squared_span() const { return int64_t{span.x} * span.x + int64_t{span.y} * span.y; }

  int64_t squared_distance(const Pose& other) const {
    const int64_t dx = centre.x - other.centre.x, dy = centre.y - other.centre.y;
    return dx * dx + dy * dy;
  }
};

// Once it has a reduced copy of the frame, it reads that for every view that is coarse enough.
class Scene {
 public:
  explicit Scene(const Frame& frame) : frame_(frame) {}

  const Frame& frame() const { return frame_; }
  bool has_overview() const { return scale_ != 0; }

  // Each pixel of `overview` covers `scale` pixels of the frame, in Q16.
  void keep(const Frame& overview, int64_t scale) { overview_ = overview, scale_ = scale; }

  // False if the view is too coarse to resample.
  bool cut(Similarity map, int width, int height, uint8_t* out, Arena arena) const {
    const bool coarse = has_overview() && map.scale() >= 2 * scale_;
    if (coarse) {
      const auto reduced = [this](int64_t value) { return round_divide(value * 65536, scale_); };
      map = {reduced(map.a), reduced(map.b), reduced(map.x + 32768) - 32768,
             reduced(map.y + 32768) - 32768};
    }
    if (map.scale() > Similarity::kLargestScale) return false;
    resample(coarse ? overview_ : frame_, map, width, height, out, arena);
    return true;
  }

 private:
  const Frame& frame_;
  Frame overview_;
  int64_t scale_ = 0;
};

}  // namespace pmlt::locate
