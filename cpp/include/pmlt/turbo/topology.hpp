// The shape of a turbo model: its grid, its states and the steps between them.
#pragma once

#include <algorithm>
#include <cstddef>

namespace pmlt::turbo {

enum Axis { kHorizontal, kVertical };

// A pass along an axis treats each row, or each column, as one chain.
struct Grid {
  int rows = 1;
  int columns = 1;

  constexpr int positions() const { return rows * columns; }
  constexpr int chains(Axis axis) const { return axis == kHorizontal ? rows : columns; }
  constexpr int length(Axis axis) const { return axis == kHorizontal ? columns : rows; }
  constexpr int position(Axis axis, int chain, int place) const {
    return axis == kHorizontal ? chain * columns + place : place * columns + chain;
  }

  // Edges are numbered by their left or upper end, row by row, the horizontal ones first.
  constexpr int edges() const { return 2 * positions() - rows - columns; }
  constexpr int edge(Axis axis, int chain, int place) const {
    return axis == kHorizontal ? chain * (columns - 1) + place
                               : rows * (columns - 1) + place * columns + chain;
  }
};

// States are the shifts (dy, dx) within `radius`, and a transition's weight depends only on its
// step: the second shift less the first, within `reach`. Both are numbered row by row.
struct Shifts {
  int radius = 0;
  int reach = 0;

  constexpr int side() const { return 2 * radius + 1; }
  constexpr int states() const { return side() * side(); }
  constexpr int steps() const { return (2 * reach + 1) * (2 * reach + 1); }
  constexpr int arcs() const { return states() * std::min(states(), steps()); }
  constexpr int reverse(int step) const { return steps() - 1 - step; }

  template <class Visitor>
  void for_each_arc(int step, Visitor visit) const {
    const int dy = step / (2 * reach + 1) - reach, dx = step % (2 * reach + 1) - reach;
    for (int y = std::max(-dy, 0); y < side() - std::max(dy, 0); ++y) {
      for (int x = std::max(-dx, 0); x < side() - std::max(dx, 0); ++x) {
        visit(y * side() + x, (y + dy) * side() + x + dx);
      }
    }
  }
};

// Any state can follow any other. The steps are a matrix: [from][to].
struct Complete {
  int count = 1;

  constexpr int states() const { return count; }
  constexpr int steps() const { return count * count; }
  constexpr int arcs() const { return steps(); }
  constexpr int reverse(int step) const { return step % count * count + step / count; }

  template <class Visitor>
  void for_each_arc(int step, Visitor visit) const {
    visit(step / count, step % count);
  }
};

}  // namespace pmlt::turbo
