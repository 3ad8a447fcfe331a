// NumPy's pictures and points as the engine's.
#pragma once

#include <cmath>

#include "binding.hpp"
#include "pmlt/core/face.hpp"
#include "pmlt/frame/frame.hpp"

namespace pmlt::binding {

// height x width grey, or height x width x 3 RGB.
inline Frame to_frame(const Array<uint8_t>& picture) {
  const bool colour = picture.ndim() == 3 && picture.shape(2) == 3;
  if ((picture.ndim() != 2 && !colour) || picture.shape(0) > Frame::kLongestSide ||
      picture.shape(1) > Frame::kLongestSide) {
    throw Failure{Status::BadFrame};
  }
  const Frame frame{{picture.data(), static_cast<size_t>(picture.size())},
                    static_cast<int>(picture.shape(1)),
                    static_cast<int>(picture.shape(0)),
                    colour ? PixelFormat::Rgb : PixelFormat::Grey8};
  check(frame.check());
  return frame;
}

// `count` pairs of x and y in pixels.
inline Landmarks to_landmarks(const double* values, py::ssize_t count) {
  if (count != 3 && count != 5) throw Failure{Status::BadLandmarks};
  const auto fixed = [](double value) {
    if (!(std::abs(value) < 1e6)) throw Failure{Status::BadLandmarks};
    return static_cast<int32_t>(std::lround(value * 256));
  };
  Landmarks landmarks;
  landmarks.count = static_cast<int>(count);
  for (py::ssize_t i = 0; i < count; ++i)
    landmarks.points[i] = {fixed(values[2 * i]), fixed(values[2 * i + 1])};
  return landmarks;
}

inline Landmarks to_landmarks(const Array<double>& points) {
  if (points.ndim() != 2 || points.shape(1) != 2) throw Failure{Status::BadLandmarks};
  return to_landmarks(points.data(), points.shape(0));
}

inline Array<double> to_python(const Landmarks& landmarks) {
  Array<double> points({landmarks.count, 2});
  for (int i = 0; i < landmarks.count; ++i) {
    points.mutable_at(i, 0) = landmarks.points[i].x / 256.0;
    points.mutable_at(i, 1) = landmarks.points[i].y / 256.0;
  }
  return points;
}

}  // namespace pmlt::binding
