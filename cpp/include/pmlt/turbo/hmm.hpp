// The turbo hidden Markov model (thesis chapter 4): forward-backward along the rows, then along
// the columns, each pass taking the last one's posteriors as its prior.
//
// A backward recursion is the forward recursion of the reversed chain. So a pass over n chains is
// one recursion over 2 n lanes, which is what the vector unit gets.
#pragma once

#include "pmlt/core/arena.hpp"
#include "pmlt/turbo/arithmetic.hpp"
#include "pmlt/turbo/topology.hpp"

namespace pmlt::turbo {

// `A` is Fixed or host::Real. Any emissions and weights are safe. An emission, a posterior or a
// weight below A::kLeast counts as that, so a chain with no possible path gets a low score.
template <class A>
class Hmm {
 public:
  using Log = typename A::Log;
  using Total = typename A::Total;
  using Value = typename A::Value;

  // The log weights of the steps, which need not be normalised. A step that is A::kImpossible on
  // every edge of an axis, in both directions, costs no time.
  struct Weights {
    const Log* values;  // [axis][step] if tied, else [edge][step]
    bool tied;
  };

  // The same on every processor. `Topology` is Shifts or Complete.
  template <class Topology>
  static constexpr size_t scratch_bytes(Grid grid, Topology topology, bool tied) {
    const int states = topology.states();
    const auto per_axis = [&](Axis axis) {
      return Arena::bytes<Value>(weight_count(grid, axis, topology.steps(), tied)) +
             Arena::bytes<Arc>(static_cast<size_t>(topology.arcs()));
    };
    return per_axis(kHorizontal) + per_axis(kVertical) +
           Arena::bytes<Value>(static_cast<size_t>(grid.positions() * states)) +
           3 * Arena::bytes<Value>(table_size(grid, states));
  }

  // Takes scratch_bytes() from the arena. Make one for a whole batch.
  template <class Topology>
  Hmm(Grid grid, Topology topology, Weights weights, Arena& arena)
      : grid_(grid), states_(topology.states()), width_(width(grid)) {
    for (const Axis axis : {kHorizontal, kVertical}) lay_out(axis, topology, weights, arena);
    emissions_ = arena.take<Value>(static_cast<size_t>(grid.positions() * states_));
    for (Value** table : {&partial_, &messages_, &posteriors_}) {
      *table = arena.take<Value>(table_size(grid, states_));
      std::fill_n(*table, table_size(grid, states_), A::kOne);
    }
  }

  // Horizontal, vertical and so on. Returns the mean log-likelihood of the last two (4.44).
  Total run(const Log* emissions, int passes, bool keep_posteriors = false) {
    begin(emissions);
    Total last = 0, before = 0;
    for (int i = 0; i < passes; ++i) {
      before = last;
      last = pass(static_cast<Axis>(i % 2), keep_posteriors || i + 1 < passes);
    }
    return passes > 1 ? (last + before) / 2 : last;
  }

  // `emissions` is [row][column][state]. The first pass has a prior of 1 for every state.
  void begin(const Log* emissions) {
    const int states = states_;
    Value* out = emissions_;
    offset_ = 0;
    for (int position = grid_.positions(); position > 0; --position) {
      Log peak = emissions[0];
      for (int s = 0; s < states; ++s) peak = std::max(peak, emissions[s]);
      for (int s = 0; s < states; ++s) out[s] = A::from_log(Total{emissions[s]} - peak);
      offset_ += peak;
      emissions += states;
      out += states;
    }
    std::fill_n(posteriors_, table_size(grid_, states), A::kOne);
  }

  // Returns the log-likelihood along this axis (4.13).
  Total pass(Axis axis, bool keep_posteriors = true) {
    gather(axis);
    axis_ = axis;
    const Total total = sweep((keep_posteriors ? 2 : 1) * grid_.chains(axis));
    if (keep_posteriors) combine();
    return offset_ + total;
  }

  // After a pass that kept them. The next pass reads its prior here, so a caller may change it.
  Value& posterior(int position, int state) const {
    const int row = position / grid_.columns, column = position % grid_.columns;
    return posteriors_[axis_ == kHorizontal ? at(column, state) + row : at(row, state) + column];
  }

