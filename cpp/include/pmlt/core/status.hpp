// Every outcome that the engine can report.
#pragma once

#include <cstdint>

// X(name, number, reason, message). Numbers and reasons are stable. The hundreds group them:
// 1xx the person or change was refused, 2xx a bad call, 3xx no usable face, 4xx storage,
// 5xx the model.
#define PMLT_STATUSES(X)                                                                           \
  X(Ok, 0, "ok", "done")                                                                           \
  X(NoMatch, 100, "no_match", "the face does not match")                                           \
  X(BadArgument, 200, "bad_argument", "an argument is missing or out of range")                    \
  X(WorkspaceTooSmall, 201, "workspace_too_small", "a buffer is smaller than the model needs")     \
  X(BadFrame, 202, "bad_frame", "the frame's size, stride, format or buffer length is wrong")      \
  X(BadLandmarks, 203, "bad_landmarks", "the landmarks do not describe a face in this picture")    \
  X(RateOutOfRange, 204, "rate_out_of_range",                                                      \
    "the false-accept rate must be at most 0.1, and at least 1e-9 for each comparison")            \
  X(OtherModel, 205, "other_model", "the template was made by another model")                      \
  X(NoLocator, 206, "no_locator", "the model has no locator, so landmarks must be supplied")       \
  X(NoFace, 300, "no_face", "no face was found")                                                   \
  X(TooSmall, 301, "too_small", "the face is too small")                                           \
  X(TooDark, 302, "too_dark", "the face is too dark")                                              \
  X(TooBright, 303, "too_bright", "the face is too bright")                                        \
  X(Blurred, 304, "blurred", "the face is blurred")                                                \
  X(TurnedAway, 305, "turned_away", "the face is turned away")                                     \
  X(NotAFace, 306, "not_a_face", "this does not look like a face")                                 \
  X(SeveralFaces, 307, "several_faces", "there are several faces of similar size")                 \
  X(NotAModel, 500, "not_a_model", "this is not a pmlt model")                                     \
  X(ModelTruncated, 501, "model_truncated", "the model file is cut short")                         \
  X(ModelDamaged, 502, "model_damaged", "the model file is damaged: its checksum is wrong")        \
  X(ModelTooNew, 503, "model_too_new", "the model needs a newer release of pmlt")                  \
  X(ModelInvalid, 504, "model_invalid", "the model has a missing section or a value out of range") \
  X(ModelMisaligned, 505, "model_misaligned", "the model must start at a multiple of 4 bytes")     \
  X(ModelUnsigned, 506, "model_unsigned", "the model is not signed")                               \
  X(BadSignature, 507, "bad_signature", "the model's signature was not accepted")                  \
  X(ModelTooOld, 508, "model_too_old", "the model's revision is older than the oldest allowed")    \
  X(SelfTestFailed, 509, "self_test_failed", "the engine does not give the model's test results")

namespace pmlt {

// clang-format off
enum class [[nodiscard]] Status : uint16_t {
#define PMLT_ENTRY(name, number, reason, message) name = (number),
  PMLT_STATUSES(PMLT_ENTRY)
#undef PMLT_ENTRY
};

// A stable word for programs and logs.
constexpr const char* reason(Status status) {
  switch (status) {
#define PMLT_ENTRY(name, number, reason, message) case Status::name: return reason;
    PMLT_STATUSES(PMLT_ENTRY)
#undef PMLT_ENTRY
  }
  return "unknown";
}

// A sentence for people.
constexpr const char* message(Status status) {
  switch (status) {
#define PMLT_ENTRY(name, number, reason, message) case Status::name: return message;
    PMLT_STATUSES(PMLT_ENTRY)
#undef PMLT_ENTRY
  }
  return "unknown status";
}
// clang-format on

}  // namespace pmlt

// Returns a failure to the caller.
#define PMLT_TRY(call)                                                                \
  do {                                                                                \
    if (const ::pmlt::Status pmlt_tried = (call); pmlt_tried != ::pmlt::Status::Ok) { \
      return pmlt_tried;                                                              \
    }                                                                                 \
  } while (false)
