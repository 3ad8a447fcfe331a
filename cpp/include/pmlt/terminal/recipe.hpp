// The terminal recipe: from a crop to a template, and from two templates to a raw score.
#pragma once

#include "pmlt/model/container.hpp"
#include "pmlt/terminal/map_matcher.hpp"

namespace pmlt::terminal {

class Recipe {
 public:
  Status open(const Container& file, const gabor::Bank& bank) {
    PMLT_TRY(describer_.open(file.section("NETW"), bank));
    Reader reader(file.section("MTCH"));
    code_weight_ = reader.number(0, 256);
    map_weight_ = reader.number(0, 1 << 14);
    relevance_ = reader.number(1, 1 << 20);
    maps_.read(reader);
    return reader.finish();
  }

  size_t map_bytes() const { return kMapBytes; }
  size_t describe_scratch_bytes() const { return describer_.scratch_bytes(); }
  size_t score_scratch_bytes() const { return MapMatcher::kScratchBytes; }

  // Writes kCodeBytes and map_bytes().
  Status describe(const gabor::Bank& bank, const uint8_t* crop, uint8_t* code, uint8_t* map,
                  Arena arena) const {
    return describer_.describe(bank, crop, code, map, arena);
  }

  // Raw scores: higher is more alike. A reference without a map is scored by its code alone.
  void score(Template probe, Span<const Template> references, const Site& site, int32_t* out,
             Arena arena) const {
    const CodeMatcher codes(probe.code, site, relevance_);
    MapMatcher maps(maps_, arena);
    for (const Template& reference : references) {
      int64_t raw = codes.score(reference.code);
      if (probe.map != nullptr && reference.map != nullptr) {
        raw = round_shift(
            raw * code_weight_ + int64_t{maps.score(probe.map, reference.map)} * map_weight_, 8);
      }
      *out++ = static_cast<int32_t>(raw);
    }
  }

  // A cheap order for the shortlist: higher is closer. Codes start `stride` bytes apart.
  void rank(const uint8_t* probe, const uint8_t* codes, size_t stride, size_t count,
            const Site& site, int32_t* out) const {
    CodeMatcher(probe, site, relevance_).rank(codes, stride, count, out);
  }

  // How many of `pictures` a search should score in full: 7 of 100, and 14 of 10,000.
  size_t shortlist(size_t pictures) const {
    const auto bits = static_cast<size_t>(floor_log2(pictures | 1));
    return std::min(pictures, 5 + bits * bits / 18);
  }

  // Fills `out` row by row, for a square grid of at most 16 x 16. Returns its side.
  int explain(Template probe, Template reference, Correspondence* out, Arena arena) const {
    MapMatcher(maps_, arena).explain(probe.map, reference.map, out);
    return kProbeSide;
  }

 private:
  Describer describer_;
  MapModel maps_;
  int32_t code_weight_ = 0;  // both Q8
  int32_t map_weight_ = 0;
  int32_t relevance_ = 1;
};

}  // namespace pmlt::terminal