  // Calls visit(step, pack) for each arc with its unnormalised posterior (5.18) on the edge after
  // `place`, for the A::kLanes chains from `chain` on of the last pass.
  template <class Visitor>
  void for_each_transition(int chain, int place, Visitor visit) const {
    const Links& links = links_[axis_];
    const Value* before = partial_ + at(place, 0) + chain;
    const Value* after =
        partial_ + at(grid_.length(axis_) - 2 - place, 0) + grid_.chains(axis_) + chain;
    const Value* weights = links.weights + place * links.stride + chain;
    for (const Arc& arc : links.arcs) {
      const Pack ends = A::times(A::load(before + arc.source), A::load(after + arc.target));
      visit(arc.step / width_, A::times(ends, A::load(weights + arc.step)));
    }
  }

 private:
  using Pack = typename A::Pack;
  static constexpr int kWidest = 16;  // lanes of the widest Pack

  // Each is an index times the width.
  struct Arc {
    int32_t source, target, step;
  };

  struct Links {
    const Value* weights;  // [place][step][lane]
    int stride;            // from one place to the next
    Span<const Arc> arcs;
  };

  static constexpr int width(Grid grid) {
    return (2 * std::max(grid.rows, grid.columns) + kWidest - 1) / kWidest * kWidest;
  }

  // [place][state][lane], and a spare row that a pack may run into.
  static constexpr size_t table_size(Grid grid, int states) {
    return static_cast<size_t>((std::max(grid.rows, grid.columns) * states + 1) * width(grid));
  }

  static constexpr size_t weight_count(Grid grid, Axis axis, int steps, bool tied) {
    return static_cast<size_t>((tied ? 1 : grid.length(axis) - 1) * steps * width(grid));
  }

  int at(int place, int state) const { return (place * states_ + state) * width_; }

  template <class Topology>
  void lay_out(Axis axis, Topology topology, Weights weights, Arena& arena) {
    const int steps = topology.steps(), chains = grid_.chains(axis);
    const int places = weights.tied ? 1 : grid_.length(axis) - 1;
    const size_t size = weight_count(grid_, axis, steps, weights.tied);
    auto* table = arena.take<Value>(size);
    auto* arcs = arena.take<Arc>(static_cast<size_t>(topology.arcs()));
    std::fill_n(table, size, A::kLeast);
    for (int place = 0; place < places; ++place) {
      for (int chain = 0; chain < chains; ++chain) {
        const Log* logs =
            weights.values + (weights.tied ? axis : grid_.edge(axis, chain, place)) * steps;
        Value* forward = table + place * steps * width_ + chain;
        Value* backward = table + (places - 1 - place) * steps * width_ + chains + chain;
        for (int step = 0; step < steps; ++step) {
          forward[step * width_] = backward[topology.reverse(step) * width_] =
              A::from_log(logs[step]);
        }
      }
    }
    size_t count = 0;
    for (int step = 0; step < steps; ++step) {
      bool used = false;
      for (int place = 0; place < places && !used; ++place) {
        const Value* lanes = table + (place * steps + step) * width_;
        for (int lane = 0; lane < 2 * chains && !used; ++lane) used = lanes[lane] > A::kLeast;
      }
      if (!used) continue;
      topology.for_each_arc(step, [&](int source, int target) {
        arcs[count++] = {source * width_, target * width_, step * width_};
      });
    }
    links_[axis] = {table, weights.tied ? 0 : steps * width_, {arcs, count}};
  }

  // Emission times prior (4.14), once in each direction.
  void gather(Axis axis) {
    const int chains = grid_.chains(axis), length = grid_.length(axis);
    const int states = states_, width = width_;
    for (int chain = 0; chain < chains; ++chain) {
      for (int place = 0; place < length; ++place) {
        const Value* emission = emissions_ + grid_.position(axis, chain, place) * states;
        const Value* prior =
            posteriors_ + (axis == axis_ ? at(place, 0) + chain : at(chain, 0) + place);
        Value* forward = partial_ + at(place, 0) + chain;
        Value* backward = partial_ + at(length - 1 - place, 0) + chains + chain;
        for (int s = 0, i = 0; s < states; ++s, i += width) {
          forward[i] = backward[i] = A::times(emission[s], prior[i]);
        }
      }
    }
  }

