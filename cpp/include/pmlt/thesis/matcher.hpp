// The likelihood of one face given another (thesis 5.4), with the light taken out (6.4).
#pragma once

#include "pmlt/thesis/layout.hpp"
#include "pmlt/turbo/hmm.hpp"
#include "pmlt/turbo/ssm.hpp"

namespace pmlt::thesis {

// How a template turns into a probe. `E` is Emitter or host::Emitter.
template <class E>
struct Mapping {
  typename E::Parameters mixtures;
  typename turbo::Hmm<typename E::Arithmetic>::Weights steps = {};
  int passes = 3;
  int light_rounds = 0;  // of Table 6.1
  int light_passes = 10;
};

template <class E>
class Matcher {
 public:
  using Feature = typename E::Feature;
  using Hmm = turbo::Hmm<typename E::Arithmetic>;
  using Ssm = turbo::Ssm<typename E::Walk>;
  using Log = typename Hmm::Log;

  static size_t scratch_bytes(const Layout& layout, const Mapping<E>& mapping) {
    return E::scratch_bytes(layout) +
           Hmm::scratch_bytes(layout.grid(), layout.shifts, mapping.steps.tied) +
           Ssm::scratch_bytes(layout.grid(), mapping.light_rounds > 0 ? layout.channels : 0) +
           Arena::bytes<Feature>(static_cast<size_t>(layout.positions() * layout.channels)) +
           Arena::bytes<Log>(static_cast<size_t>(layout.positions() * layout.shifts.states()));
  }

  // Make one for a whole batch. The mapping outlives it.
  Matcher(const Layout& layout, const Mapping<E>& mapping, Arena arena)
      : layout_(layout),
        mapping_(mapping),
        emitter_(layout, mapping.mixtures, arena),
        hmm_(layout.grid(), layout.shifts, mapping.steps, arena),
        ssm_(layout.grid(), mapping.light_rounds > 0 ? layout.channels : 0, emitter_.walk(), arena),
        observations_(
            arena.take<Feature>(static_cast<size_t>(layout.positions() * layout.channels))),
        emissions_(
            arena.take<Log>(static_cast<size_t>(layout.positions() * layout.shifts.states()))) {}

  // All are maps. The next call's reference, if it is known, comes into the cache meanwhile.
  auto log_likelihood(const Feature* probe, const Feature* reference,
                      const Feature* next = nullptr) {
    return emitter_.constant() + hmm_.run(emissions(probe, reference, next), mapping_.passes);
  }

  // [position][state], after the light is taken out of observations().
  const Log* emissions(const Feature* probe, const Feature* reference,
                       const Feature* next = nullptr) {
    const int channels = layout_.channels, states = layout_.shifts.states();
    for (int position = 0; position < layout_.positions(); ++position) {
      std::copy_n(probe + layout_.centre(position), channels, observations_ + position * channels);
    }
    for (int round = 0;; ++round) {
      for (int position = 0; position < layout_.positions(); ++position) {
        if (next != nullptr && round == 0) prefetch(next, position);
        emitter_.emit(position, observations_ + position * channels, reference,
                      emissions_ + position * states);
      }
      if (round == mapping_.light_rounds) return emissions_;
      compensate(probe, reference);
    }
  }

  // For training, which runs the passes itself.
  const Feature* observations() const { return observations_; }
  const E& emitter() const { return emitter_; }
  Hmm& hmm() { return hmm_; }
  Ssm& ssm() { return ssm_; }

 private:
  // A part at a time, so that it never waits for memory. As a call, GCC would drop it.
  [[gnu::always_inline]] void prefetch(const Feature* map, int position) const {
    const int size = static_cast<int>(layout_.map_size()), part = size / layout_.positions() + 1;
    const int end = std::min(size, (position + 1) * part);
    for (int i = position * part; i < end; i += 64) __builtin_prefetch(map + i);
  }

  // Steps 2 to 4 of Table 6.1.
  void compensate(const Feature* probe, const Feature* reference) {
    using Number = typename Ssm::Number;
    const int channels = layout_.channels;
    hmm_.run(emissions_, 2, true);
    for (int position = 0; position < layout_.positions(); ++position) {
      emitter_.weigh_light(position, observations_ + position * channels,
                           probe + layout_.centre(position),
                           reference + layout_.cell(position, hmm_.best_state(position)),
                           ssm_.evidence().from(position * channels));
    }
    ssm_.begin();
    for (int i = 0; i < mapping_.light_passes; ++i) ssm_.pass(static_cast<turbo::Axis>(i % 2));
    for (int position = 0, i = 0; position < layout_.positions(); ++position) {
      const Feature* seen = probe + layout_.centre(position);
      for (int c = 0; c < channels; ++c, ++i) {
        observations_[i] =
            static_cast<Feature>(std::clamp<Number>(seen[c] - ssm_.fused_mean(i), 0, 255));
      }
    }
  }

  Layout layout_;
  const Mapping<E>& mapping_;
  E emitter_;
  Hmm hmm_;
  Ssm ssm_;
  Feature* observations_;  // [position][channel]
  Log* emissions_;
};

}  // namespace pmlt::thesis
