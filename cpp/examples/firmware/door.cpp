// A door for Cortex-M, with no floating point, heap or operating system.
#include "board.hpp"
#include "model.h"  // pmlt export -o model.bin

namespace {

using board::Request;
using pmlt::Status;

constexpr auto kRate = pmlt::Rate::one_in(10'000);
constexpr pmlt::Capacity kCapacity{/*pictures=*/100, /*removed=*/32};
constexpr pmlt::AttemptOptions kAttempt{/*frames=*/3, /*needs_liveness=*/true};

uint8_t workspace[PMLT_MODEL_WORKSPACE_BYTES];
uint8_t face_bytes[PMLT_MODEL_TEMPLATE_BYTES];
uint8_t gallery_memory[pmlt::Gallery::memory_bytes(kCapacity, PMLT_MODEL_TEMPLATE_BYTES,
                                                   board::kGalleryFlashBytes)];
pmlt::Model model;
pmlt::Engine engine;
pmlt::Gallery gallery;
pmlt::Face face(face_bytes);

Status start() {
  PMLT_TRY(model.open(board::model(), board::verifier()));
  PMLT_TRY(engine.open(model, workspace));
  PMLT_TRY(pmlt::self_test(engine, board::idle_memory()));
  const pmlt::GalleryOptions options{kCapacity, board::sealer()};
  const Status status = gallery.open(engine, board::gallery_flash(), gallery_memory, options);
  if (status != Status::NoGallery) return status;
  return gallery.create(engine, board::gallery_flash(), gallery_memory, options);
}

Status extract(const board::Capture& capture) {
  pmlt::ExtractOptions options;
  options.landmarks = capture.landmarks;
  return engine.extract(capture.frame, face, options);
}

void admit(pmlt::Attempt attempt) {
  for (board::Capture capture; !attempt.done() && board::capture(capture);) {
    if (const Status status = extract(capture); status != Status::Ok) {
      board::show("frame", status);  // Such as "too dark". It compared nothing, so it is free.
      continue;
    }
    static_cast<void>(attempt.add(gallery, face));
    attempt.liveness(capture.live);
  }
  const pmlt::Decision decision = attempt.decision();
  if (decision.accepted()) board::unlock();
  board::show(decision);
}

Status enroll(std::string_view key) {
  Status status = Status::NoFace;
  for (board::Capture capture; board::capture(capture);) {
    status = extract(capture);
    if (status == Status::Ok) status = capture.live ? face.quality.enrolment : Status::NotLive;
    if (status == Status::Ok) return gallery.enroll(key, face);
  }
  return status;
}

// Not inlined, so that its share of the stack and the self-test's never add up.
[[gnu::noinline]] void serve() {
  for (Request request; board::wait(request);) {
    const std::string_view key = request.key.view();
    pmlt::Transfer transfer;
    switch (request.kind) {
      case Request::Identify:
        admit(pmlt::Attempt(kRate, kAttempt));
        break;
      case Request::Verify:
        admit(pmlt::Attempt(key, kRate, kAttempt));
        break;
      case Request::Enroll:
        board::show("enroll", enroll(key));
        break;
      case Request::Remove:
        board::show("remove", gallery.remove(key));
        break;
      case Request::Import:
        board::show("import", gallery.import_records(board::records(), transfer));
        break;
    }
    while (gallery.untidy() && gallery.tidy() == Status::Ok) {
    }
  }
}

}  // namespace

int run() {
  const Status started = start();
  board::show("start", started);
  if (started != Status::Ok) return 1;  // The door stays shut.
  serve();
  return 0;
}
