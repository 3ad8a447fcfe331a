// Finds faces and their landmarks (docs/locator.md).
#pragma once

#include "pmlt/locate/proposer.hpp"
#include "pmlt/locate/refiner.hpp"
#include "pmlt/model/container.hpp"

namespace pmlt {

struct Detection {
  Landmarks landmarks;
  int32_t size = 0;        // width of the face in pixels, Q8
  int32_t confidence = 0;  // 0 to 100
};

struct LocateOptions {
  // A width in pixels, from 16 up; clearly smaller faces are left out. With 0 the search is sure
  // to reach a fifth of the shorter side, and keeps whatever it finds.
  int smallest_face = 0;
  // Saves time by passing over places far smaller than a face already found. extract() always does.
  bool skip_bystanders = false;
};

class Locator {
 public:
  // A model may have no locator.
  Status open(const Container& file) {
    const Bytes section = file.section("LOCR");
    present_ = !section.empty();
    if (!present_) return Status::Ok;
    Reader reader(section);
    const auto* shape = reader.array<uint8_t>(locate::Refiner::kShapeBytes);
    for (int32_t* least : {&least_proposal_, &least_first_look_, &least_last_look_}) {
      *least = reader.number(-locate::kMiddle, locate::kMiddle);
    }
    proposer_.open(reader);
    if (reader.ok()) refiner_.open({shape, locate::Refiner::kShapeBytes}, reader);
    return reader.finish();
  }

  bool present() const { return present_; }
  const locate::Refiner& refiner() const { return refiner_; }

  size_t scratch_bytes() const {
    if (!present_) return 0;
    return Arena::bytes<locate::Proposal>(locate::Proposals::kMost) +
           Arena::bytes(proposer_.overview_bytes()) +
           std::max(proposer_.scratch_bytes(), refiner_.scratch_bytes());
  }

  // Fills `faces` with the largest ones, largest first. The frame has passed check().
  size_t locate(const Frame& frame, const LocateOptions& options, Span<Detection> faces,
                Arena arena, int64_t* multiply_adds = nullptr) const {
    locate::Scene scene(frame);
    locate::Proposals proposals{arena.take<locate::Proposal>(locate::Proposals::kMost)};
    uint8_t* overview = arena.take(proposer_.overview_bytes());
    proposer_.scan(scene, first_scale(frame, options), least_proposal_, overview, proposals, arena);

    // The faces found take the place of the proposals that are done with.
    Span<locate::Proposal> found(proposals.list, 0);
    size_t count = 0;
    int looks = 0;
    int64_t least_squared_span = 0;
    for (size_t i = 0; i < proposals.count; ++i) {
      if (looks + 2 > most_looks(frame, proposals.cells, found.size)) break;
      locate::Pose pose = proposals.list[i].pose;
      if (pose.squared_span() < least_squared_span) continue;
      locate::Look look;
      if (!confirm(scene, found, pose, look, looks, arena)) continue;
      found[found.size++].pose = pose;
      if (options.skip_bystanders) {
        least_squared_span = std::max(least_squared_span, pose.squared_span() / 4);
      }
      const auto width = static_cast<int32_t>(pose.map().scale() * kFaceWidth >> 8);
      if (int64_t{width} * 8 >= int64_t{options.smallest_face} * 256 * 7) {
        insert({look.landmarks, width, look.confidence()}, faces, count);
      }
    }
    if (multiply_adds != nullptr) {
      *multiply_adds =
          proposals.cells * proposer_.multiply_adds_per_cell() + looks * refiner_.multiply_adds();
    }
    return count;
  }

 private:
  static constexpr int kFaceWidth = 100;  // in the refiner's crop

  static int64_t first_scale(const Frame& frame, const LocateOptions& options) {
    const int64_t shorter = int64_t{std::min(frame.width, frame.height)} << 16;
    const int64_t asked = int64_t{options.smallest_face} << 16;
    const int64_t face = asked > 0 ? std::min(asked, shorter / 2) : shorter / 5;
    return std::clamp<int64_t>(face / locate::Proposer::kSmallestFace, 1 << 16,
                               Similarity::kLargestScale);
  }

  // Clutter cannot slow a door down: five looks serve a 320 x 240 frame with one face.
  static int64_t most_looks(const Frame& frame, int64_t cells, size_t faces) {
    const int64_t for_size = std::clamp(frame.width * frame.height / (320 * 240 / 5), 5, 15);
    return for_size + cells / 768 * 3 + 4 * static_cast<int64_t>(faces > 1 ? faces - 1 : 0);
  }

  // Whether `pose` is one of the faces found, or a part of one.
  static bool is_known(const locate::Pose& pose, Span<const locate::Proposal> found) {
    return std::any_of(found.begin(), found.end(), [&pose](const locate::Proposal& face) {
      const int64_t span = face.pose.squared_span();
      return pose.squared_distance(face.pose) < span && pose.squared_span() < 6 * span;
    });
  }

  // The second look, aligned by the first, is both surer and more precise.
  bool confirm(const locate::Scene& scene, Span<const locate::Proposal> found, locate::Pose& pose,
               locate::Look& look, int& looks, Arena arena) const {
    Similarity map = pose.map();
    for (const int32_t least : {least_first_look_, least_last_look_}) {
      if (is_known(pose, found) || !refiner_.look(scene, map, look, arena)) return false;
      ++looks;
      if (look.logit < least) return false;
      if (refiner_.aligner().fit(scene.frame(), look.landmarks, map) != Status::Ok) return false;
      pose = locate::Pose::of(map);
    }
    return !is_known(pose, found);
  }

  static void insert(const Detection& face, Span<Detection> faces, size_t& count) {
    size_t at = count;
    count = std::min(count + 1, faces.size);
    for (; at > 0 && faces[at - 1].size < face.size; --at) {
      if (at < count) faces[at] = faces[at - 1];
    }
    if (at < count) faces[at] = face;
  }

  bool present_ = false;
  int32_t least_proposal_ = 0;  // logits in eighths
  int32_t least_first_look_ = 0;
  int32_t least_last_look_ = 0;
  locate::Proposer proposer_;
  locate::Refiner refiner_;
};

}  // namespace pmlt
