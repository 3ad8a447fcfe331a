// The thesis recipe: from Gabor magnitudes to a template, and from two templates to a raw score.
#pragma once

#include "pmlt/decide/site.hpp"
#include "pmlt/gabor/bank.hpp"
#include "pmlt/model/container.hpp"

namespace pmlt::thesis {

class Recipe {
 public:
  Status open(const Container& /*file*/, const gabor::Bank& /*bank*/) {
    return Status::ModelInvalid;
  }

  size_t map_bytes() const { return 0; }
  size_t describe_scratch_bytes() const { return 0; }
  size_t score_scratch_bytes() const { return 0; }

  // Runs the Gabor bank on the crop, and writes kCodeBytes and map_bytes().
  Status describe(const gabor::Bank& /*bank*/, const uint8_t* /*crop*/, uint8_t* /*code*/,
                  uint8_t* /*map*/, Arena /*arena*/) const {
    return Status::ModelInvalid;
  }

  // Raw scores: higher is more alike. A reference without a map is scored by its code alone.
  void score(Template /*probe*/, Span<const Template> /*references*/, const Site& /*site*/,
             int32_t* /*out*/, Arena /*arena*/) const {}

  // A cheap order for the shortlist: higher is closer. Codes start `stride` bytes apart.
  void rank(const uint8_t* /*probe*/, const uint8_t* /*codes*/, size_t /*stride*/, size_t /*count*/,
            const Site& /*site*/, int32_t* /*out*/) const {}

  // How many of `pictures` a search should score in full.
  size_t shortlist(size_t pictures) const { return pictures; }
};

}  // namespace pmlt::thesis
