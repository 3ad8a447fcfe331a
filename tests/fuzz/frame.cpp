// Any frame either is refused, or is read inside its buffer and as its upright grey copy would be.
#include <fuzzer/FuzzedDataProvider.h>

#include "fuzz.hpp"

using namespace pmlt;

namespace {

constexpr int64_t kMostPixels = 1 << 16;

// Turns the stored picture pixel by pixel, without the engine's arithmetic for that.
fuzz::Buffer upright_copy(const Frame& frame) {
  Frame stored = frame;
  stored.quarter_turns = 0;
  stored.mirrored = false;
  fuzz::Buffer row(static_cast<size_t>(frame.width));
  fuzz::Buffer out(row.size() * static_cast<size_t>(frame.height));
  for (int y = 0; y < frame.height; ++y) {
    read_row(stored, 0, y, frame.width, row.data());
    for (int x = 0; x < frame.width; ++x) {
      int u = x, v = y, width = frame.width, height = frame.height;
      for (int turn = 0; turn < frame.quarter_turns; ++turn) {
        std::swap(u, v), std::swap(width, height);
        u = width - 1 - u;
      }
      if (frame.mirrored) u = width - 1 - u;
      out[static_cast<size_t>(v * width + u)] = row[static_cast<size_t>(x)];
    }
  }
  return out;
}

// The usual shape at some place, size and angle, or else any points at all.
Landmarks choose_landmarks(FuzzedDataProvider& input, const Frame& frame) {
  Landmarks landmarks;
  landmarks.count = input.PickValueInArray({5, 5, 5, 3, 3, 0, 6});
  const bool wild = input.ConsumeIntegral<uint8_t>() > 240;
  const int shift = input.ConsumeIntegralInRange(0, 13);
  const int32_t a = input.ConsumeIntegral<int16_t>(), b = input.ConsumeIntegral<int16_t>();
  const int32_t x = input.ConsumeIntegralInRange(-256, (frame.upright_width() + 1) * 256);
  const int32_t y = input.ConsumeIntegralInRange(-256, (frame.upright_height() + 1) * 256);
  for (int i = 0; i < 5; ++i) {
    const Point usual = fuzz::engine().model().aligner().shape()[i];
    const int32_t u = usual.x / 256 - 64, v = usual.y / 256 - 70;
    landmarks.points[i] = {x + ((a * u - b * v) >> shift), y + ((b * u + a * v) >> shift)};
    if (wild) landmarks.points[i] = {input.ConsumeIntegral<int32_t>(), landmarks.points[i].y};
  }
  return landmarks;
}

fuzz::Buffer crop(const Frame& frame, const Similarity& map) {
  fuzz::Buffer out(kCropBytes), scratch(Aligner::kScratchBytes + Arena::kAlignment);
  resample(frame, map, kCropSide, kCropSide, out.data(), Arena(scratch.data()));
  return out;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  const auto number = [&](int lowest, int highest) {
    const bool wild = input.ConsumeIntegral<uint8_t>() > 250;
    return wild ? input.ConsumeIntegral<int>() : input.ConsumeIntegralInRange(lowest, highest);
  };
  Frame frame;
  frame.width = number(0, 1 << input.ConsumeIntegralInRange(1, 14));
  frame.height = number(0, 1 << input.ConsumeIntegralInRange(1, 14));
  frame.format = static_cast<PixelFormat>(number(0, 9));
  frame.bits = number(9, 17);
  frame.quarter_turns = number(0, 3);
  frame.mirrored = input.ConsumeBool();
  if (input.ConsumeBool()) frame.stride = frame.row_bytes() + static_cast<size_t>(number(-1, 9));
  // About as long as the last pixel needs, so that one byte too many is seen.
  const size_t needed = frame.row_stride() * (static_cast<size_t>(frame.height) - 1) +
                        frame.row_bytes() + static_cast<size_t>(number(-1, 2));
  fuzz::Buffer pixels(needed <= 4 * kMostPixels ? needed : 64);
  for (size_t i = 0; i < pixels.size() && size != 0; ++i) {
    pixels[i] = static_cast<uint8_t>(data[i % size] + i / 7);
  }
  frame.pixels = fuzz::view(pixels);

  Engine& engine = fuzz::engine();
  fuzz::Buffer features(engine.model().template_bytes());
  Face face(fuzz::view(features));
  if (frame.check() != Status::Ok) {
    EXPECT(engine.extract(frame, face) == Status::BadFrame);
    return 0;
  }
  fuzz::Buffer grey = upright_copy(frame);
  const Frame upright{fuzz::view(grey), frame.upright_width(), frame.upright_height()};
  const Landmarks landmarks = choose_landmarks(input, frame);
  Similarity map;
  if (engine.model().aligner().fit(frame, landmarks, map) == Status::Ok) {
    EXPECT(crop(frame, map) == crop(upright, map));
  }
  if (input.ConsumeIntegral<uint8_t>() < 224) return 0;  // The rest is slow.
  ExtractOptions options;
  options.landmarks = input.ConsumeBool() ? &landmarks : nullptr;
  options.locate.smallest_face = number(-1, 200);
  const Status status = engine.extract(frame, face, options);
  const fuzz::Buffer first = features;
  EXPECT(engine.extract(upright, face, options) == status && features == first);
  return 0;
}
