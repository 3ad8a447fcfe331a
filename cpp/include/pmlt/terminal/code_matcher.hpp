// Compares short codes, after taking away what the site's people have in common.
#pragma once

#include "pmlt/decide/site.hpp"
#include "pmlt/simd/select.hpp"

namespace pmlt::terminal {

inline const int8_t* as_signed(const uint8_t* bytes) {
  return reinterpret_cast<const int8_t*>(bytes);
}

class CodeMatcher {
 public:
  // The site's mean is a MAP estimate (thesis 7.4.1): the model's own mean of zero counts as
  // `relevance` people. One person alone says nothing of a site.
  CodeMatcher(const uint8_t* probe, const Site& site, int32_t relevance)
      : probe_(as_signed(probe)) {
    const int64_t people = std::clamp<int32_t>(site.people, 1, 1 << 24);
    const int64_t share = ((people - 1) << 30) / (people * (people - 1 + relevance));
    for (size_t i = 0; i < kCodeBytes; ++i)
      mean_[i] = narrow(round_shift(site.sums[i] * share, 30));
    // The calibration is for references that are part of the mean, and so lose their share of it.
    penalty_ = site.apart != 0 ? static_cast<int32_t>(share >> 14) : 0;
    mean_energy_ = dot(mean_, mean_);
    probe_on_mean_ = dot(probe_, mean_);
    probe_energy_ = dot(probe_, probe_) - 2 * probe_on_mean_ + mean_energy_;
  }

  // The cosine of the two centred codes, in Q16.
  int32_t score(const uint8_t* code) const {
    const int8_t* reference = as_signed(code);
    const int64_t on_mean = dot(reference, mean_);
    const int64_t energy = dot(reference, reference) - 2 * on_mean + mean_energy_;
    const int64_t product = dot(probe_, reference) - probe_on_mean_ - on_mean + mean_energy_;
    const auto lengths =
        static_cast<int64_t>(square_root(static_cast<uint64_t>(energy * probe_energy_)));
    return static_cast<int32_t>(product * 65536 / (lengths + 1)) - penalty_;
  }

  // Nearly the order of score(), for one product a code.
  void rank(const uint8_t* codes, size_t stride, size_t count, int32_t* out) const {
    int8_t centred[kCodeBytes];
    for (size_t i = 0; i < kCodeBytes; ++i) centred[i] = narrow(probe_[i] - mean_[i]);
    simd::best::dots(centred, kCodeBytes, as_signed(codes), stride, count, out);
  }

 private:
  static int8_t narrow(int64_t value) {
    return static_cast<int8_t>(std::clamp<int64_t>(value, -127, 127));
  }

  static int64_t dot(const int8_t* a, const int8_t* b) {
    int32_t sum = 0;
    simd::best::dots(a, kCodeBytes, b, 0, 1, &sum);
    return sum;
  }

  const int8_t* probe_;
  int8_t mean_[kCodeBytes] = {};
  int32_t penalty_ = 0;
  int64_t mean_energy_ = 0;
  int64_t probe_on_mean_ = 0;
  int64_t probe_energy_ = 0;
};

}  // namespace pmlt::terminal
