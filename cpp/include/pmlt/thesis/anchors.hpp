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

  void open(Reader& reader, size_t map_size) {
    count_ = reader.number(2, kMost);
    share_ = static_cast<uint32_t>(reader.number(1, 1 << 16));
    fewest_ = static_cast<uint32_t>(reader.number(1, 1 << 20));
    const auto count = static_cast<size_t>(count_);
    gains_ = reader.array<int32_t>(count * count, -kLargest, kLargest);
    biases_ = reader.array<int32_t>(count, -kLargest, kLargest);
    centroids_ = reader.array<uint8_t>(count * map_size);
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
    int64_t logs[kMost];  // Q10 bits, unnormalised
    for (int i = 0; i < count_; ++i) {
      int64_t sum = 0;
      for (int j = 1; j < count_; ++j) {
        sum += gains_[i * count_ + j] * (int64_t{likelihoods[j]} - likelihoods[0]);
      }
      logs[i] = round_shift(sum, 17) + biases_[i];
    }
    const int64_t best = *std::max_element(logs, logs + count_);
    int32_t below[kMost];
    uint32_t total = 0;
    for (int i = 0; i < count_; ++i) {
      below[i] = static_cast<int32_t>(std::min<int64_t>(best - logs[i], 24 << 10));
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
  static constexpr int32_t kLargest = 1 << 24;  // Times 32 int32 gaps, it fits in int64.

  // 2^-bits in Q15, to 0.02%. It never rises with `bits`, so no term of a divergence is negative.
  static uint32_t halve(int32_t bits) {
    const int32_t part = bits & 1023;
    const int32_t fall = part * (22660 - (part * (7570 - (part * 1294 >> 10)) >> 10)) >> 10;
    return static_cast<uint32_t>(32768 - fall) >> (bits >> 10);
  }

  int count_ = 0;
  uint32_t share_ = 1 << 16;  // of a gallery that the shortlist keeps, in Q16
  uint32_t fewest_ = 1;
  const int32_t* gains_ = nullptr;   // [posterior][centroid], in Q20 bits a nat
  const int32_t* biases_ = nullptr;  // Q10 bits
  const uint8_t* centroids_ = nullptr;
};

}  // namespace pmlt::thesis
