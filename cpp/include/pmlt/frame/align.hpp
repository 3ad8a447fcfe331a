// Puts a face where the model expects it in the crop.
#pragma once

#include "pmlt/core/face.hpp"
#include "pmlt/frame/resample.hpp"
#include "pmlt/model/reader.hpp"

namespace pmlt {

class Aligner {
 public:
  static constexpr size_t kScratchBytes = resample_scratch_bytes(kCropSide, kCropSide);

  Status open(Bytes section) {
    Reader reader(section);
    for (Point& point : shape_) {
      point.x = reader.number(0, kCropSide << 8);
      point.y = reader.number(0, kCropSide << 8);
    }
    reader.require(shape_[1].x - shape_[0].x >= 16 << 8);
    return reader.finish();
  }

  // Where the five landmarks belong in the crop.
  const Point* shape() const { return shape_; }

  // Inverts the least-squares similarity from the landmarks to the model's shape.
  Status fit(const Frame& frame, const Landmarks& landmarks, Similarity& map) const {
    const int count = landmarks.count;
    if (count != 3 && count != 5) return Status::BadLandmarks;
    int64_t x = 0, y = 0, u = 0, v = 0;
    for (int i = 0; i < count; ++i) {
      const Point point = landmarks.points[i];
      if (std::max(point.x, point.y) > kFarthest || std::min(point.x, point.y) < -kFarthest) {
        return Status::BadLandmarks;
      }
      x += point.x, y += point.y, u += shape_[i].x, v += shape_[i].y;
    }
    x /= count, y /= count, u /= count, v /= count;
    if (x < 0 || y < 0 || x > frame.upright_width() * 256 || y > frame.upright_height() * 256) {
      return Status::BadLandmarks;
    }

    int64_t along = 0, turned = 0, spread = 0, shape_spread = 0;
    for (int i = 0; i < count; ++i) {
      const int64_t dx = landmarks.points[i].x - x, dy = landmarks.points[i].y - y;
      const int64_t du = shape_[i].x - u, dv = shape_[i].y - v;
      along += dx * du + dy * dv;
      turned += dx * dv - dy * du;
      spread += dx * dx + dy * dy;
      shape_spread += du * du + dv * dv;
    }
    // A crop pixel spans 1/32 to 128 picture pixels, which also keeps what follows in range.
    if (spread < shape_spread >> 10 || spread > shape_spread << 14) return Status::BadLandmarks;
    const int64_t cosine = along * (1 << 20) / spread;  // Q20, picture to crop
    const int64_t sine = turned * (1 << 20) / spread;
    const int64_t gain = cosine * cosine + sine * sine;
    // Points in another order, or scattered, explain under half of the shape's spread.
    if (2 * (gain >> 16) < (shape_spread << 24) / spread) return Status::BadLandmarks;
    map.a = round_divide(cosine * (int64_t{1} << 36), gain);
    map.b = round_divide(-sine * (int64_t{1} << 36), gain);
    map.x = x * 256 - round_shift(map.a * u - map.b * v, 8);
    map.y = y * 256 - round_shift(map.b * u + map.a * v, 8);
    return Status::Ok;
  }

 private:
  static constexpr int32_t kFarthest = 2 * Frame::kLongestSide << 8;

  Point shape_[5];
};

}  // namespace pmlt
