// Judges whether a face is good enough to recognise, or to enrol.
#pragma once

#include "pmlt/locate/locator.hpp"

namespace pmlt {

struct Quality {
  Status recognition = Status::NoFace;  // Ok, or why the face cannot be recognised
  Status enrolment = Status::NoFace;    // the same, but stricter
  uint8_t overall = 0;                  // 0 to 100
};

// One aligned face, and where it came from.
struct Sighting {
  const Frame& frame;
  const Landmarks& landmarks;
  const Similarity& map;
  const uint8_t* crop;
};

class QualityCheck {
 public:
  Status open(const Container& /*file*/) { return Status::Ok; }
  size_t scratch_bytes(const Locator& /*locator*/) const { return 0; }

  Quality assess(const Sighting& /*sighting*/, const Locator& /*locator*/, Arena /*arena*/) const {
    return {Status::Ok, Status::Ok, 100};
  }
};

}  // namespace pmlt
