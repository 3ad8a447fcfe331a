// Judges whether a face is good enough to recognise, or to enrol (docs/quality.md).
#pragma once

#include "pmlt/locate/locator.hpp"
#include "pmlt/quality/background.hpp"

namespace pmlt {

struct Quality {
  Status recognition = Status::NoFace;  // Ok, or why the face cannot be recognised
  Status enrolment = Status::NoFace;    // the same, but stricter
  // 0 to 100, from the worst measurement: 0 at its limit for recognition, 50 at that for enrolment.
  uint8_t overall = 0;

  uint8_t highlights = 0;    // the grey level that a tenth of the face exceeds
  uint8_t shadows = 0;       // the level that three quarters of it exceed
  uint8_t confidence = 0;    // that this is a face, 0 to 100
  int32_t eye_distance = 0;  // pixels, Q8
  int32_t blur = 0;          // the deviation of a Gaussian in pixels of the crop, Q8
  int32_t turn = 0;          // degrees, roughly; positive towards the picture's right
  int32_t typicality = 0;    // the log-likelihood under the background model, Q8
};

// One aligned face, and where it came from.
struct Sighting {
  const Frame& frame;
  const Landmarks& landmarks;
  const Similarity& map;
  const uint8_t* crop;
};

namespace quality {

// From the middle of the crop, where a face is and its surroundings are not. Returns the range
// from the darkest fiftieth to the brightest.
inline int measure_light(const uint8_t* crop, Quality& out, Arena arena) {
  constexpr int kSamples = 32 * 36;
  auto* counts = arena.take<uint16_t>(256);
  std::fill_n(counts, 256, uint16_t{0});
  for (int y = 34; y < 106; y += 2) {
    for (int x = 33; x < 97; x += 2) ++counts[crop[y * kCropSide + x]];
  }
  int level = 0, seen = counts[0];
  const auto rise_to = [&](int percent) {
    while (seen * 100 < percent * kSamples) seen += counts[++level];
    return static_cast<uint8_t>(level);
  };
  const int darkest = rise_to(2);
  out.shadows = rise_to(25);
  out.highlights = rise_to(90);
  return rise_to(98) - darkest;
}

// The nose stands out from the line between eyes and mouth by about 0.55 of that line's length,
// so its sideways offset gives the sine of the turn. The landmarks lie in the crop.
inline int32_t turn_of(const Landmarks& landmarks) {
  const Point* p = landmarks.points;
  const int64_t down_x = p[3].x + p[4].x - p[0].x - p[1].x;
  const int64_t down_y = p[3].y + p[4].y - p[0].y - p[1].y;
  const int64_t nose_x = 2 * p[2].x - p[0].x - p[1].x, nose_y = 2 * p[2].y - p[0].y - p[1].y;
  const int64_t length = std::max<int64_t>(1, down_x * down_x + down_y * down_y);
  const auto sine = static_cast<int32_t>(  // Q8
      std::clamp<int64_t>((nose_x * down_y - nose_y * down_x) * 465 / length, -256, 256));
  return round_divide<int32_t>(57 * sine + 14 * sine * sine * sine / 65536, 256);
}

}  // namespace quality

class QualityCheck {
 public:
  // A model without the section refuses only featureless faces. The section needs the locator.
  Status open(const Container& file) {
    const Bytes section = file.section("QUAL");
    present_ = !section.empty();
    if (!present_) return Status::Ok;
    Reader reader(section);
    limits_ = reader.array<int32_t>(2 * kMeasures, -(1 << 24), 1 << 24);
    for (size_t i = 0; reader.ok() && i < kMeasures; ++i) {
      reader.require(kSigns[i] * (limits_[kMeasures + i] - limits_[i]) > 0);
    }
    background_.open(reader);
    reader.require(!file.section("LOCR").empty());
    return reader.finish();
  }

  size_t scratch_bytes(const Locator& locator) const {
    return std::max(Arena::bytes<uint16_t>(256), present_ ? locator.refiner().scratch_bytes() : 0);
  }

