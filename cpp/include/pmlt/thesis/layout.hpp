// Where the thesis recipe looks: a sparse grid on the probe, and a dense one on the template.
#pragma once

#include "pmlt/gabor/bank.hpp"
#include "pmlt/turbo/topology.hpp"

namespace pmlt::thesis {

// A map is [row][column][channel] over just those cells that some shift of some position reaches.
struct Layout {
  int across = 1;   // positions in a row, and in a column
  int spacing = 1;  // cells between them
  turbo::Shifts shifts;
  int channels = 2;

  constexpr turbo::Grid grid() const { return {across, across}; }
  constexpr int positions() const { return across * across; }
  constexpr int side() const { return (across - 1) * spacing + shifts.side(); }
  constexpr int first_cell() const { return (gabor::kGrid + 1 - side()) / 2; }  // of the bank's
  constexpr size_t map_size() const { return static_cast<size_t>(side() * side() * channels); }

  // Where a position's shifted cell starts in a map.
  constexpr int cell(int position, int state) const {
    const int row = position / across * spacing + state / shifts.side();
    const int column = position % across * spacing + state % shifts.side();
    return (row * side() + column) * channels;
  }
  constexpr int centre(int position) const { return cell(position, shifts.states() / 2); }
};

}  // namespace pmlt::thesis
