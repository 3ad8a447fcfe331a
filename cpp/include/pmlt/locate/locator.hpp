// Finds faces and their landmarks.
#pragma once

#include "pmlt/frame/align.hpp"
#include "pmlt/model/container.hpp"

namespace pmlt {

struct Detection {
  Landmarks landmarks;
  int32_t size = 0;        // width of the face in pixels, Q8
  int32_t confidence = 0;  // 0 to 100
};

struct LocateOptions {
  int smallest_face = 0;  // width in pixels; 0 for a fifth of the shorter side
};

class Locator {
 public:
  // A model may have no locator.
  Status open(const Container& /*file*/) { return Status::Ok; }
  bool present() const { return false; }
  size_t scratch_bytes() const { return 0; }

  // Fills `faces` with the largest ones, largest first. The frame has passed check().
  size_t locate(const Frame& /*frame*/, const LocateOptions& /*options*/, Span<Detection> /*faces*/,
                Arena /*arena*/) const {
    return 0;
  }
};

}  // namespace pmlt
