// Matches two maps of local features elastically, with the turbo HMM.
#pragma once

#include "pmlt/terminal/code_matcher.hpp"
#include "pmlt/terminal/describer.hpp"
#include "pmlt/turbo/hmm.hpp"

namespace pmlt::terminal {

inline constexpr int kProbeSide = 7;  // every second cell of the probe's map
inline constexpr int kPositions = kProbeSide * kProbeSide;
inline constexpr int kShifts = 9;  // one cell either way

struct MapModel {
  const int16_t* gains = nullptr;      // for each position; a dot product times this is Q21 nats
  const int16_t* offsets = nullptr;    // for each position; this and the rest are Q7 nats
  const int16_t* strangers = nullptr;  // for each position: what a stranger gets there
  const int16_t* shifts = nullptr;
  const int16_t* steps = nullptr;  // [horizontal, vertical][step]

  void read(Reader& reader) {
    gains = reader.array<int16_t>(kPositions, 0, 4095);
    offsets = reader.array<int16_t>(kPositions, -4096, 4096);
    strangers = reader.array<int16_t>(kPositions, -4096, 4096);
    shifts = reader.array<int16_t>(kShifts, -4096, 0);
    steps = reader.array<int16_t>(size_t{2} * kShifts, -4096, 0);
  }
};

class MapMatcher {
  using Hmm = turbo::Hmm<turbo::Fixed>;
  static constexpr turbo::Grid kGrid{kProbeSide, kProbeSide};
  static constexpr turbo::Shifts kTopology{1, 1};
  static constexpr size_t kEmissions = size_t{kPositions} * kShifts;

 public:
  static constexpr size_t kScratchBytes =
      Arena::bytes<int16_t>(kEmissions) + Hmm::scratch_bytes(kGrid, kTopology, true);

  MapMatcher(const MapModel& model, Arena arena)
      : model_(model),
        emissions_(arena.take<int16_t>(kEmissions)),
        hmm_(kGrid, kTopology, {model.steps, true}, arena) {}

  // The log-likelihood ratio against a stranger, in Q7 nats.
  int32_t score(const uint8_t* probe, const uint8_t* reference) {
    emit(probe, reference);
    return hmm_.run(emissions_, 3);
  }

  void explain(const uint8_t* probe, const uint8_t* reference, Correspondence* out) {
    emit(probe, reference);
    hmm_.run(emissions_, 3, true);
    for (int position = 0; position < kPositions; ++position) {
      int best = 0;
      for (int shift = 1; shift < kShifts; ++shift) {
        if (hmm_.posterior(position, shift) > hmm_.posterior(position, best)) best = shift;
      }
      const int x = 18 + position % kProbeSide * 16, y = 18 + position / kProbeSide * 16;
      out[position] = {{x * 256, y * 256},
                       {(x + best % 3 * 8 - 8) * 256, (y + best / 3 * 8 - 8) * 256},
                       emissions_[position * kShifts + best] - model_.shifts[best]};
    }
  }

 private:
  // log(1 + e^x) as a parabola between two lines. The patch is either the reference's or covered,
  // so however badly it fits, it costs a bounded amount.
  static int32_t floored(int32_t evidence) {
    const int32_t bend = std::clamp<int32_t>(evidence + 256, 0, 512);
    return round_shift(bend * bend, 10) + std::clamp<int32_t>(evidence - 256, 0, 16384);
  }

  void emit(const uint8_t* probe, const uint8_t* reference) {
    constexpr int kRow = kMapSide * kLocal;
    for (int position = 0; position < kPositions; ++position) {
      const int corner = 2 * (position / kProbeSide * kRow + position % kProbeSide * kLocal);
      int32_t dots[kShifts];
      for (int row = 0; row < 3; ++row) {
        simd::best::dots(as_signed(probe + corner + kRow + kLocal), kLocal,
                         as_signed(reference + corner + row * kRow), kLocal, 3, dots + 3 * row);
      }
      for (int shift = 0; shift < kShifts; ++shift) {
        const int32_t evidence =
            round_shift(dots[shift] * model_.gains[position], 14) + model_.offsets[position];
        emissions_[position * kShifts + shift] = static_cast<int16_t>(
            floored(evidence) + model_.shifts[shift] - model_.strangers[position]);
      }
    }
  }

  const MapModel& model_;
  int16_t* emissions_;
  Hmm hmm_;
};

}  // namespace pmlt::terminal