  // 4.15 to 4.19. Leaves in messages_ what each place hears from those before it, and in partial_
  // that times its own evidence, scaled to a peak of 1.
  Total sweep(int lanes) {
    const Links links = links_[axis_];
    const int chains = grid_.chains(axis_), length = grid_.length(axis_);
    const int width = width_, size = states_ * width;
    Total total = 0;
    const auto count = [&](int lane, Pack factors) {
      Value values[A::kLanes];
      A::store(values, factors);
      for (int i = 0; i < std::min(A::kLanes, chains - lane); ++i) total += A::to_log(values[i]);
    };
    for (int place = 0; place < length; ++place) {
      Value* message = messages_ + place * size;
      Value* partial = partial_ + place * size;
      std::fill_n(message, size, place == 0 ? A::kOne : A::kLeast);
      if (place > 0) {
        spread(links.arcs, partial - size, links.weights + (place - 1) * links.stride, message,
               lanes);
      }
      for (int lane = 0; lane < lanes; lane += A::kLanes) {
        const Pack peak = normalise(partial + lane, message + lane, partial + lane,
                                    [](Pack a, Pack b) { return A::larger(a, b); });
        count(lane, peak);
        if (place + 1 < length || lane >= chains) continue;
        Pack sum = A::load(partial + lane);
        for (int i = width; i < size; i += width) sum = A::plus(sum, A::load(partial + lane + i));
        count(lane, sum);
      }
    }
    return total;
  }

  // Nearly all of the time goes here.
  static void spread(Span<const Arc> arcs, const Value* from, const Value* weights, Value* to,
                     int lanes) {
    const auto add = [](const Value* source, const Value* weight, Value* target) {
      A::store(target, A::plus(A::load(target), A::times(A::load(source), A::load(weight))));
    };
    if constexpr (A::kLanes == 1) {
      for (const Arc& arc : arcs) {
        const Value *source = from + arc.source, *weight = weights + arc.step;
        for (Value *target = to + arc.target, *end = target + lanes; target != end; ++target) {
          add(source++, weight++, target);
        }
      }
    } else {
      for (int lane = 0; lane < lanes; lane += A::kLanes) {
        for (const Arc& arc : arcs) {
          add(from + lane + arc.source, weights + lane + arc.step, to + lane + arc.target);
        }
      }
    }
  }

  // 4.20.
  void combine() {
    const int chains = grid_.chains(axis_), length = grid_.length(axis_);
    for (int place = 0; place < length; ++place) {
      for (int lane = 0; lane < chains; lane += A::kLanes) {
        normalise(partial_ + at(place, 0) + lane,
                  messages_ + at(length - 1 - place, 0) + chains + lane,
                  posteriors_ + at(place, 0) + lane, [](Pack a, Pack b) { return A::plus(a, b); });
      }
    }
  }

  // Writes each state's product, divided by what `reduce` makes of them all. Returns the divisor.
  template <class Reduce>
  Pack normalise(const Value* first, const Value* second, Value* out, Reduce reduce) const {
    const int width = width_, size = states_ * width;
    const auto product = [=](int i) { return A::times(A::load(first + i), A::load(second + i)); };
    Pack divisor = product(0);
    for (int i = width; i < size; i += width) divisor = reduce(divisor, product(i));
    for (int i = 0; i < size; i += width) {
      A::store(out + i, A::larger(A::over(product(i), divisor), A::splat(A::kLeast)));
    }
    return divisor;
  }

  Grid grid_;
  int states_;
  int width_;
  Axis axis_ = kHorizontal;  // of the last pass
  Links links_[2] = {};
  Total offset_ = 0;
  Value* emissions_ = nullptr;  // [position][state], scaled to a peak of 1
  Value* partial_ = nullptr;
  Value* messages_ = nullptr;
  Value* posteriors_ = nullptr;
};

}  // namespace pmlt::turbo
