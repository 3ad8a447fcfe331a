// The thesis recipe: from Gabor magnitudes to a template, and from two templates to a raw score.
#pragma once

#include "pmlt/decide/site.hpp"
#include "pmlt/model/container.hpp"
#include "pmlt/thesis/anchors.hpp"
#include "pmlt/thesis/features.hpp"
#include "pmlt/thesis/matcher.hpp"
#include "pmlt/thesis/mixtures.hpp"

namespace pmlt::thesis {

// The background is fixed, as published, so a Site changes nothing here.
class Recipe {
 public:
  Status open(const Container& file, const gabor::Bank& bank) {
    *this = {};
    magnitude_bytes_ = bank.output_bytes();
    Reader grid(file.section("GRID"));
    layout_.across = grid.number(1, 16);
    layout_.spacing = grid.number(1, gabor::kGrid);
    layout_.shifts.radius = grid.number(0, 3);
    layout_.shifts.reach = grid.number(0, 2 * layout_.shifts.radius);
    layout_.channels = grid.number(16, Features::kMostChannels);
    grid.require(layout_.side() <= gabor::kGrid && layout_.channels == bank.filters() &&
                 layout_.channels % 2 == 0);
    features_.open(grid, layout_.channels);
    read(grid, same_person_);
    PMLT_TRY(grid.finish());

    Reader back(file.section("BACK"));
    norm_ = static_cast<Norm>(back.number(kNone, kCohort));
    if (norm_ == kGenerative || norm_ == kRelational) read(back, strangers_);
    backgrounds_ = norm_ == kCohort ? back.number(1, 1024) : static_cast<int>(norm_ == kGenerative);
    background_maps_ = back.array<uint8_t>(static_cast<size_t>(backgrounds_) * layout_.map_size());
    PMLT_TRY(back.finish());

    if (file.section("ANCH").empty()) return Status::Ok;
    Reader search(file.section("ANCH"));
    anchors_.open(search, layout_.map_size());
    anchored_ = same_person_;
    if (search.number(0, 1) != 0) read(search, anchored_);
    return search.finish();
  }

  // The features, then their log-likelihood under the background.
  size_t map_bytes() const { return layout_.map_size() + sizeof(int32_t); }

  size_t describe_scratch_bytes() const {
    return std::max(magnitude_bytes_ + gabor::Bank::kScratchBytes, score_scratch_bytes());
  }

  size_t score_scratch_bytes() const {
    return std::max({Match::scratch_bytes(layout_, same_person_),
                     Match::scratch_bytes(layout_, strangers_),
                     Match::scratch_bytes(layout_, anchored_)});
  }

  // Runs the Gabor bank on the crop, and writes kCodeBytes and map_bytes().
  Status describe(const gabor::Bank& bank, const uint8_t* crop, uint8_t* code, uint8_t* map,
                  Arena arena) const {
    Arena beside = arena;
    auto* magnitudes = beside.take<int16_t>(magnitude_bytes_ / sizeof(int16_t));
    PMLT_TRY(bank.apply(crop, magnitudes, beside));
    features_.make(layout_, magnitudes, map);
    store(map + layout_.map_size(), background(map, arena));
    int32_t likelihoods[Anchors::kMost] = {};
    compare(anchored_, map, anchors_.count(), arena, Maps{anchors_.centroids(), layout_},
            [&](int i, int32_t likelihood) { likelihoods[i] = likelihood; });
    anchors_.encode(likelihoods, code);
    return Status::Ok;
  }

  // Raw scores: log-likelihood ratios in Q7 nats. A reference without a map gets rank()'s score.
  void score(Template probe, Span<const Template> references, const Site& /*site*/, int32_t* out,
             Arena arena) const {
    for (size_t i = 0; i < references.size; ++i) {
      const bool whole = probe.map != nullptr && references[i].map != nullptr;
      out[i] = whole ? -std::clamp(load<int32_t>(probe.map + layout_.map_size()), -kFar, kFar)
               : references[i].map == nullptr ? closeness(probe.code, references[i].code)
                                              : kLowestScore;
    }
    if (probe.map == nullptr) return;
    const auto map = [&](size_t i) { return references[i].map; };
    compare(same_person_, probe.map, references.size, arena, map,
            [=](size_t i, int32_t likelihood) { out[i] += likelihood; });
    if (norm_ != kRelational) return;
    compare(strangers_, probe.map, references.size, arena, map,
            [=](size_t i, int32_t likelihood) { out[i] -= likelihood; });
  }

  // A cheap order for the shortlist: higher is closer. Codes start `stride` bytes apart.
  void rank(const uint8_t* probe, const uint8_t* codes, size_t stride, size_t count,
            const Site& /*site*/, int32_t* out) const {
    for (size_t i = 0; i < count; ++i) out[i] = closeness(probe, codes + i * stride);
  }

