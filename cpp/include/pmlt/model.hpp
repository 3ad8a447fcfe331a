// A model file, checked once and then read in place.
#pragma once

#include "pmlt/decide/calibration.hpp"
#include "pmlt/frame/align.hpp"
#include "pmlt/locate/locator.hpp"
#include "pmlt/model/signature.hpp"
#include "pmlt/quality/quality.hpp"
#include "pmlt/terminal/recipe.hpp"
#include "pmlt/thesis/recipe.hpp"

namespace pmlt {

// Firmware that will only open terminal models can save the flash of the other recipe's code.
#ifdef PMLT_NO_THESIS
inline constexpr bool kWithThesis = false;
#else
inline constexpr bool kWithThesis = true;
#endif

// Never changes after open(), so engines on different threads can share one.
class Model {
 public:
  // `file` starts at a multiple of 4 bytes and outlives the model. With a verifier, only a model
  // whose signature it accepts will open.
  Status open(Bytes file, const Verifier* verifier = nullptr) {
    open_ = false;
    PMLT_TRY(container_.open(file));
    if (verifier != nullptr) PMLT_TRY(check_signature(container_, *verifier));
    PMLT_TRY(aligner_.open(container_.section("CROP")));
    PMLT_TRY(bank_.open(container_.section("GABR")));
    PMLT_TRY(calibration_.open(container_.section("CALB")));
    PMLT_TRY(locator_.open(container_));
    PMLT_TRY(quality_.open(container_));
    learned_ = !container_.section("NETW").empty();
    if (!learned_ && !kWithThesis) return Status::RecipeLeftOut;
    PMLT_TRY(learned_ ? terminal_.open(container_, bank_) : thesis_.open(container_, bank_));
    workspace_bytes_ = measure_workspace();
    open_ = true;
    return Status::Ok;
  }

  bool is_open() const { return open_; }

  // Calls `visit` with the recipe that this model has.
  template <class Visitor>
  auto with_recipe(Visitor visit) const {
    return learned_ || !kWithThesis ? visit(terminal_) : visit(thesis_);
  }

  size_t map_bytes() const {
    return with_recipe([](const auto& recipe) { return recipe.map_bytes(); });
  }

  // The code, then the map.
  size_t template_bytes() const { return kCodeBytes + map_bytes(); }

  // Equal for two models whose templates can be compared.
  uint64_t template_hash() const { return container_.template_hash(); }

  // What an Engine needs, at any alignment. The same on every processor.
  size_t workspace_bytes() const { return workspace_bytes_; }

  const Container& container() const { return container_; }
  const Aligner& aligner() const { return aligner_; }
  const gabor::Bank& bank() const { return bank_; }
  const Calibration& calibration() const { return calibration_; }
  const Locator& locator() const { return locator_; }
  const QualityCheck& quality() const { return quality_; }

 private:
  size_t measure_workspace() const {
    const size_t recipe_bytes = with_recipe([](const auto& recipe) {
      return std::max(recipe.describe_scratch_bytes(), recipe.score_scratch_bytes());
    });
    const size_t beside_crop =
        std::max({Aligner::kScratchBytes, quality_.scratch_bytes(locator_), recipe_bytes});
    return Arena::kAlignment + std::max(kCropBytes + beside_crop, locator_.scratch_bytes());
  }

  size_t workspace_bytes_ = 0;
  bool open_ = false;
  bool learned_ = false;
  Container container_;
  Aligner aligner_;
  gabor::Bank bank_;
  Calibration calibration_;
  Locator locator_;
  QualityCheck quality_;
  terminal::Recipe terminal_;
  thesis::Recipe thesis_;
};

}  // namespace pmlt
