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
  static_assert(std::is_same_v<Log, Value>);  // begin() converts in place.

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
           4 * Arena::bytes<Value>(table_size(grid, states)) +
           Arena::bytes<Value>(table_size(grid, 1));
  }

  // Takes scratch_bytes() from the arena. Make one for a whole batch.
  template <class Topology>
  Hmm(Grid grid, Topology topology, Weights weights, Arena& arena)
      : grid_(grid), states_(topology.states()), width_(width(grid)) {
    for (const Axis axis : {kHorizontal, kVertical}) lay_out(axis, topology, weights, arena);
    divisors_ = arena.take<Value>(table_size(grid, 1));
    for (Value** table : {&emissions_, &partial_, &messages_, &posteriors_}) {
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
    const int states = states_, width = width_, size = states * width;
    for (int row = 0; row < grid_.rows; ++row) {
      for (int column = 0; column < grid_.columns; ++column) {
        Value* out = emissions_ + column * size + row;
        for (int i = 0; i < size; i += width) out[i] = *emissions++;
      }
    }
    offset_ = 0;
    for (int column = 0; column < grid_.columns; ++column) {
      Value* logs = emissions_ + column * size;
      for (int lane = 0; lane < grid_.rows; lane += A::kLanes) {
        Pack peak = A::splat(A::kLowestPeak);
        for (int i = lane; i < size; i += width) peak = A::larger(peak, A::load(logs + i));
        for (int i = lane; i < size; i += width)
          A::store(logs + i, A::below(peak, A::load(logs + i)));
        A::store(divisors_ + lane, peak);
      }
      for (int row = 0; row < grid_.rows; ++row) offset_ += divisors_[row];
    }
    axis_ = kHorizontal;
    std::fill_n(posteriors_, table_size(grid_, states), A::kOne);
  }

  // Returns the log-likelihood along this axis (4.13).
  Total pass(Axis axis, bool keep_posteriors = true) {
    gather(axis);
    axis_ = axis;
    // The likelihood needs the two directions only until they meet in the middle. It is the
    // posterior's total there, times the divisors that each of them met on its way.
    const int length = grid_.length(axis), middle = (length - 1) / 2;
    sweep(keep_posteriors ? length : length / 2 + 1);
    Total total = offset_;
    for (int place = 0; place <= middle; ++place) total += log_divisors(place, 0);
    for (int place = 0; place < length / 2; ++place) total += log_divisors(place, backward(axis));
    keep_posteriors ? combine() : add_up(middle, middle + 1);
    return total + log_divisors(middle, 0);
  }

  // After a pass that kept them. The next pass reads its prior here, so a caller may change it.
  Value& posterior(int position, int state) const {
    const int row = position / grid_.columns, column = position % grid_.columns;
    return posteriors_[axis_ == kHorizontal ? at(column, state) + row : at(row, state) + column];
  }

  // The state with the highest posterior in the last pass.
  int best_state(int position) const {
    const Value* first = &posterior(position, 0);
    int best = 0;
    for (int s = 1; s < states_; ++s) best = first[s * width_] > first[best * width_] ? s : best;
    return best;
  }

  // Calls visit(step, pack) for each arc with its unnormalised posterior (5.18) on the edge after
  // `place`, for the A::kLanes chains from `chain` on of the last pass.
  template <class Visitor>
  void for_each_transition(int chain, int place, Visitor visit) const {
    const Links& links = links_[axis_];
    const Value* before = partial_ + at(place, 0) + chain;
    const Value* after =
        partial_ + at(grid_.length(axis_) - 2 - place, 0) + backward(axis_) + chain;
    const Value* weights = links.weights + place * links.stride + chain;
    for (const Arc& arc : links.arcs) {
      const Pack ends = product(before + arc.source, after + arc.target);
      visit(arc.step / width_, A::times(ends, A::load(weights + arc.step)));
    }
  }

 private:
  using Pack = typename A::Pack;
  static constexpr int kWidest = 16;  // lanes of the widest Pack
  static constexpr int kTile = A::kLanes == 1 ? 1 : 8;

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

  // [place][state][lane] in whole tiles, and a spare row that a pack may run into.
  static constexpr size_t table_size(Grid grid, int states) {
    return static_cast<size_t>((width(grid) / 2 * states + 1) * width(grid));
  }

  static constexpr size_t weight_count(Grid grid, Axis axis, int steps, bool tied) {
    return static_cast<size_t>((tied ? 1 : grid.length(axis) - 1) * steps * width(grid));
  }

  int at(int place, int state) const { return (place * states_ + state) * width_; }

  // The lane of the first reversed chain.
  int backward(Axis axis) const { return (grid_.chains(axis) + kTile - 1) / kTile * kTile; }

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
        Value* ahead = table + place * steps * width_ + chain;
        Value* back = table + (places - 1 - place) * steps * width_ + backward(axis) + chain;
        for (int step = 0; step < steps; ++step) {
          ahead[step * width_] = back[topology.reverse(step) * width_] = A::from_log(logs[step]);
        }
      }
    }
    size_t count = 0;
    for (int step = 0; step < steps; ++step) {
      bool used = false;
      for (int place = 0; place < places && !used; ++place) {
        const Value* lanes = table + (place * steps + step) * width_;
        for (int lane = 0; lane < width_ && !used; ++lane) used = lanes[lane] > A::kLeast;
      }
      if (!used) continue;
      topology.for_each_arc(step, [&](int source, int target) {
        arcs[count++] = {source * width_, target * width_, step * width_};
      });
    }
    links_[axis] = {table, weights.tied ? 0 : steps * width_, {arcs, count}};
  }

  // Exchanges the places and the chains of a table that is laid out along `axis`.
  void turn(Axis axis, const Value* from, Value* to) const {
    const int width = width_, size = states_ * width;
    for (int place = 0; place < grid_.length(axis); place += kTile) {
      for (int chain = 0; chain < grid_.chains(axis); chain += kTile) {
        const Value* source = from + place * size + chain;
        Value* target = to + chain * size + place;
        for (int i = 0; i < size; i += width) transpose<kTile>(source + i, target + i, size);
      }
    }
  }

  // Leaves emission times prior (4.14) in partial_, once in each direction.
  void gather(Axis axis) {
    const int width = width_, size = states_ * width;
    if (axis_ == kVertical) turn(kVertical, posteriors_, messages_);
    const Value* prior = axis_ == kVertical ? messages_ : posteriors_;
    const Value* emissions = emissions_;
    Value* evidence = axis == kVertical ? messages_ : partial_;
    for (int lane = 0; lane < grid_.rows; lane += A::kLanes) {
      for (int i = lane, end = grid_.columns * size; i < end; i += width) {
        A::store(evidence + i, product(emissions + i, prior + i));
      }
    }
    if (axis == kVertical) turn(kHorizontal, evidence, partial_);
    const int length = grid_.length(axis);
    for (int place = 0; place < length; ++place) {
      for (int lane = 0; lane < grid_.chains(axis); lane += kTile) {
        const Value* from = partial_ + place * size + lane;
        Value* to = partial_ + (length - 1 - place) * size + backward(axis) + lane;
        for (int i = 0; i < size; i += width) std::memcpy(to + i, from + i, kTile * sizeof(Value));
      }
    }
  }

  // 4.15 to 4.19. Leaves in messages_ what each place hears from those before it, and in partial_
  // that times its own evidence, over the largest such product.
  void sweep(int places) {
    const Links links = links_[axis_];
    const int lanes = backward(axis_) + grid_.chains(axis_);
    const int width = width_, size = states_ * width;
    for (int place = 0; place < places; ++place) {
      Value* message = messages_ + place * size;
      Value* partial = partial_ + place * size;
      std::fill_n(message, size, place == 0 ? A::kOne : A::kLeast);
      if (place > 0) {
        spread(links.arcs, partial - size, links.weights + (place - 1) * links.stride, message,
               lanes);
      }
      for (int lane = 0; lane < lanes; lane += A::kLanes) {
        Pack peak = product(partial + lane, message + lane);
        for (int i = lane + width; i < size; i += width) {
          peak = A::larger(peak, product(partial + i, message + i));
        }
        A::store(divisors_ + place * width + lane, peak);
        divide(partial + lane, message + lane, peak, partial + lane);
      }
    }
  }

  // Nearly all of the time goes here.
  static void spread(Span<const Arc> arcs, const Value* from, const Value* weights, Value* to,
                     int lanes) {
    const auto add = [](const Value* source, const Value* weight, Value* target) {
      A::store(target, A::plus(A::load(target), product(source, weight)));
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
        for (const Arc& arc : arcs) add(from + arc.source, weights + arc.step, to + arc.target);
        from += A::kLanes, weights += A::kLanes, to += A::kLanes;
      }
    }
  }

  Total log_divisors(int place, int first_lane) const {
    const Value* divisors = divisors_ + place * width_ + first_lane;
    Total sum = 0;
    for (int chain = 0; chain < grid_.chains(axis_); ++chain) sum += A::to_log(divisors[chain]);
    return sum;
  }

  // 4.20.
  void combine() {
    add_up(0, grid_.length(axis_));
    for (int place = 0; place < grid_.length(axis_); ++place) {
      for (int lane = 0; lane < grid_.chains(axis_); lane += A::kLanes) {
        divide(partial_ + at(place, 0) + lane, from_behind(place) + lane,
               A::load(divisors_ + place * width_ + lane), posteriors_ + at(place, 0) + lane);
      }
    }
  }

  const Value* from_behind(int place) const {
    return messages_ + at(grid_.length(axis_) - 1 - place, 0) + backward(axis_);
  }

  // Leaves these places' unnormalised posteriors' totals in divisors_. The places take turns, so
  // that no addition waits for the one before.
  void add_up(int first, int end) {
    const int width = width_, size = states_ * width, chains = grid_.chains(axis_);
    const Value *ahead = partial_, *behind = from_behind(0);
    Value* sums = divisors_;
    for (int lane = 0; lane < chains; lane += A::kLanes) {
      for (int i = lane; i < size; i += width) {
        for (int place = first; place < end; ++place) {
          const Pack term = product(ahead + place * size + i, behind - place * size + i);
          Value* sum = sums + place * width + lane;
          A::store(sum, i == lane ? term : A::plus(A::load(sum), term));
        }
      }
    }
  }

  static Pack product(const Value* a, const Value* b) { return A::times(A::load(a), A::load(b)); }

  // Writes each state's product over the divisor.
  void divide(const Value* first, const Value* second, const Pack& divisor, Value* out) const {
    const int width = width_, size = states_ * width;
    for (int i = 0; i < size; i += width) {
      const Pack share = A::over(product(first + i, second + i), divisor);
      A::store(out + i, A::larger(share, A::splat(A::kLeast)));
    }
  }

  Grid grid_;
  int states_;
  int width_;
  Axis axis_ = kHorizontal;  // of the last pass
  Links links_[2] = {};
  Total offset_ = 0;
  Value* divisors_ = nullptr;   // [place][lane]
  Value* emissions_ = nullptr;  // laid out horizontally, and scaled to a peak of 1
  Value* partial_ = nullptr;
  Value* messages_ = nullptr;
  Value* posteriors_ = nullptr;
};

}  // namespace pmlt::turbo
