// Runs every stage on a generated picture and compares the results with those that the model
// carries (docs/format/self-test.md). It shows a faulty compiler, port or memory at start-up.
#pragma once

#include "pmlt/engine.hpp"

namespace pmlt {

// The section TEST.
struct SelfTestResults {
  int32_t version = 1;
  uint32_t detections = 0;  // checksums
  uint32_t crops = 0;
  uint32_t templates = 0;
  int32_t quality = 0;
  int32_t rank = 0;
  Score score = 0;
};

namespace detail {

inline constexpr int kTestSide = 96;
inline constexpr size_t kTestPictureBytes = size_t{kTestSide} * kTestSide;

// A cartoon of a face, under noise.
inline void draw_test_picture(uint8_t* out) {
  struct Blob {
    int16_t x, y, width, height, grey;
  };
  constexpr Blob kBlobs[] = {{48, 50, 30, 42, 150}, {35, 40, 7, 4, -120}, {61, 40, 7, 4, -120},
                             {34, 32, 10, 3, -70},  {62, 32, 10, 3, -70}, {48, 52, 4, 9, 30},
                             {48, 59, 7, 3, -60},   {48, 70, 13, 4, -90}};
  uint32_t noise = 1;
  for (int32_t y = 0; y < kTestSide; ++y) {
    for (int32_t x = 0; x < kTestSide; ++x) {
      noise = noise * 1664525U + 1013904223U;
      int32_t grey = 30 + x / 4 + static_cast<int32_t>(noise >> 28);
      for (const Blob& blob : kBlobs) {
        const int32_t across = (x - blob.x) * 16 / blob.width;
        const int32_t down = (y - blob.y) * 16 / blob.height;
        grey += blob.grey * std::clamp<int32_t>(320 - across * across - down * down, 0, 128) / 128;
      }
      *out++ = static_cast<uint8_t>(std::clamp<int32_t>(grey, 0, 255));
    }
  }
}

}  // namespace detail

// The scratch memory of a self-test, beside the workspace. An idle camera buffer will do.
constexpr size_t self_test_bytes(size_t template_bytes) {
  return detail::kTestPictureBytes + 2 * template_bytes;
}

inline Status measure_self_test(Engine& engine, MutableBytes scratch, SelfTestResults& out) {
  out = {};
  if (!engine.is_open() || scratch.data == nullptr) return Status::BadArgument;
  const size_t size = engine.model().template_bytes();
  if (scratch.size < self_test_bytes(size)) return Status::WorkspaceTooSmall;
  detail::draw_test_picture(scratch.data);
  Frame frame{{scratch.data, detail::kTestPictureBytes}, detail::kTestSide, detail::kTestSide};
  uint8_t* templates = scratch.data + detail::kTestPictureBytes;
  Face faces[] = {Face({templates, size}), Face({templates + size, size})};

  if (engine.model().locator().present()) {
    Detection found[1];
    size_t count = 0;
    PMLT_TRY(engine.locate(frame, found, count));
    const Point* points = found[0].landmarks.points;
    out.detections = crc32({reinterpret_cast<const uint8_t*>(points), count * 5 * sizeof *points});
  }

  const Landmarks landmarks{{{35 << 8, 40 << 8},
                             {61 << 8, 41 << 8},
                             {48 << 8, 56 << 8},
                             {37 << 8, 69 << 8},
                             {58 << 8, 70 << 8}}};
  ExtractOptions options;
  options.landmarks = &landmarks;
  // A cartoon may well be refused. That too must be the same everywhere.
  const Status verdict = engine.extract(frame, faces[0], options);
  out.quality = static_cast<int32_t>(verdict) * 256 + faces[0].quality.overall;
  options.check_quality = false;
  for (Face& face : faces) {
    PMLT_TRY(engine.extract(frame, face, options));
    out.crops = crc32({engine.crop(), kCropBytes}, out.crops);
    frame.mirrored = true;
  }
  out.templates = crc32({templates, 2 * size});

  const Template probe = faces[0].features(), reference = faces[1].features();
  Site site;
  site.add(reference.code);
  engine.rank(probe, reference.code, kCodeBytes, 1, site, &out.rank);
  engine.scores(probe, {&reference, 1}, site, &out.score);
  return Status::Ok;
}

// Ok only if this processor gives exactly the results of the PC that made the model.
inline Status self_test(Engine& engine, MutableBytes scratch) {
  SelfTestResults found;
  PMLT_TRY(measure_self_test(engine, scratch, found));
  const Bytes expected = engine.model().container().section("TEST");
  if (expected.size < sizeof found.version) return Status::ModelInvalid;
  if (load<int32_t>(expected.data) > found.version) return Status::ModelTooNew;
  const bool same =
      expected.size == sizeof found && std::memcmp(expected.data, &found, sizeof found) == 0;
  return same ? Status::Ok : Status::SelfTestFailed;
}

}  // namespace pmlt
