// What the stages hand to each other.
#pragma once

#include "pmlt/core/bytes.hpp"
#include "pmlt/core/status.hpp"

namespace pmlt {

inline constexpr int kCropSide = 128;
inline constexpr size_t kCropBytes = size_t{kCropSide} * kCropSide;
inline constexpr size_t kCodeBytes = 128;

// Pixels of the upright picture in Q8. Pixel centres are whole numbers.
struct Point {
  int32_t x = 0;
  int32_t y = 0;
};

// Left eye, right eye, nose tip, left and right mouth corner. Left is the picture's left.
struct Landmarks {
  Point points[5];
  int count = 5;  // or 3
};

// A face's short code and its map of local features. The bytes need no alignment, and any bytes
// are safe to score.
struct Template {
  const uint8_t* code = nullptr;  // kCodeBytes
  const uint8_t* map = nullptr;   // Model::map_bytes(), or null where only the code was kept
};

// Where a part of the probe's crop was found in the reference's, and what it said.
struct Correspondence {
  Point probe;
  Point reference;
  int32_t evidence = 0;  // Q7 nats for the same person; negative speaks against
};

inline constexpr size_t kMostCorrespondences = 256;

// Q16. A normalised score s says that one stranger in 10^s scores as high.
using Score = int32_t;
inline constexpr Score kScoreOne = 1 << 16;
inline constexpr Score kLowestScore = INT32_MIN / 2;

}  // namespace pmlt
