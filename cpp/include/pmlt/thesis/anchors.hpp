// A face as its posteriors over a few cluster centroids (thesis 7.5), in a template's code.
#pragma once

#include "pmlt/core/face.hpp"
#include "pmlt/core/fixed.hpp"
#include "pmlt/model/reader.hpp"

namespace pmlt::thesis {

class Anchors {
 public:
  // The code is an int16 array of posteriors, then one of their logarithms.
  static constexpr int kMost = 32;
  static_assert(4 * kMost == kCodeBytes);

  // The section may be absent.
  Status open(Bytes section, size_t map_size) {
    *this = {};
    if (section.empty()) return Status::Ok;
    Reader reader(section);
    count_ = reader.number(2, kMost);
    sharpness_ = reader.number(1, 1 << 20);
    share_ = static_cast<uint32_t>(reader.number(1, 1 << 16));
    fewest_ = static_cast<uint32_t>(reader.number(1, 1 << 20));
    log_weights_ = reader.array<int32_t>(static_cast<size_t>(count_), -(1 << 20), 0);
    centroids_ = reader.array<uint8_t>(static_cast<size_t>(count_) * map_size);
    return reader.finish();
  }

  int count() const { return count_; }
  const uint8_t* centroids() const { return centroids_; }

  size_t shortlist(size_t pictures) const {
    const auto share = static_cast<size_t>(uint64_t{pictures} * share_ >> 16);
    return std::min(pictures, std::max<size_t>(share, fewest_));
  }

  // From each centroid's log-likelihood, in Q7 nats.
  void encode(const int32_t* likelihoods, uint8_t* code) const {
    std::fill_n(code, kCodeBytes, 0);
    if (count_ == 0) return;
    int32_t best = INT32_MIN;
    for (int i = 0; i < count_; ++i) best = std::max(best, likelihoods[i] + log_weights_[i]);
    int32_t below[kMost];  // Q10 bits
    uint32_t total = 0;
    for (int i = 0; i < count_; ++i) {
      const int64_t gap = int64_t{best} - likelihoods[i] - log_weights_[i];
      below[i] =
          static_cast<int32_t>(std::min<int64_t>(round_shift(gap * sharpness_, 17), 24 << 10));
      total += halve(below[i]);
    }
    const int32_t scale = round_shift(log2_q16(total), 6) - (15 << 10);
    for (int i = 0; i < count_; ++i) {
      store(code + 2 * i, static_cast<int16_t>(round_divide(halve(below[i]) << 14, total)));
      store(code + 2 * (kMost + i), static_cast<int16_t>(-below[i] - scale));
    }
  }

  // Minus the symmetric divergence of two codes, in Q16 bits. Any bytes are safe.
  static int32_t closeness(const uint8_t* a, const uint8_t* b) {
    const auto gap = [=](int i) {
      return static_cast<int16_t>(load<int16_t>(a + 2 * i) - load<int16_t>(b + 2 * i));
    };
    uint32_t sum = 0;  // Q24, under 2^30 for codes that encode() wrote
    for (int i = 0; i < kMost; ++i) sum += static_cast<uint32_t>(gap(i) * gap(kMost + i));
    return -static_cast<int32_t>(sum >> 8);
  }

 private:
  // 2^-bits in Q15, to 0.02%. It never rises with `bits`, so no term of a divergence is negative.
  static uint32_t halve(int32_t bits) {
    const int32_t part = bits & 1023;
    const int32_t fall = part * (22660 - (part * (7570 - (part * 1294 >> 10)) >> 10)) >> 10;
    return static_cast<uint32_t>(32768 - fall) >> (bits >> 10);
  }

  int count_ = 0;
  int32_t sharpness_ = 0;     // the thesis's beta, in Q20 bits a nat
  uint32_t share_ = 1 << 16;  // of a gallery that the shortlist keeps, in Q16
  uint32_t fewest_ = 1;
  const int32_t* log_weights_ = nullptr;  // Q7 nats
  const uint8_t* centroids_ = nullptr;
};

}  // namespace pmlt::thesis
