// What re-estimation needs to know about the edges of the last pass (thesis 4.6).
#pragma once

#include "pmlt/host/arithmetic.hpp"

namespace pmlt::host {

// Adds each step's posterior (5.18 and 5.19) to counts[edge][step].
inline void count_steps(const turbo::Hmm<Real>& hmm, turbo::Grid grid, turbo::Axis axis, int steps,
                        double* counts) {
  Eigen::Array<double, Real::kLanes, Eigen::Dynamic> sums(Real::kLanes, steps);
  for (int first = 0; first < grid.chains(axis); first += Real::kLanes) {
    for (int place = 0; place + 1 < grid.length(axis); ++place) {
      sums.setZero();
      hmm.for_each_transition(first, place,
                              [&](int step, const Real::Pack& mass) { sums.col(step) += mass; });
      const Real::Pack totals = sums.rowwise().sum().max(std::numeric_limits<double>::min());
      for (int lane = 0; lane < std::min(Real::kLanes, grid.chains(axis) - first); ++lane) {
        double* out = counts + grid.edge(axis, first + lane, place) * steps;
        for (int step = 0; step < steps; ++step) out[step] += sums(lane, step) / totals[lane];
      }
    }
  }
}

// Adds the expected square of each step's noise (6.17 and 6.18) to squares[edge][channel].
inline void square_steps(const turbo::Ssm<RealWalk>& ssm, RealWalk walk, turbo::Grid grid,
                         turbo::Axis axis, int channels, double* squares) {
  // What a position knows without the message that crossed the edge.
  const auto alone = [&](int i, bool backward) {
    const RealWalk::Belief whole = ssm.posteriors()[i], heard = ssm.messages(backward)[i];
    return RealWalk::Belief{whole.precision - heard.precision,
                            whole.information - heard.information};
  };
  for (int chain = 0; chain < grid.chains(axis); ++chain) {
    for (int place = 0; place + 1 < grid.length(axis); ++place) {
      for (int c = 0; c < channels; ++c) {
        const int i = grid.edge(axis, chain, place) * channels + c;
        const auto a = alone(grid.position(axis, chain, place) * channels + c, true);
        const auto b = alone(grid.position(axis, chain, place + 1) * channels + c, false);
        const double gain = walk.gains[i];
        const double both =
            std::max(a.precision + gain * gain * b.precision, std::numeric_limits<double>::min());
        const double variance = 1 / (1 / walk.variances[i] + a.precision * b.precision / both);
        const double mean =
            variance * (a.precision * b.information - gain * b.precision * a.information) / both;
        squares[i] += mean * mean + variance;
      }
    }
  }
}

}  // namespace pmlt::host
