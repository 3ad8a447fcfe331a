// Takes a close look at one place: whether it is a face, and where its landmarks are.
#pragma once

#include "pmlt/frame/align.hpp"
#include "pmlt/layers/network.hpp"
#include "pmlt/locate/light.hpp"
#include "pmlt/locate/scene.hpp"

namespace pmlt::locate {

struct Look {
  int32_t logit = -kMiddle;  // in eighths
  int32_t blur = 0;          // the deviation of a Gaussian in crop pixels, Q8
  Landmarks landmarks;
  Bytes features;  // in the arena, until something else uses it

  // 0 to 100, linear in the logit: 50 is even odds.
  int32_t confidence() const { return round_divide<int32_t>((logit + kMiddle) * 100, 127); }
};

class Refiner {
 public:
  static constexpr size_t kShapeBytes = 5 * sizeof(Point);

  void open(Bytes shape, Reader& reader) {
    reader.require(aligner_.open(shape) == Status::Ok);
    network_.open(reader);
    const layers::Tensor& input = network_.input();
    reader.require(input.width == kPatch && input.height == kPatch && input.channels == 1 &&
                   network_.outputs() == 2 && network_.output(0).bytes() > kBlur);
  }

  const Aligner& aligner() const { return aligner_; }
  int64_t multiply_adds() const { return network_.multiply_adds(); }
  int features() const { return network_.output(1).bytes(); }

  size_t scratch_bytes() const {
    return std::max(network_.memory_bytes(),
                    Arena::bytes(static_cast<size_t>(network_.input().end())) +
                        std::max(resample_scratch_bytes(kPatch, kPatch),
                                 even_light_scratch_bytes(kPatch, kPatch)));
  }

  // `map` takes the aligner's crop to the scene. False if that is too large to look at.
  bool look(const Scene& scene, const Similarity& map, Look& out, Arena arena) const {
    constexpr int32_t kHalf = (kPatch - 1) * kShrink * 128;
    uint8_t* memory = arena.take(static_cast<size_t>(network_.input().end()));
    uint8_t* patch = memory + network_.input().offset;
    const Point corner = map({kCentre.x - kHalf, kCentre.y - kHalf});
    const Similarity view{map.a * kShrink, map.b * kShrink, int64_t{corner.x} * 256,
                          int64_t{corner.y} * 256};
    if (!scene.cut(view, kPatch, kPatch, patch, arena)) return false;
    even_light(patch, kPatch, kPatch, arena);
    network_.run(memory);

    const uint8_t* results = memory + network_.output(0).offset;
    const auto q8 = [results](int index) { return (results[index] - kMiddle) * 32; };
    out.logit = results[0] - kMiddle;
    out.blur = std::max<int32_t>(0, q8(kBlur));
    for (int i = 0; i < 5; ++i) {
      const Point usual = aligner_.shape()[i];
      out.landmarks.points[i] =
          map({usual.x + kShrink * q8(1 + 2 * i), usual.y + kShrink * q8(2 + 2 * i)});
    }
    out.features = {memory + network_.output(1).offset, static_cast<size_t>(features())};
    return true;
  }

 private:
  static constexpr int kPatch = 40;
  static constexpr int kShrink = 3;  // crop pixels for each pixel of the patch
  static constexpr int kBlur = 11;   // its place among the results

  Aligner aligner_;
  layers::Network network_;
};

}  // namespace pmlt::locate