  // How many of `pictures` a search should score in full.
  size_t shortlist(size_t pictures) const { return anchors_.shortlist(pictures); }

  // Fills `out` row by row, for a square grid of at most 16 x 16. Returns its side. The evidence
  // is the best shift's density over the background's, or else over the mean of all positions.
  int explain(Template probe, Template reference, Correspondence* out, Arena arena) const {
    const int first = layout_.first_cell(), side = layout_.side();
    const auto point = [&](int index) {
      const int cell = index / layout_.channels;
      return Point{(first + cell % side) * kCellQ8, (first + cell / side) * kCellQ8};
    };
    int32_t total = 0;
    decode(same_person_, probe.map, reference.map, arena, [&](int i, int state, int32_t density) {
      out[i] = {point(layout_.centre(i)), point(layout_.cell(i, state)), density};
      total += density;
    });
    if (norm_ == kGenerative || norm_ == kRelational) {
      decode(strangers_, probe.map, norm_ == kGenerative ? background_maps_ : reference.map, arena,
             [=](int i, int /*state*/, int32_t density) { out[i].evidence -= density; });
    } else {
      for (int i = 0; i < layout_.positions(); ++i) out[i].evidence -= total / layout_.positions();
    }
    return layout_.across;
  }

 private:
  static constexpr int32_t kCellQ8 = (kCropSide / gabor::kGrid) << 8;
  using Match = Matcher<Emitter>;
  enum Norm { kNone, kGenerative, kRelational, kCohort };
  static constexpr int32_t kFar = 1 << 27;  // beyond any log-likelihood

  // Maps that follow each other in the model.
  struct Maps {
    const uint8_t* first;
    const Layout& layout;

    const uint8_t* operator()(int i) const {
      return first + static_cast<size_t>(i) * layout.map_size();
    }
  };

  void read(Reader& reader, Mapping<Emitter>& mapping) const {
    mapping.passes = reader.number(1, 16);
    mapping.light_rounds = reader.number(0, 8);
    mapping.light_passes = reader.number(2, turbo::FixedWalk::kMostPasses);
    mapping.steps.tied = reader.number(0, 1) != 0;
    const int tables = mapping.steps.tied ? 2 : layout_.grid().edges();
    mapping.steps.values = reader.array<int16_t>(
        static_cast<size_t>(tables * layout_.shifts.steps()), turbo::Fixed::kImpossible, 0);
    mapping.mixtures.open(reader, layout_);
  }

  // Calls take(i, log-likelihood) for each map(i) that is not null.
  template <class Index, class Source, class Take>
  void compare(const Mapping<Emitter>& mapping, const uint8_t* probe, Index count, Arena arena,
               Source map, Take take) const {
    if (count == 0) return;
    Match match(layout_, mapping, arena);
    for (Index i = 0; i < count; ++i) {
      if (map(i) == nullptr) continue;
      take(i, match.log_likelihood(probe, map(i), i + 1 < count ? map(i + 1) : nullptr));
    }
  }

  // Calls take(position, best state, its log density).
  template <class Take>
  void decode(const Mapping<Emitter>& mapping, const uint8_t* probe, const uint8_t* reference,
              Arena arena, Take take) const {
    Match match(layout_, mapping, arena);
    const int16_t* emissions = match.emissions(probe, reference);
    match.hmm().run(emissions, mapping.passes, true);
    for (int i = 0; i < layout_.positions(); ++i, emissions += layout_.shifts.states()) {
      const int state = match.hmm().best_state(i);
      take(i, state, match.emitter().level(i) + emissions[state]);
    }
  }

  // The log of the mean likelihood over G-norm's one centroid (8.4.1), or over a cohort (8.11).
  int32_t background(const uint8_t* probe, Arena arena) const {
    if (backgrounds_ == 0) return 0;
    int32_t total = -kFar;
    compare(norm_ == kCohort ? same_person_ : strangers_, probe, backgrounds_, arena,
            Maps{background_maps_, layout_}, [&](int /*i*/, int32_t likelihood) {
              const simd::scalar::Words sum{total}, term{likelihood};
              total = turbo::log_add(sum, term).value;
            });
    return total - round_shift(log2_q16(static_cast<uint64_t>(backgrounds_)) * 355, 18);
  }

  // Without anchors a code says nothing, so it matches nobody.
  int32_t closeness(const uint8_t* a, const uint8_t* b) const {
    return anchors_.count() > 0 ? Anchors::closeness(a, b) : kLowestScore;
  }

  Layout layout_;
  size_t magnitude_bytes_ = 0;
  Features features_;
  Mapping<Emitter> same_person_;
  Mapping<Emitter> strangers_;
  Norm norm_ = kNone;
  int backgrounds_ = 0;
  const uint8_t* background_maps_ = nullptr;
  Anchors anchors_;
  Mapping<Emitter> anchored_;  // from a centroid to a face
};

}  // namespace pmlt::thesis
