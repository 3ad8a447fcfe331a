// The learned layers: from a crop to a short code and a map of local features.
#pragma once

#include "pmlt/layers/network.hpp"
#include "pmlt/terminal/features.hpp"

namespace pmlt::terminal {

inline constexpr int kMapSide = 15;  // cells 8 pixels apart, the first centred on pixel 10
inline constexpr int kLocal = 32;
inline constexpr size_t kMapBytes = size_t{kMapSide} * kMapSide * kLocal;

// What a length of 1 is, in int8 steps.
inline constexpr uint32_t kCodeUnit = 320;
inline constexpr uint32_t kLocalUnit = 192;

class Describer {
 public:
  Status open(Bytes section, const gabor::Bank& bank) {
    Reader reader(section);
    code_floor_ = static_cast<uint32_t>(reader.number(1, 1 << 20));
    local_floor_ = static_cast<uint32_t>(reader.number(1, 1 << 20));
    network_.open(reader);
    const auto is = [](const layers::Tensor& tensor, int side, int channels) {
      return tensor.height == side && tensor.width == side && tensor.channels == channels;
    };
    reader.require(bank.filters() == kFilters && network_.outputs() == 2 &&
                   network_.input().offset == 0 && is(network_.input(), gabor::kGrid, kChannels) &&
                   is(network_.output(0), 1, kCodeBytes) &&
                   is(network_.output(1), kMapSide + 1, kLocal));
    return reader.finish();
  }

  size_t scratch_bytes() const {
    return std::max(kFrontBytes + Arena::bytes<int16_t>(kMagnitudes), network_.memory_bytes());
  }

  Status describe(const gabor::Bank& bank, const uint8_t* crop, uint8_t* code, uint8_t* map,
                  Arena arena) const {
    // The front of the arena serves the transform, then the features, then the network.
    Arena front = arena;
    arena.take(kFrontBytes);
    auto* magnitudes = arena.take<int16_t>(kMagnitudes);
    PMLT_TRY(bank.apply(crop, magnitudes, front));
    uint8_t* memory = front.take(kFeatureBytes);
    make_features(crop, bank.levels(), magnitudes, memory, front);
    network_.run(memory);

    shorten<kCodeBytes>(memory + network_.output(0).offset, code_floor_, kCodeUnit, code);
    const uint8_t* cells = memory + network_.output(1).offset;
    for (int y = 1; y <= kMapSide; ++y) {
      for (int x = 1; x <= kMapSide; ++x, map += kLocal) {
        shorten<kLocal>(cells + (y * (kMapSide + 1) + x) * kLocal, local_floor_, kLocalUnit, map);
      }
    }
    return Status::Ok;
  }

 private:
  static constexpr size_t kMagnitudes = size_t{kFilters} * gabor::kCells;
  static constexpr size_t kFrontBytes =
      std::max(gabor::Bank::kScratchBytes, kFeatureBytes + kFeatureScratchBytes);

  // x / sqrt(|x|^2 + floor) as int8. A weak response stays short, so it cannot match strongly.
  template <size_t Length>
  static void shorten(const uint8_t* activations, uint32_t floor, uint32_t unit, uint8_t* out) {
    uint32_t energy = floor;
    for (size_t i = 0; i < Length; ++i)
      energy += static_cast<uint32_t>((activations[i] - 64) * (activations[i] - 64));
    const auto gain = static_cast<int32_t>((unit << 17) / square_root(energy << 10));  // Q12
    for (size_t i = 0; i < Length; ++i) {
      out[i] = static_cast<uint8_t>(
          std::clamp<int32_t>(round_shift((activations[i] - 64) * gain, 12), -127, 127));
    }
  }

  layers::Network network_;
  uint32_t code_floor_ = 1;
  uint32_t local_floor_ = 1;
};

}  // namespace pmlt::terminal
