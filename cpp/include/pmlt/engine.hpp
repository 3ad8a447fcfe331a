// From a frame to a face, and from two faces to a score.
#pragma once

#include "pmlt/model.hpp"

namespace pmlt {

// One picture of a person, as the engine describes it.
struct Face {
  // `buffer` holds the template and needs Model::template_bytes().
  explicit Face(MutableBytes buffer) : storage(buffer) {}

  MutableBytes storage;
  uint64_t model = 0;  // the template hash of its model; 0 unless extraction succeeded
  Quality quality;
  Landmarks landmarks;

  Template features() const { return {storage.data, storage.data + kCodeBytes}; }
};

struct ExtractOptions {
  const Landmarks* landmarks = nullptr;  // Null lets the locator choose the largest face.
  LocateOptions locate;
  bool check_quality = true;  // Off only to measure the matcher alone.
};

// Serves one thread at a time. Nothing is kept in the workspace between calls, except crop().
class Engine {
 public:
  // The model and the workspace, of Model::workspace_bytes(), outlive the engine.
  Status open(const Model& model, MutableBytes workspace) {
    model_ = nullptr;
    if (!model.is_open() || workspace.data == nullptr) return Status::BadArgument;
    if (workspace.size < model.workspace_bytes()) return Status::WorkspaceTooSmall;
    model_ = &model;
    arena_ = Arena(workspace.data);
    room_ = workspace.size;
    return Status::Ok;
  }

  // The model may have been opened again since, on a file that needs more room.
  bool is_open() const {
    return model_ != nullptr && model_->is_open() && model_->workspace_bytes() <= room_;
  }
  const Model& model() const { return *model_; }

  // Fills `faces` with the largest ones in the frame, largest first.
  Status locate(const Frame& frame, Span<Detection> faces, size_t& count,
                const LocateOptions& options = {}) {
    count = 0;
    if (!is_open() || options.smallest_face < 0) return Status::BadArgument;
    PMLT_TRY(frame.check());
    if (!model_->locator().present()) return Status::NoLocator;
    count = model_->locator().locate(frame, options, faces, arena_);
    return Status::Ok;
  }

  // After a refusal for its quality, the face still says what was measured.
  Status extract(const Frame& frame, Face& face, const ExtractOptions& options = {}) {
    face = Face(face.storage);
    if (!is_open()) return Status::BadArgument;
    if (face.storage.size < model_->template_bytes()) return Status::WorkspaceTooSmall;
    PMLT_TRY(frame.check());
    bool crowded = false;
    if (options.landmarks != nullptr) {
      face.landmarks = *options.landmarks;
    } else {
      Detection found[2];
      size_t count = 0;
      PMLT_TRY(locate(frame, found, count, {options.locate.smallest_face, true}));
      if (count == 0) return Status::NoFace;
      face.landmarks = found[0].landmarks;
      crowded = count > 1 && 3 * int64_t{found[1].size} > 2 * int64_t{found[0].size};
    }

    Similarity map;
    if (model_->aligner().fit(frame, face.landmarks, map) != Status::Ok) {
      return options.landmarks != nullptr ? Status::BadLandmarks : Status::NoFace;
    }
    Arena arena = arena_;
    uint8_t* aligned = arena.take(kCropBytes);
    resample(frame, map, kCropSide, kCropSide, aligned, arena);
    face.quality.recognition = face.quality.enrolment = Status::Ok;
    if (options.check_quality) {
      face.quality =
          model_->quality().assess({frame, face.landmarks, map, aligned}, model_->locator(), arena);
      if (crowded) face.quality.enrolment = Status::SeveralFaces;
      PMLT_TRY(face.quality.recognition);
    }
    PMLT_TRY(model_->with_recipe([&](const auto& recipe) {
      return recipe.describe(model_->bank(), aligned, face.storage.data,
                             face.storage.data + kCodeBytes, arena);
    }));
    face.model = model_->template_hash();
    return Status::Ok;
  }

  // The aligned face of the last extract(), kCropSide pixels square, until the next locate().
  const uint8_t* crop() const { return Arena(arena_).take(kCropBytes); }

  // Ok if this engine's model extracted the face. The calls below rely on that.
  Status check(const Face& face) const {
    if (!is_open()) return Status::BadArgument;
    if (face.model == 0) return Status::NoFace;
    if (face.storage.size < model_->template_bytes()) return Status::OtherModel;
    return face.model == model_->template_hash() ? Status::Ok : Status::OtherModel;
  }

  // The matcher's own scores, before calibration.
  void raw_scores(Template probe, Span<const Template> references, const Site& site, int32_t* out) {
    model_->with_recipe(
        [&](const auto& recipe) { recipe.score(probe, references, site, out, beside_crop()); });
  }

  // Normalised scores, to hold against Calibration::threshold(). Either every reference has a map
  // or none has.
  void scores(Template probe, Span<const Template> references, const Site& site, Score* out) {
    if (references.empty()) return;
    raw_scores(probe, references, site, out);
    const auto curve = model_->calibration().curve(site.people, references[0].map != nullptr);
    for (size_t i = 0; i < references.size; ++i) out[i] = curve.normalise(out[i]);
  }

  // How the probe's grid of regions maps onto the reference, row by row. Both have maps. Returns
  // the grid's side.
  int explain(Template probe, Template reference, Correspondence (&out)[kMostCorrespondences]) {
    return model_->with_recipe(
        [&](const auto& recipe) { return recipe.explain(probe, reference, out, beside_crop()); });
  }

  // A cheap order for the shortlist: higher is closer. Codes start `stride` bytes apart.
  void rank(Template probe, const uint8_t* codes, size_t stride, size_t count, const Site& site,
            int32_t* out) const {
    model_->with_recipe(
        [&](const auto& recipe) { recipe.rank(probe.code, codes, stride, count, site, out); });
  }

  // How many of `pictures` a search should score in full.
  size_t shortlist(size_t pictures) const {
    return model_->with_recipe([=](const auto& recipe) { return recipe.shortlist(pictures); });
  }

 private:
  Arena beside_crop() const {
    Arena arena = arena_;
    arena.take(kCropBytes);
    return arena;
  }

  const Model* model_ = nullptr;
  Arena arena_;
  size_t room_ = 0;
};

}  // namespace pmlt
