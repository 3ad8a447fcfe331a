/* The engine for firmware in C (docs/integration.md). Compile pmlt.cpp as C++17 and link it: it
 * needs no C++ library. The names and the rules are those of the C++ headers.
 *
 * Nothing is allocated. The caller owns each object and buffer, and keeps it in place while it is
 * in use. An object that is zeroed, or failed to open, refuses every call. Threads can share a
 * model; every other object serves one thread at a time. Zeroed or null options are the defaults.
 */
#ifndef PMLT_H
#define PMLT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As in pmlt/core/status.hpp, which explains each. The numbers are stable. The hundreds group them:
 * 1xx refused, 2xx a bad call, 3xx no usable face, 4xx storage, 5xx the model. */
typedef int32_t pmlt_status;
enum {
  PMLT_OK = 0,
  PMLT_NO_MATCH = 100,
  PMLT_UNKNOWN_PERSON = 101,
  PMLT_MATCHES_OTHER = 102,
  PMLT_NOT_OWNER = 103,
  PMLT_NOT_LIVE = 104,
  PMLT_AWAITING_LIVENESS = 105,
  PMLT_TOO_MANY_PICTURES = 106,
  PMLT_KEY_UNAVAILABLE = 107,
  PMLT_BAD_ARGUMENT = 200,
  PMLT_WORKSPACE_TOO_SMALL = 201,
  PMLT_BAD_FRAME = 202,
  PMLT_BAD_LANDMARKS = 203,
  PMLT_RATE_OUT_OF_RANGE = 204,
  PMLT_OTHER_MODEL = 205,
  PMLT_NO_LOCATOR = 206,
  PMLT_BAD_KEY = 207,
  PMLT_DATA_TOO_LONG = 208,
  PMLT_BAD_GEOMETRY = 209,
  PMLT_SECRET_NEEDED = 210,
  PMLT_WRONG_SECRET = 211,
  PMLT_NOT_SEALED = 212,
  PMLT_NOT_AN_EXPORT = 213,
  PMLT_EXPORT_DAMAGED = 214,
  PMLT_EXPORT_LACKS_MAPS = 215,
  PMLT_FORMAT_TOO_NEW = 216,
  PMLT_SITE_TOO_SMALL = 217,
  PMLT_NO_FACE = 300,
  PMLT_TOO_SMALL = 301,
  PMLT_TOO_DARK = 302,
  PMLT_TOO_BRIGHT = 303,
  PMLT_BLURRED = 304,
  PMLT_TURNED_AWAY = 305,
  PMLT_NOT_A_FACE = 306,
  PMLT_SEVERAL_FACES = 307,
  PMLT_STORAGE_FAILED = 400,
  PMLT_NO_GALLERY = 401,
  PMLT_NOT_BLANK = 402,
  PMLT_STORE_DAMAGED = 403,
  PMLT_RECORD_DAMAGED = 404,
  PMLT_STORE_FULL = 405,
  PMLT_INDEX_FULL = 406,
  PMLT_UNTIDY = 407,
  PMLT_READ_ONLY = 408,
  PMLT_SEAL_FAILED = 409,
  PMLT_FILE_REPLACED = 410,
  PMLT_NOT_A_MODEL = 500,
  PMLT_MODEL_TRUNCATED = 501,
  PMLT_MODEL_DAMAGED = 502,
  PMLT_MODEL_TOO_NEW = 503,
  PMLT_MODEL_INVALID = 504,
  PMLT_MODEL_MISALIGNED = 505,
  PMLT_MODEL_UNSIGNED = 506,
  PMLT_BAD_SIGNATURE = 507,
  PMLT_MODEL_TOO_OLD = 508,
  PMLT_SELF_TEST_FAILED = 509,
  PMLT_MODEL_ALTERED = 510,
  PMLT_RECIPE_LEFT_OUT = 511
};
const char* pmlt_reason(pmlt_status status);  /* a stable word for programs and logs */
const char* pmlt_message(pmlt_status status); /* a sentence for people */

/* clang-format off */
typedef struct { uint64_t opaque[256]; } pmlt_model;
typedef struct { uint64_t opaque[4]; } pmlt_engine;
typedef struct { uint64_t opaque[20]; } pmlt_face;
typedef struct { uint64_t opaque[256]; } pmlt_gallery;
typedef struct { uint64_t opaque[48]; } pmlt_attempt;
/* clang-format on */

/* ---- Models */

typedef struct {
  /* True only if the 64 bytes of `signature` are the key's Ed25519 signature of the message. */
  bool (*verify)(void* context, const uint8_t* key, const uint8_t* message, size_t size,
                 const uint8_t* signature);
  const uint8_t* keys; /* 32 bytes each, end to end */
  size_t key_count;
  uint32_t oldest_revision;
  void* context;
} pmlt_verifier;

/* `file` starts at a multiple of 4 bytes. With a verifier, only a model that it accepts opens. */
pmlt_status pmlt_model_open(pmlt_model* model, const void* file, size_t size,
                            const pmlt_verifier* verifier);
