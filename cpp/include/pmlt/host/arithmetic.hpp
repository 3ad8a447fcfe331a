// The float twins of the arithmetics in turbo/.
#pragma once

#include <Eigen/Core>
#include <cmath>
#include <limits>
#include <vector>

#include "pmlt/turbo/hmm.hpp"
#include "pmlt/turbo/ssm.hpp"

namespace pmlt::host {

// Probabilities as they are. The recursions rescale them at every position.
struct Real {
  using Log = double;
  using Total = double;
  using Value = double;
  static constexpr int kLanes = 8;
  using Pack = Eigen::Array<double, kLanes, 1>;

  static constexpr Value kOne = 1;
  static constexpr Value kLeast = 1e-100;  // A product of three is still a normal number.
  static constexpr Log kImpossible = -std::numeric_limits<double>::infinity();
  static constexpr Log kLowestPeak = -1e300;

  static Value from_log(Total log) { return log > -230 ? std::exp(std::min(log, 8.0)) : kLeast; }
  static Total to_log(Value value) { return std::log(value); }

  static Pack load(const Value* source) { return Pack::Map(source); }
  static Pack splat(Value value) { return Pack::Constant(value); }
  static void store(Value* target, const Pack& pack) { Pack::Map(target) = pack; }
  static Pack below(const Pack& peak, const Pack& log) { return (log - peak).max(-230.25).exp(); }
  static Pack times(const Pack& a, const Pack& b) { return a * b; }
  static Pack over(const Pack& a, const Pack& b) { return a / b; }
  static Pack plus(const Pack& a, const Pack& b) { return a + b; }
  static Pack larger(const Pack& a, const Pack& b) { return a.max(b); }
};

// Across an edge, a state is its gain times the state before, plus noise (4.22 and 4.23).
struct RealWalk {
  using Number = double;
  using Belief = turbo::Gaussian<double>;

  const double* variances;  // [edge][channel]
  const double* gains;

  Belief carry(Belief from, int index, bool backward) const {
    const double gain = gains[index], squared = gain * gain;
    const double share = 1 / ((backward ? 1 : squared) + from.precision * variances[index]);
    return {from.precision * share * (backward ? squared : 1), from.information * share * gain};
  }

  static double mean(Belief of) { return of.information / of.precision; }
};

// Memory for an Arena.
class Scratch {
 public:
  explicit Scratch(size_t bytes) : memory_(bytes + Arena::kAlignment) {}
  Arena arena() { return Arena(memory_.data()); }

 private:
  std::vector<uint8_t> memory_;
};

}  // namespace pmlt::host
