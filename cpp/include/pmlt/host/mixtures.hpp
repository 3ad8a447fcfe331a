// The emissions of thesis 5.3.1 in floating point: the twin of thesis/mixtures.hpp.
#pragma once

#include "pmlt/host/arithmetic.hpp"
#include "pmlt/thesis/densities.hpp"
#include "pmlt/thesis/layout.hpp"

namespace pmlt::host {

// For observation o and cell m, a channel is o * scale - offset - m * slope deviations off.
struct Mixtures {
  int gaussians = 0;              // a multiple of thesis::kBlock, some perhaps unused
  const float* scales = nullptr;  // [position][channel][gaussian], as are the next two
  const float* slopes = nullptr;
  const float* offsets = nullptr;
  const float* peaks = nullptr;  // [position][gaussian]; -infinity if unused
  const bool* kept = nullptr;    // [position][state], the shifts that pruning left
  double constant = 0;           // what the peaks leave out, over all positions
  RealWalk light = {};
};

class Emitter {
 public:
  using Parameters = Mixtures;
  using Arithmetic = Real;
  using Walk = RealWalk;
  using Feature = float;

  static constexpr size_t scratch_bytes(const thesis::Layout& /*layout*/) { return 0; }

  Emitter(const thesis::Layout& layout, const Mixtures& mixtures, Arena& /*arena*/)
      : layout_(layout),
        mixtures_(mixtures),
        targets_(mixtures.gaussians, layout.channels),
        shares_(mixtures.gaussians, layout.positions() * layout.shifts.states()) {}

  double constant() const { return mixtures_.constant; }
  Walk walk() const { return mixtures_.light; }

  // Each Gaussian's share of a state's density (5.17), as of the last emit().
  const float* shares(int position, int state) const {
    return &shares_(0, position * layout_.shifts.states() + state);
  }

  void emit(int position, const float* observation, const float* map, double* out) {
    const int side = layout_.shifts.side(), states = side * side;
    aim(position, observation);
    auto shares = shares_.middleCols(position * states, states);
    for (int row = 0; row < states; row += side) {
      const float* cells = map + layout_.cell(position, row);
      int x = 0;
      for (; x + 5 <= side; x += 5) compare<5>(position, cells, x, &shares(0, row));
      for (; x < side; ++x) compare<1>(position, cells, x, &shares(0, row));
    }
    const int gaussians = mixtures_.gaussians;
    for (int state = 0; state < states; ++state) {
      out[state] = Real::kImpossible;
      if (!mixtures_.kept[position * states + state]) continue;
      float* logs = &shares(0, state);
      Eight highest = Eight::Map(logs), sum = Eight::Zero();
      for (int k = kBlock; k < gaussians; k += kBlock) highest = highest.max(Eight::Map(logs + k));
      const float peak = highest.maxCoeff();
      for (int k = 0; k < gaussians; k += kBlock) {
        // The floor keeps clear of subnormal numbers, which are slow.
        sum += Eight::Map(logs + k) = (Eight::Map(logs + k) - peak).max(-40.0F).exp();
      }
      const float total = sum.sum();
      for (int k = 0; k < gaussians; k += kBlock) Eight::Map(logs + k) *= 1 / total;
      out[state] = peak + std::log(total);
    }
  }

  // What the Gaussian that best explains `compensated` says about the light in `observation`.
  void weigh_light(int position, const float* compensated, const float* observation,
                   const float* cell, turbo::Ssm<Walk>::Field out) {
    aim(position, compensated);
    float* logs = &shares_(0, position * layout_.shifts.states());
    compare<1>(position, cell, 0, logs);
    const auto best = static_cast<int>(std::max_element(logs, logs + mixtures_.gaussians) - logs);
    for (int c = 0; c < layout_.channels; ++c) {
      const int i = (position * layout_.channels + c) * mixtures_.gaussians + best;
      const double scale = mixtures_.scales[i];
      const double off =
          observation[c] * scale - mixtures_.offsets[i] - cell[c] * mixtures_.slopes[i];
      out.set(c, {scale * scale, scale * off});
    }
  }

 private:
  static constexpr int kBlock = thesis::kBlock;
  using Eight = Eigen::Array<float, kBlock, 1>;

  void aim(int position, const float* observation) {
    const int gaussians = mixtures_.gaussians, first = position * layout_.channels * gaussians;
    for (int c = 0; c < layout_.channels; ++c) {
      for (int k = 0; k < gaussians; k += kBlock) {
        const int i = first + c * gaussians + k;
        Eight::Map(&targets_(k, c)) =
            observation[c] * Eight::Map(mixtures_.scales + i) - Eight::Map(mixtures_.offsets + i);
      }
    }
  }

  // Writes out[cell][gaussian] for kCells neighbouring cells from `first` on.
  template <int kCells>
  void compare(int position, const float* cells, int first, float* out) const {
    const ptrdiff_t gaussians = mixtures_.gaussians, channels = layout_.channels;
    for (int k = 0; k < gaussians; k += kBlock) {
      const float* slopes = mixtures_.slopes + position * channels * gaussians + k;
      Eight sums[kCells];
      for (Eight& sum : sums) sum.setZero();
      for (int c = 0; c < channels; ++c) {
        const Eight target = Eight::Map(&targets_(k, c));
        const Eight slope = Eight::Map(slopes + c * gaussians);
        for (int n = 0; n < kCells; ++n) {
          sums[n] += (target - cells[(first + n) * channels + c] * slope).square();
        }
      }
      const Eight peaks = Eight::Map(mixtures_.peaks + position * gaussians + k);
      for (int n = 0; n < kCells; ++n) {
        Eight::Map(out + (first + n) * gaussians + k) =
            (peaks - 0.5F * sums[n]).max(thesis::kLeastDensity / 128.0F);
      }
    }
  }

  thesis::Layout layout_;
  const Mixtures& mixtures_;
  Eigen::ArrayXXf targets_;  // gaussians x channels
  Eigen::ArrayXXf shares_;   // gaussians x [position][state]
};

}  // namespace pmlt::host