/* `pmlt export` gives these as constants. */
size_t pmlt_model_workspace_bytes(const pmlt_model* model);
size_t pmlt_model_template_bytes(const pmlt_model* model);
size_t pmlt_model_self_test_bytes(const pmlt_model* model);
/* 0 unless it was opened with a verifier. */
uint32_t pmlt_model_revision(const pmlt_model* model);

/* ---- Frames and faces */

enum {
  PMLT_GREY8,
  PMLT_GREY16,
  PMLT_RGB,
  PMLT_BGR,
  PMLT_RGB565_LITTLE,
  PMLT_RGB565_BIG,
  PMLT_YUYV,
  PMLT_NV12,
  PMLT_NV21
};

typedef struct {
  const void* pixels;
  size_t size;           /* of the buffer */
  int32_t width, height; /* as stored, before any turn */
  int32_t format;
  size_t stride;         /* bytes from row to row; 0 for packed rows */
  int32_t bits;          /* PMLT_GREY16 only: 10 to 16 */
  int32_t quarter_turns; /* clockwise turns that make the picture upright */
  bool mirrored;         /* flip left and right after the turns */
} pmlt_frame;

/* x and y of the eyes, the nose tip and the mouth corners, in 256ths of a pixel. */
typedef struct {
  int32_t points[5][2];
  int32_t count; /* 5 or 3 */
} pmlt_landmarks;

typedef struct {
  pmlt_landmarks landmarks;
  int32_t size;       /* the face's width, in 256ths of a pixel */
  int32_t confidence; /* 0 to 100 */
} pmlt_detection;

typedef struct {
  const pmlt_landmarks* landmarks; /* Null lets the locator choose the largest face. */
  int32_t smallest_face;           /* a width in pixels; 0 for a fifth of the shorter side */
} pmlt_extract_options;

pmlt_status pmlt_engine_open(pmlt_engine* engine, const pmlt_model* model, void* workspace,
                             size_t size);
/* `scratch` has pmlt_model_self_test_bytes(), and is free again afterwards. */
pmlt_status pmlt_engine_self_test(pmlt_engine* engine, void* scratch, size_t size);
/* Up to `room` faces, and at most 16, largest first. */
pmlt_status pmlt_engine_locate(pmlt_engine* engine, const pmlt_frame* frame, int32_t smallest_face,
                               pmlt_detection* faces, size_t room, size_t* count);
/* `storage` has pmlt_model_template_bytes(). After a failure, the face matches no one. */
pmlt_status pmlt_engine_extract(pmlt_engine* engine, const pmlt_frame* frame, pmlt_face* face,
                                void* storage, size_t size, const pmlt_extract_options* options);

typedef struct {
  pmlt_status recognition; /* PMLT_OK, or why the face cannot be recognised */
  pmlt_status enrolment;   /* the same, but stricter */
  uint8_t overall;         /* 0 to 100; enrolment needs 50 */
} pmlt_quality;

/* To choose the best of several frames for an enrolment. */
pmlt_quality pmlt_face_quality(const pmlt_face* face);

/* ---- Galleries */

/* As pmlt::Storage in pmlt/store/storage.hpp. A callback returns false if it failed. */
typedef struct {
  void* context;
  uint64_t size;
  uint32_t erase_bytes;
  uint32_t program_bytes;
  bool (*read)(void* context, uint64_t offset, uint8_t* out, size_t size);
  bool (*program)(void* context, uint64_t offset, const uint8_t* data, size_t size);
  bool (*erase)(void* context, uint64_t offset);
  bool (*sync)(void* context); /* null if whatever is written survives a power cut at once */
} pmlt_storage;

/* As pmlt::Sealer in pmlt/gallery/record.hpp. `tag` has 40 bytes. */
typedef struct {
  void* context;
  bool (*seal)(void* context, const uint8_t* bound, size_t bound_size, uint8_t* text, size_t size,
               uint8_t* tag);
  bool (*open)(void* context, const uint8_t* bound, size_t bound_size, uint8_t* text, size_t size,
               const uint8_t* tag);
} pmlt_sealer;

typedef struct {
  uint32_t pictures; /* the capacity; 0 for 100 pictures and 64 removals */
  uint32_t removed;
  pmlt_sealer sealer;
  bool tidy_by_hand;
  bool codes_only; /* Only pmlt_gallery_create() reads it. */
} pmlt_gallery_options;

/* Enough memory for a gallery of that capacity. For codes only, `template_bytes` is 128. */
#define PMLT_GALLERY_MEMORY_BYTES(pictures, removed, template_bytes, storage_bytes) \
  (200 * (pictures) + 48 * (removed) + (template_bytes) + (storage_bytes) / 256 + 1536)

typedef struct {
  int64_t date;     /* seconds since 1970, or 0 */
  bool force;       /* Skip the checks of quality, of other people and of the owner. */
  bool replace;     /* Erase the person's other pictures. */
  const void* data; /* the application's field, up to 64 bytes; null leaves it as it is */
  size_t data_size;
} pmlt_enroll_options;

typedef struct {
  char key[65];  /* ends with a zero */
  char data[65]; /* likewise */
  uint8_t data_size;
} pmlt_person;

