// Every outcome that the engine can report.
#pragma once

#include <cstdint>

// X(name, number, reason, message). Numbers and reasons are stable. The hundreds group them:
// 1xx the person or change was refused, 2xx a bad call, 3xx no usable face, 4xx storage,
// 5xx the model.
#define PMLT_STATUSES(X)                                                                           \
  X(Ok, 0, "ok", "done")                                                                           \
  X(NoMatch, 100, "no_match", "the face does not match")                                           \
  X(UnknownPerson, 101, "unknown_person", "no one is enrolled under this key")                     \
  X(MatchesOther, 102, "matches_other", "the face matches someone else in the gallery")            \
  X(NotOwner, 103, "not_owner", "the face does not match this person's other pictures")            \
  X(NotLive, 104, "not_live", "the liveness check failed")                                         \
  X(AwaitingLiveness, 105, "awaiting_liveness", "the face matches, but liveness is not confirmed") \
  X(TooManyPictures, 106, "too_many_pictures", "a person can have at most 255 pictures")           \
  X(KeyUnavailable, 107, "key_unavailable", "this key cannot be used in this gallery")             \
  X(BadArgument, 200, "bad_argument", "an argument is missing or out of range")                    \
  X(WorkspaceTooSmall, 201, "workspace_too_small", "a buffer is smaller than the model needs")     \
  X(BadFrame, 202, "bad_frame", "the frame's size, stride, format or buffer length is wrong")      \
  X(BadLandmarks, 203, "bad_landmarks", "the landmarks do not describe a face in this picture")    \
  X(RateOutOfRange, 204, "rate_out_of_range",                                                      \
    "the false-accept rate must be at most 0.1, and at least 1e-9 for each comparison")            \
  X(OtherModel, 205, "other_model", "the template was made by another model")                      \
  X(NoLocator, 206, "no_locator", "the model has no locator, so landmarks must be supplied")       \
  X(BadKey, 207, "bad_key", "a person's key must have 1 to 64 bytes, none zero")                   \
  X(DataTooLong, 208, "data_too_long", "a person's data can have at most 64 bytes")                \
  X(BadGeometry, 209, "bad_geometry",                                                              \
    "the storage's size, erase size or program unit is unsuitable")                                \
  X(SecretNeeded, 210, "secret_needed", "this needs the secret key of an encrypted gallery")       \
  X(WrongSecret, 211, "wrong_secret", "the secret key is not the one that encrypted this")         \
  X(NotSealed, 212, "not_sealed", "a secret key was given, but this is not encrypted")             \
  X(NotAnExport, 213, "not_an_export", "this is not an export from a pmlt gallery")                \
  X(ExportDamaged, 214, "export_damaged", "the export is cut short, damaged or forged")            \
  X(ExportLacksMaps, 215, "export_lacks_maps",                                                     \
    "the export has short codes only, unlike the gallery")                                         \
  X(FormatTooNew, 216, "format_too_new", "the gallery or export needs a newer release of pmlt")    \
  X(SiteTooSmall, 217, "site_too_small", "a frozen background needs at least 8 people")            \
  X(NoFace, 300, "no_face", "no face was found")                                                   \
  X(TooSmall, 301, "too_small", "the face is too small")                                           \
  X(TooDark, 302, "too_dark", "the face is too dark")                                              \
  X(TooBright, 303, "too_bright", "the face is too bright")                                        \
  X(Blurred, 304, "blurred", "the face is blurred")                                                \
  X(TurnedAway, 305, "turned_away", "the face is turned away")                                     \
  X(NotAFace, 306, "not_a_face", "this does not look like a face")                                 \
  X(SeveralFaces, 307, "several_faces", "there are several faces of similar size")                 \
  X(StorageFailed, 400, "storage_failed", "the storage could not be read or written")              \
  X(NoGallery, 401, "no_gallery", "the storage holds no gallery, or its label is destroyed")       \
  X(NotBlank, 402, "not_blank", "the storage is not blank, so no gallery was created on it")       \
  X(StoreDamaged, 403, "store_damaged", "a part of the gallery is damaged or missing")             \
  X(RecordDamaged, 404, "record_damaged", "the person's record is damaged")                        \
  X(StoreFull, 405, "store_full", "there is no room left in the storage")                          \
  X(IndexFull, 406, "index_full", "the gallery has more pictures or people than its capacity")     \
  X(Untidy, 407, "untidy", "the gallery must be tidied before the next change")                    \
  X(ReadOnly, 408, "read_only", "the gallery is read-only")                                        \
  X(SealFailed, 409, "seal_failed", "a record could not be encrypted")                             \
  X(FileReplaced, 410, "file_replaced",                                                            \
    "the gallery's file was moved or replaced while it was open")                                  \
  X(NotAModel, 500, "not_a_model", "this is not a pmlt model")                                     \
  X(ModelTruncated, 501, "model_truncated", "the model file is cut short")                         \
  X(ModelDamaged, 502, "model_damaged", "the model file is damaged: its checksum is wrong")        \
  X(ModelTooNew, 503, "model_too_new", "the model needs a newer release of pmlt")                  \
  X(ModelInvalid, 504, "model_invalid", "the model has a missing section or a value out of range") \
  X(ModelMisaligned, 505, "model_misaligned", "the model must start at a multiple of 4 bytes")     \
  X(ModelUnsigned, 506, "model_unsigned", "the model is not signed")                               \
  X(BadSignature, 507, "bad_signature", "the model's signature was not accepted")                  \
  X(ModelTooOld, 508, "model_too_old", "the model's revision is older than the oldest allowed")    \
  X(SelfTestFailed, 509, "self_test_failed", "the engine does not give the model's test results")  \
  X(ModelAltered, 510, "model_altered", "the model was changed without the gallery's secret key")  \
  X(RecipeLeftOut, 511, "recipe_left_out", "this build of the engine leaves out the model's recipe")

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
