// From Gabor magnitudes to a map of 8-bit features (docs/format/thesis.md).
#pragma once

#include "pmlt/gabor/bank.hpp"
#include "pmlt/thesis/layout.hpp"

namespace pmlt::thesis {

class Features {
 public:
  void open(Reader& reader, int channels) {
    energy_floor_ = static_cast<uint32_t>(reader.number(0, 1 << 20));
    gains_ = reader.array<uint16_t>(static_cast<size_t>(channels));
  }

  void make(const Layout& layout, const int16_t* magnitudes, uint8_t* map) const {
    const int side = layout.side(), channels = layout.channels;
    const int first = layout.first_cell();
    for (int at = 0; at < side * side; ++at, map += channels) {
      const int16_t* cell = magnitudes + (first + at / side) * gabor::kGrid + first + at % side;
      uint32_t values[kMostChannels];
      uint32_t energy = energy_floor_;
      for (int c = 0; c < channels; ++c) {
        energy += values[c] = static_cast<uint32_t>(cell[c * gabor::kCells]);
      }
      if (energy_floor_ == 0) {
        for (int c = 0; c < channels; ++c) values[c] = round_shift(values[c] * gains_[c], 10);
      } else {
        for (int c = 0; c < channels; ++c) values[c] = (values[c] << 16) / energy * gains_[c] >> 8;
        for (int c = 0; c < channels; ++c) values[c] = (square_root(values[c]) + 1) / 2;
      }
      for (int c = 0; c < channels; ++c) {
        map[c] = static_cast<uint8_t>(std::min<uint32_t>(values[c], 255));
      }
    }
  }

  static constexpr int kMostChannels = 64;

 private:
  uint32_t energy_floor_ = 0;        // Q13. 0 keeps the magnitudes as they are.
  const uint16_t* gains_ = nullptr;  // Q10
};

}  // namespace pmlt::thesis
