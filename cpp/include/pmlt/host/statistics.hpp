// The E-steps of thesis 5.5.2, 6.5.1 and 7.2.1. Statistics add, over pairs and over machines.
#pragma once

#include "pmlt/host/expectations.hpp"
#include "pmlt/host/mixtures.hpp"
#include "pmlt/thesis/matcher.hpp"

namespace pmlt::host {

using Mapping = thesis::Mapping<Emitter>;
using Matcher = thesis::Matcher<Emitter>;

// Sums over pairs, in memory that the caller owns.
struct MappingSums {
  double* shifts;   // [position][state]
  double* steps;    // [edge][step]
  double* light;    // [edge][channel]
  double* counts;   // [position][gaussian]
  double* moments;  // [position][gaussian][o, m, o o, o m, m m][channel]
};

// The centroid that explains the pairs best is the second over the first (7.11). Each is a map.
struct CentroidSums {
  double* precisions;
  double* informations;
};

// Serves one thread.
class Expectation {
 public:
  Expectation(const thesis::Layout& layout, const Mapping& mapping)
      : layout_(layout),
        mapping_(mapping),
        scratch_(Matcher::scratch_bytes(layout, mapping)),
        matcher_(layout, mapping, scratch_.arena()),
        occupancy_(layout.shifts.states(), layout.positions()),
        moments_(mapping.mixtures.gaussians, 2 * layout.channels + 1) {}

  double log_likelihood(const float* probe, const float* reference) {
    return matcher_.log_likelihood(probe, reference);
  }

  // These two also return the log-likelihood.
  double add(const float* probe, const float* reference, const MappingSums& sums) {
    const double likelihood = infer(probe, reference, sums.steps);
    Eigen::ArrayXXd::Map(sums.shifts, occupancy_.rows(), occupancy_.cols()) += occupancy_;
    for (int position = 0; position < layout_.positions(); ++position) {
      add_moments(position, reference, sums);
    }
    if (mapping_.light_rounds == 0) return likelihood;
    // Each pass counts the evidence again, so after ten the light looks certain and S would shrink
    // towards 0. A first pass has each chain's exact posterior.
    for (const turbo::Axis axis : {turbo::kHorizontal, turbo::kVertical}) {
      matcher_.ssm().begin();
      matcher_.ssm().pass(axis);
      square_steps(matcher_.ssm(), mapping_.mixtures.light, layout_.grid(), axis, layout_.channels,
                   sums.light);
    }
    return likelihood;
  }

  double add(const float* probe, const float* centroid, double weight, const CentroidSums& sums) {
    const double likelihood = infer(probe, centroid, nullptr);
    const Mixtures& mixtures = mapping_.mixtures;
    for (int position = 0; position < layout_.positions(); ++position) {
      const float* observation = matcher_.observations() + position * layout_.channels;
      for_each_state(position, [&](int state, float occupancy, const float* shares) {
        const int cell = layout_.cell(position, state);
        for (int c = 0; c < layout_.channels; ++c) {
          Eight precision = Eight::Zero(), information = Eight::Zero();
          for (int k = 0; k < mixtures.gaussians; k += thesis::kBlock) {
            const int i = (position * layout_.channels + c) * mixtures.gaussians + k;
            const Eight slope = Eight::Map(mixtures.slopes + i);
            const Eight pull = Eight::Map(shares + k) * slope;
            precision += pull * slope;
            information += pull * (observation[c] * Eight::Map(mixtures.scales + i) -
                                   Eight::Map(mixtures.offsets + i));
          }
          sums.precisions[cell + c] += weight * occupancy * precision.sum();
          sums.informations[cell + c] += weight * occupancy * information.sum();
        }
      });
    }
    return likelihood;
  }

 private:
  using Eight = Eigen::Array<float, thesis::kBlock, 1>;
  static constexpr float kNegligible = 1e-5F;

  // Leaves the mean posterior of the last two passes in occupancy_ (4.58).
  double infer(const float* probe, const float* reference, double* steps) {
    Matcher::Hmm& hmm = matcher_.hmm();
    const int passes = mapping_.passes, counted = std::min(passes, 2);
    hmm.begin(matcher_.emissions(probe, reference));
    occupancy_.setZero();
    double total = 0;
    for (int i = 0; i < passes; ++i) {
      const auto axis = static_cast<turbo::Axis>(i % 2);
      const double likelihood = hmm.pass(axis);
      if (i < passes - counted) continue;
      total += likelihood;
      if (steps != nullptr) count_steps(hmm, layout_.grid(), axis, layout_.shifts.steps(), steps);
      for (int position = 0; position < layout_.positions(); ++position) {
        for (int state = 0; state < occupancy_.rows(); ++state) {
          occupancy_(state, position) += hmm.posterior(position, state) / counted;
        }
      }
    }
    return mapping_.mixtures.constant + total / counted;
  }

  template <class Visitor>
  void for_each_state(int position, Visitor visit) const {
    const int states = layout_.shifts.states();
    for (int state = 0; state < states; ++state) {
      const auto occupancy = static_cast<float>(occupancy_(state, position));
      if (occupancy > kNegligible && mapping_.mixtures.kept[position * states + state]) {
        visit(state, occupancy, matcher_.emitter().shares(position, state));
      }
    }
  }

  // Sums over the shifts first, since the observation is the same for all of them.
  void add_moments(int position, const float* reference, const MappingSums& sums) {
    const int channels = layout_.channels, gaussians = mapping_.mixtures.gaussians;
    moments_.setZero();
    for_each_state(position, [&](int state, float occupancy, const float* shares) {
      const float* cell = reference + layout_.cell(position, state);
      for (int k = 0; k < gaussians; k += thesis::kBlock) {
        const Eight mass = occupancy * Eight::Map(shares + k);
        float* out = &moments_(k, 0);
        for (int c = 0; c < channels; ++c, out += 2 * gaussians) {
          const Eight first = mass * cell[c];
          Eight::Map(out) += first;
          Eight::Map(out + gaussians) += first * cell[c];
        }
        Eight::Map(out) += mass;
      }
    });
    const float* observation = matcher_.observations() + position * channels;
    for (int k = 0; k < gaussians; ++k) {
      const double mass = moments_(k, 2 * channels);
      if (mass < kNegligible) continue;
      sums.counts[position * gaussians + k] += mass;
      double* __restrict out = sums.moments + (position * gaussians + k) * 5 * channels;
      for (int c = 0; c < channels; ++c) {
        const double seen = observation[c], first = moments_(k, 2 * c);
        out[c] += mass * seen;
        out[channels + c] += first;
        out[2 * channels + c] += mass * seen * seen;
        out[3 * channels + c] += first * seen;
        out[4 * channels + c] += moments_(k, 2 * c + 1);
      }
    }
  }

  thesis::Layout layout_;
  const Mapping& mapping_;
  Scratch scratch_;
  Matcher matcher_;
  Eigen::ArrayXXd occupancy_;  // states x positions
  Eigen::ArrayXXf moments_;    // gaussians x ([channel][m, m m], then the mass)
};

}  // namespace pmlt::host