typedef struct {
  bool accepted; /* The door opens on this and on nothing else. */
  pmlt_status reason;
  pmlt_person person;       /* empty unless accepted */
  int32_t score, threshold; /* Q16: one stranger in 10^score scores as high */
  bool extrapolated;
  uint8_t quality; /* 0 to 100 */
} pmlt_decision;

typedef struct {
  const char* only;          /* this one person, enrolled or removed; null for everything */
  bool codes_only;           /* for galleries that keep no maps */
  bool removals_only;        /* Such an export suits a gallery of any model. */
  const pmlt_sealer* sealer; /* null for the gallery's own */
} pmlt_export_options;

/* What an export or an import did, in people. */
typedef struct {
  uint32_t people, removals; /* written */
  uint32_t current;          /* import: the gallery has this version or a later one */
  uint32_t barred;           /* import: kept out, because they were removed here */
  uint32_t damaged;          /* export: left out, because their record is damaged */
  uint32_t conflicts;        /* import: changed both here and there, so that one change is lost */
  char conflict[65];         /* the key of the first of those */
} pmlt_transfer;

pmlt_status pmlt_gallery_open(pmlt_gallery* gallery, pmlt_engine* engine,
                              const pmlt_storage* storage, void* memory, size_t size,
                              const pmlt_gallery_options* options);
/* Never overwrites a record, so it is safe to call after PMLT_NO_GALLERY. */
pmlt_status pmlt_gallery_create(pmlt_gallery* gallery, pmlt_engine* engine,
                                const pmlt_storage* storage, void* memory, size_t size,
                                const pmlt_gallery_options* options);
pmlt_status pmlt_gallery_enroll(pmlt_gallery* gallery, const char* key, const pmlt_face* face,
                                const pmlt_enroll_options* options);
/* `date` is as for an enrolment. It also bars one that was renewed elsewhere before then. */
pmlt_status pmlt_gallery_remove(pmlt_gallery* gallery, const char* key, int64_t date);

/* A stranger gets in at one attempt in `one_in`. */
pmlt_decision pmlt_gallery_verify(pmlt_gallery* gallery, const char* key, const pmlt_face* face,
                                  uint32_t one_in);
pmlt_decision pmlt_gallery_identify(pmlt_gallery* gallery, const pmlt_face* face, uint32_t one_in);

uint32_t pmlt_gallery_people(const pmlt_gallery* gallery);
/* How many more pictures fit in the storage. */
uint32_t pmlt_gallery_room(const pmlt_gallery* gallery);
/* To list everyone, try each position below the count. Some answer PMLT_UNKNOWN_PERSON. */
uint32_t pmlt_gallery_positions(const pmlt_gallery* gallery);
pmlt_status pmlt_gallery_person(const pmlt_gallery* gallery, uint32_t position,
                                pmlt_person* person);

/* Each callback returns false unless it moved all `size` bytes. `transfer` may be null. */
pmlt_status pmlt_gallery_export(pmlt_gallery* gallery,
                                bool (*write)(void* context, const uint8_t* data, size_t size),
                                void* context, const pmlt_export_options* options,
                                pmlt_transfer* transfer);
/* Applies all of an export or none of it. A null sealer stands for the gallery's own. */
pmlt_status pmlt_gallery_import(pmlt_gallery* gallery,
                                bool (*read)(void* context, uint8_t* out, size_t size),
                                void* context, const pmlt_sealer* sealer, pmlt_transfer* transfer);
/* Equal for galleries that hold the same people. */
uint64_t pmlt_gallery_digest(const pmlt_gallery* gallery);

/* When the door is idle, tidy while the gallery is untidy. Each step is short. */
bool pmlt_gallery_untidy(const pmlt_gallery* gallery);
pmlt_status pmlt_gallery_tidy(pmlt_gallery* gallery);
/* Damaged records that are known so far. Inspecting a position reads and checks all of it. */
uint32_t pmlt_gallery_damage(const pmlt_gallery* gallery);
pmlt_status pmlt_gallery_inspect(pmlt_gallery* gallery, uint32_t position);
pmlt_status pmlt_gallery_repair(pmlt_gallery* gallery);

/* ---- Attempts: the rate holds for all the frames of one person at the door */

typedef struct {
  uint32_t frames;     /* the most that it takes; 0 for 5 */
  bool needs_liveness; /* Accept no one until pmlt_attempt_liveness(attempt, true). */
} pmlt_attempt_options;

void pmlt_attempt_identify(pmlt_attempt* attempt, uint32_t one_in,
                           const pmlt_attempt_options* options);
void pmlt_attempt_verify(pmlt_attempt* attempt, const char* key, uint32_t one_in,
                         const pmlt_attempt_options* options);
void pmlt_attempt_add(pmlt_attempt* attempt, pmlt_gallery* gallery, const pmlt_face* face);
void pmlt_attempt_liveness(pmlt_attempt* attempt, bool live);
bool pmlt_attempt_done(const pmlt_attempt* attempt);
pmlt_decision pmlt_attempt_decision(const pmlt_attempt* attempt);

#ifdef __cplusplus
}
#endif
#endif
