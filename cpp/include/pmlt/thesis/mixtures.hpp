// The emissions of thesis 5.3.1 in integers. host/mixtures.hpp is their float twin.
#pragma once

#include "pmlt/model/reader.hpp"
#include "pmlt/thesis/densities.hpp"
#include "pmlt/thesis/layout.hpp"
#include "pmlt/turbo/arithmetic.hpp"
#include "pmlt/turbo/ssm.hpp"

namespace pmlt::thesis {

// The parameters, read in place (docs/format/thesis.md).
class Mixtures {
 public:
  void open(Reader& reader, const Layout& layout) {
    const auto positions = static_cast<size_t>(layout.positions());
    channels_ = layout.channels;
    states_ = layout.shifts.states();
    gaussians_ = reader.number(1, kMostGaussians);
    shared_ = reader.number(0, 1) != 0;
    const bool affine = reader.number(0, 1) != 0;
    levels_ = reader.array<int32_t>(positions, -(1 << 18), 1 << 18);
    const size_t count = (shared_ ? 1 : positions) * static_cast<size_t>(stored());
    const size_t size = count * static_cast<size_t>(channels_);
    peaks_ = reader.array<int16_t>(count, kLeastDensity, 0);
    scales_ = reader.array<int16_t>(size, 1, 8192);
    slopes_ = affine ? reader.array<int16_t>(size, -8192, 8192) : scales_;
    offsets_ = reader.array<int16_t>(size, -16000, 16000);
    shift_counts_ = reader.array<uint8_t>(positions, 1, states_);
    shifts_ = reader.array<uint8_t>(positions * static_cast<size_t>(states_), 0, states_ - 1);
    light_steps_ = reader.array<int16_t>(static_cast<size_t>(channels_), 0, INT16_MAX);
    for (size_t i = 0; reader.ok() && i < (shared_ ? 1 : positions); ++i) {
      reader.require(is_safe(at(static_cast<int>(i))));
    }
  }

  Mixture at(int position) const {
    const int first = shared_ ? 0 : position * stored();
    const int start = first * channels_;
    return {scales_ + start, slopes_ + start, offsets_ + start,
            peaks_ + first,  gaussians_,      channels_};
  }

 private:
  friend class Emitter;

  int stored() const { return (gaussians_ + kBlock - 1) / kBlock * kBlock; }

  // Whether no features can overflow a sum of squares, and the padding adds nothing.
  bool is_safe(const Mixture& mixture) const {
    for (int k = 0; k < stored(); ++k) {
      int64_t worst = 0;
      for (int c = 0; c < channels_; ++c) {
        const int i = mixture.at(k, c), slope = mixture.slopes[i], offset = mixture.offsets[i];
        const int64_t off =
            std::max(mixture.scales[i] - offset - std::min(slope, 0), offset + std::max(slope, 0));
        worst += off * off;
      }
      if (worst > INT32_MAX || (k >= gaussians_ && mixture.peaks[k] != kLeastDensity)) return false;
    }
    return true;
  }

  int channels_ = 0;
  int states_ = 0;
  int gaussians_ = 0;
  bool shared_ = false;              // one mixture for the whole face
  const int32_t* levels_ = nullptr;  // [position], what its peaks leave out, in Q7 nats
  const int16_t* peaks_ = nullptr;
  const int16_t* scales_ = nullptr;
  const int16_t* slopes_ = nullptr;
  const int16_t* offsets_ = nullptr;
  const uint8_t* shift_counts_ = nullptr;  // [position], of the shifts that pruning left
  const uint8_t* shifts_ = nullptr;        // [position][states], those first
  const int16_t* light_steps_ = nullptr;   // [channel], the root of S in Q8 feature levels
};

// Evaluates the mixtures, in scratch memory of its own.
class Emitter {
 public:
  using Parameters = Mixtures;
  using Arithmetic = turbo::Fixed;
  using Walk = turbo::FixedWalk;
  using Feature = uint8_t;

  static constexpr size_t scratch_bytes(const Layout& layout) {
    return Arena::bytes<int32_t>(static_cast<size_t>(layout.shifts.states())) +
           Arena::bytes<int16_t>(spare_count(layout));
  }

  Emitter(const Layout& layout, const Mixtures& mixtures, Arena& arena)
      : layout_(layout),
        mixtures_(mixtures),
        starts_(arena.take<int32_t>(static_cast<size_t>(layout.shifts.states()))),
        spare_(arena.take<int16_t>(spare_count(layout))) {
    for (int state = 0; state < mixtures.states_; ++state) starts_[state] = layout.cell(0, state);
  }

  int32_t level(int position) const { return mixtures_.levels_[position]; }
  int32_t constant() const {
    int32_t total = 0;
    for (int position = 0; position < layout_.positions(); ++position) total += level(position);
    return total;
  }
  static Walk walk() { return {}; }

  // Each shift's log density, less level(position).
  void emit(int position, const uint8_t* observation, const uint8_t* map, int16_t* out) {
    const int states = mixtures_.states_;
    const Cells cells{map + layout_.cell(position, 0), starts_,
                      mixtures_.shifts_ + position * states, mixtures_.shift_counts_[position]};
    std::fill_n(out, states, INT16_MIN);
    best::mixture_densities(mixtures_.at(position), observation, cells, out, spare_);
  }

  // What the Gaussian that best explains `compensated` says about the light in `observation`.
  void weigh_light(int position, const uint8_t* compensated, const uint8_t* observation,
                   const uint8_t* cell, turbo::Ssm<Walk>::Field out) {
    const uint8_t unshifted = 0;
    const Mixture mixture = mixtures_.at(position);
    int16_t densities[kMostGaussians];
    best::gaussian_densities(mixture, compensated, {cell, starts_, &unshifted, 1}, densities,
                             spare_);
    const auto chosen =
        static_cast<int>(std::max_element(densities, densities + mixture.gaussians) - densities);
    const int first = mixture.at(chosen, 0), channels = layout_.channels;
    for (int c = 0; c < channels; ++c) {
      const int i = first + (c >> 1) * 2 * kBlock + (c & 1);
      const int32_t scale = mixture.scales[i];
      const int32_t off =
          observation[c] * scale - mixture.offsets[i] * 256 - cell[c] * mixture.slopes[i];
      const int32_t mean =
          std::clamp(round_divide(off, scale), -Walk::kLargestMean, Walk::kLargestMean);
      const int32_t ratio = std::min<int32_t>(scale * mixtures_.light_steps_[c] >> 10, 1 << 14);
      const int32_t precision =
          std::clamp<int32_t>(round_shift(ratio * ratio, 12), 1, Walk::kHighestPrecision);
      out.set(c, {precision, precision * mean});
    }
  }

 private:
  static constexpr size_t spare_count(const Layout& layout) {
    return static_cast<size_t>(spare_size(layout.channels, layout.shifts.states()));
  }

  Layout layout_;
  const Mixtures& mixtures_;
  int32_t* starts_;  // [state]
  int16_t* spare_;
};

}  // namespace pmlt::thesis