  Quality assess(const Sighting& sighting, const Locator& locator, Arena arena) const {
    Quality out{Status::NotAFace, Status::NotAFace};
    const Point* eyes = sighting.landmarks.points;
    const locate::Pose between{{}, {eyes[1].x - eyes[0].x, eyes[1].y - eyes[0].y}};
    out.eye_distance =
        static_cast<int32_t>(square_root(static_cast<uint64_t>(between.squared_span())));
    const bool featureless = quality::measure_light(sighting.crop, out, arena) < kLeastRange;
    if (present_) {
      if (!featureless) inspect(sighting, locator.refiner(), out, arena);
      judge(out);
    } else if (!featureless) {
      out.recognition = out.enrolment = Status::Ok;
      out.overall = 100;
    }
    return out;
  }

 private:
  // In the order in which their reasons are given.
  enum Measure : uint8_t { kSize, kDark, kBright, kBlur, kTurn, kConfidence, kTypicality };
  static constexpr size_t kMeasures = 7;
  static constexpr int8_t kSigns[kMeasures] = {1, 1, -1, -1, -1, 1, 1};  // 1 where more is better
  static constexpr Status kReasons[kMeasures] = {
      Status::TooSmall,   Status::TooDark,  Status::TooBright, Status::Blurred,
      Status::TurnedAway, Status::NotAFace, Status::NotAFace};
  static constexpr int kLeastRange = 4;  // grey levels
  static constexpr int kDoubtPerPixel = 15;

  // Leaves the confidence at 0 if there is nothing to look at.
  void inspect(const Sighting& sighting, const locate::Refiner& refiner, Quality& out,
               Arena arena) const {
    const Frame crop{{sighting.crop, kCropBytes}, kCropSide, kCropSide};
    Landmarks inside = sighting.landmarks;
    for (int i = 0; i < inside.count; ++i) {
      inside.points[i] = sighting.map.source_of(inside.points[i]);
    }
    Similarity map;
    locate::Look look;
    if (refiner.aligner().fit(crop, inside, map) != Status::Ok ||
        !refiner.look(locate::Scene(crop), map, look, arena) ||
        look.features.size != background_.features()) {
      return;
    }
    out.confidence = static_cast<uint8_t>(look.confidence());
    out.blur = look.blur;
    out.turn = quality::turn_of(look.landmarks);
    out.typicality = background_.log_likelihood(look.features.data);
  }

  void judge(Quality& out) const {
    // Smooth noise can look a little like a blurred face, so blur counts against all but certainty.
    const int32_t doubt = out.confidence < 100 ? out.blur * kDoubtPerPixel / 256 : 0;
    const int32_t values[kMeasures] = {out.eye_distance,
                                       out.highlights,
                                       out.shadows,
                                       out.blur,
                                       out.turn < 0 ? -out.turn : out.turn,
                                       out.confidence - doubt,
                                       out.typicality};
    // Blur and turn mean nothing where there is clearly no face.
    const bool faceless = 2 * out.confidence <= limits_[kConfidence];
    out.recognition = out.enrolment = faceless ? Status::NotAFace : Status::Ok;
    int64_t overall = faceless ? 0 : 100;
    for (size_t i = faceless ? size_t{kBlur} : kMeasures; i-- > 0;) {
      const int64_t margin = int64_t{kSigns[i]} * (values[i] - limits_[i]);
      const int32_t gap = kSigns[i] * (limits_[kMeasures + i] - limits_[i]);
      if (margin < 0) out.recognition = kReasons[i];
      if (margin < gap) out.enrolment = kReasons[i];
      overall = std::clamp<int64_t>(50 * margin / gap, 0, overall);
    }
    if (out.recognition != Status::Ok) out.enrolment = out.recognition;
    out.overall = static_cast<uint8_t>(overall);
  }

  bool present_ = false;
  const int32_t* limits_ = nullptr;  // for recognition, then for enrolment
  quality::Background background_;
};

}  // namespace pmlt
