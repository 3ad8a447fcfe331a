// Turns a matcher's raw score into the rarity of such a score among strangers.
#pragma once

#include "pmlt/core/face.hpp"
#include "pmlt/core/fixed.hpp"
#include "pmlt/model/reader.hpp"

namespace pmlt {

// The chance that a stranger gets in at one attempt.
class Rate {
 public:
  static constexpr Rate one_in(uint32_t attempts) { return Rate(attempts); }
  constexpr uint32_t attempts() const { return attempts_; }

 private:
  constexpr explicit Rate(uint32_t attempts) : attempts_(attempts) {}
  uint32_t attempts_;
};

struct Threshold {
  Score score = INT32_MAX;   // Accept at or above it.
  bool extrapolated = true;  // The calibration had too few strangers to see this rate.
};

class Calibration {
 public:
  static constexpr int kDecades = 9;
  static constexpr int kKnots = 2 * kDecades + 1;  // rates 1, 10^-0.5, 10^-1 and so on

  Status open(Bytes section) {
    Reader reader(section);
    measured_ = reader.number(0, kDecades * kScoreOne);
    sizes_ = reader.number(1, 24);
    const size_t count = 2 * static_cast<size_t>(sizes_) * kKnots;
    knots_ = reader.array<int32_t>(count, kLowestScore, -kLowestScore);
    for (size_t i = 0; reader.ok() && i < count; ++i) {
      reader.require(i % kKnots == 0 || knots_[i] > knots_[i - 1]);
    }
    return reader.finish();
  }

  // One attempt makes `comparisons` of them, and each gets an equal share of the rate.
  Status threshold(Rate rate, uint64_t comparisons, Threshold& out) const {
    out = {};
    constexpr uint64_t kRarest = 1'000'000'000;
    if (rate.attempts() < 10 || comparisons == 0 || comparisons > kRarest / rate.attempts()) {
      return Status::RateOutOfRange;
    }
    constexpr int64_t kLog10Of2 = 5050446;  // Q24
    const int64_t bits = log2_q16(rate.attempts() * comparisons);
    out.score = static_cast<Score>(round_shift(bits * kLog10Of2, 24));
    out.extrapolated = out.score > measured_;
    return Status::Ok;
  }

  // The raw scores at each rate, for a site of some size.
  class Curve {
   public:
    // Straight between the knots and beyond the ends, so the order of scores is kept.
    Score normalise(int32_t raw) const {
      if (raw <= kLowestScore) return kLowestScore;
      int k = 0;
      while (k < kKnots - 2 && raw >= knots_[k + 1]) ++k;
      const int64_t step = kScoreOne / 2;
      const int64_t score =
          k * step + (int64_t{raw} - knots_[k]) * step / (int64_t{knots_[k + 1]} - knots_[k]);
      return static_cast<Score>(std::clamp<int64_t>(score, kLowestScore, -kLowestScore));
    }

   private:
    friend class Calibration;
    int32_t knots_[kKnots] = {};
  };

  // Row r is for a site of 2^r people. Sizes in between get a straight blend.
  Curve curve(int32_t people, bool with_map) const {
    const int64_t size = std::clamp<int32_t>(people, 1, int32_t{1} << (sizes_ - 1));
    const int row = floor_log2(static_cast<uint64_t>(size));
    const int32_t* below = knots_ + ((with_map ? 0 : sizes_) + row) * kKnots;
    const int32_t* above = row + 1 < sizes_ ? below + kKnots : below;
    const int64_t beyond = size - (int64_t{1} << row);
    Curve curve;
    for (int k = 0; k < kKnots; ++k) {
      curve.knots_[k] =
          below[k] + static_cast<int32_t>((int64_t{above[k]} - below[k]) * beyond >> row);
    }
    return curve;
  }

 private:
  Score measured_ = 0;
  int sizes_ = 0;
  const int32_t* knots_ = nullptr;  // [with map, code alone][size][kKnots]
};

}  // namespace pmlt
