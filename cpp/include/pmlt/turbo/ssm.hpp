// The turbo state-space model (thesis 4.4.3): a Kalman smoother along the rows, then along the
// columns, for several independent channels.
#pragma once

#include "pmlt/core/arena.hpp"
#include "pmlt/core/fixed.hpp"
#include "pmlt/turbo/topology.hpp"

namespace pmlt::turbo {

// In information form a product of Gaussians is a sum, and an infinite variance is a zero.
template <class Number>
struct Gaussian {
  Number precision;
  Number information;  // the mean times the precision

  friend Gaussian operator+(Gaussian a, Gaussian b) {
    return {a.precision + b.precision, a.information + b.information};
  }
};

// A random walk in integers. Precisions are in Q12, in units of one over the step's variance.
// Nothing overflows within these three limits.
struct FixedWalk {
  using Number = int32_t;
  static constexpr int32_t kHighestPrecision = 4 << 12;  // of one observation
  static constexpr int32_t kLargestMean = 511;
  static constexpr int kMostPasses = 16;

  // Divides both by 1 + precision. Newton's method, since no vector unit divides integers.
  static Gaussian<int32_t> carry(Gaussian<int32_t> from, int /*index*/, bool /*backward*/) {
    const int32_t divisor = from.precision + (1 << 12);
    const int32_t shift = (divisor >= 2 << 12) + (divisor >= 4 << 12) + (divisor >= 8 << 12) +
                          (divisor >= 16 << 12) + (divisor >= 32 << 12) + (divisor >= 64 << 12);
    const int32_t mantissa = divisor >> shift;
    int32_t inverse = 23130 - (mantissa * 15 >> 3);  // Q14, to one part in 16
    inverse = inverse * ((2 << 14) - (mantissa * inverse >> 12)) >> 14;
    inverse = inverse * ((2 << 14) - (mantissa * inverse >> 12)) >> 14;
    const auto divide = [=](int32_t value) {
      const int32_t twice = (value >> 13) * inverse + ((value & 8191) * inverse >> 13);
      return ((twice >> shift) + 1) >> 1;
    };
    return {divide(from.precision), divide(from.information)};
  }

  static int32_t mean(Gaussian<int32_t> of) {
    return round_divide(of.information, std::max<int32_t>(of.precision, 1));
  }
};

// `Walk` is FixedWalk or host::RealWalk. Its carry() takes a belief across an edge, and gets the
// edge's number times the channels, plus the channel.
template <class Walk>
class Ssm {
 public:
  using Number = typename Walk::Number;
  using Belief = Gaussian<Number>;

  // One Gaussian for each [position][channel].
  struct Field {
    Number* precisions;
    Number* informations;

    Belief operator[](int i) const { return {precisions[i], informations[i]}; }
    void set(int i, Belief belief) const {
      precisions[i] = belief.precision;
      informations[i] = belief.information;
    }
    Field from(int i) const { return {precisions + i, informations + i}; }
  };

  static constexpr size_t scratch_bytes(Grid grid, int channels) {
    return 8 * Arena::bytes<Number>(static_cast<size_t>(grid.positions() * channels));
  }

  Ssm(Grid grid, int channels, Walk walk, Arena& arena)
      : grid_(grid), channels_(channels), size_(grid.positions() * channels), walk_(walk) {
    for (Field* field : {&evidence_, &posteriors_, &messages_[0], &messages_[1]}) {
      field->precisions = arena.take<Number>(static_cast<size_t>(size_));
      field->informations = arena.take<Number>(static_cast<size_t>(size_));
    }
  }

  // What each observation says about its own state. The caller fills it.
  Field evidence() const { return evidence_; }

  // Of the last pass. The next pass reads its prior here, so a caller may change it.
  Field posteriors() const { return posteriors_; }

  // What each position heard in the last pass from those before it, or from those after it.
  Field messages(bool backward) const { return messages_[backward]; }

  // The first pass has no prior.
  void begin() { clear(posteriors_, size_); }

  void pass(Axis axis) {
    const int length = grid_.length(axis);
    add(evidence_, posteriors_);
    for (const bool backward : {false, true}) {
      const Field heard = messages_[backward];
      for (int i = 0; i < length; ++i) {
        const int place = backward ? length - 1 - i : i, last = backward ? place + 1 : place - 1;
        for (int chain = 0; chain < grid_.chains(axis); ++chain) {
          const Field to = heard.from(grid_.position(axis, chain, place) * channels_);
          if (i == 0) {
            clear(to, channels_);
            continue;
          }
          const int at = grid_.position(axis, chain, last) * channels_;
          carry(posteriors_.from(at), heard.from(at), to.precisions, to.informations,
                grid_.edge(axis, chain, std::min(place, last)) * channels_, backward);
        }
      }
    }
    for (const Field& heard : messages_) add(heard, posteriors_);
  }

  // The mean on which the last two passes agree (4.48).
  Number fused_mean(int i) const {
    const Belief last = posteriors_[i], added = evidence_[i] + messages_[0][i] + messages_[1][i];
    return Walk::mean({2 * last.precision - added.precision,  // The rest is the pass before.
                       2 * last.information - added.information});
  }

 private:
  static void clear(Field field, int count) {
    std::fill_n(field.precisions, count, Number{0});
    std::fill_n(field.informations, count, Number{0});
  }

  void add(Field source, Field target) const {
    const int size = size_;
    for (int i = 0; i < size; ++i) target.precisions[i] += source.precisions[i];
    for (int i = 0; i < size; ++i) target.informations[i] += source.informations[i];
  }

  void carry(Field own, Field heard, Number* __restrict precisions, Number* __restrict informations,
             int first, bool backward) const {
    const int channels = channels_;
    for (int c = 0; c < channels; ++c) {
      const Belief carried = walk_.carry(own[c] + heard[c], first + c, backward);
      precisions[c] = carried.precision;
      informations[c] = carried.information;
    }
  }

  Grid grid_;
  int channels_;
  int size_;
  Walk walk_;
  Field evidence_{};
  Field posteriors_{};
  Field messages_[2] = {};
};

}  // namespace pmlt::turbo
