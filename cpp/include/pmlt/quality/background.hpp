// How likely a face's features are among all faces: P(I|U) of thesis 8.5.
#pragma once

#include "pmlt/core/fixed.hpp"
#include "pmlt/model/reader.hpp"

namespace pmlt::quality {

// A mixture of Gaussians with diagonal covariance.
class Background {
 public:
  static constexpr int32_t kLimit = 1 << 28;  // No log-likelihood is further from 0.

  void open(Reader& reader) {
    components_ = static_cast<size_t>(reader.number(1, 64));
    features_ = static_cast<size_t>(reader.number(1, 256));
    offsets_ = reader.array<int32_t>(components_, -kLimit / 2, kLimit / 2);
    means_ = reader.array<uint8_t>(components_ * features_, 0, 127);
    precisions_ = reader.array<uint8_t>(components_ * features_, 0, 255);
  }

  size_t features() const { return features_; }

  // Under the likeliest component, in Q8 nats. `features` run from 0 to 127.
  int32_t log_likelihood(const uint8_t* features) const {
    int32_t best = -kLimit;
    for (size_t c = 0; c < components_; ++c) {
      const uint8_t *means = means_ + c * features_, *precisions = precisions_ + c * features_;
      int32_t distance = 0;  // at most 256 * 127^2 * 128
      for (size_t i = 0; i < features_; ++i) {
        const int32_t deviations = (features[i] - means[i]) * precisions[i];  // Q8
        distance += deviations * deviations >> 9;
      }
      best = std::max(best, offsets_[c] - distance);
    }
    return best;
  }

 private:
  size_t components_ = 0;
  size_t features_ = 0;
  const int32_t* offsets_ = nullptr;
  const uint8_t* means_ = nullptr;
  const uint8_t* precisions_ = nullptr;  // 256 over the deviation
};

}  // namespace pmlt::quality
