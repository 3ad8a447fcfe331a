#include "pmlt.h"

#include <new>

#include "pmlt/pmlt.hpp"

namespace {

using namespace pmlt;

constexpr pmlt_status number(Status status) { return static_cast<pmlt_status>(status); }

static_assert(PMLT_NV21 == static_cast<int>(PixelFormat::Nv21));
static_assert(sizeof(pmlt_landmarks) == sizeof(Landmarks));
static_assert(sizeof(pmlt_detection) == sizeof(Detection));
static_assert(sizeof pmlt_person::key == sizeof Text::bytes);

constexpr bool gallery_bytes_suffice() {
  for (uint32_t pictures = 1; pictures < 200'000; pictures += 1 + pictures / 8) {
    for (const uint32_t removed : std::initializer_list<uint32_t>{0, 64, 1025, pictures}) {
      for (const uint32_t bytes : {128U, 4224U, 50'000U}) {
        if (PMLT_GALLERY_MEMORY_BYTES(pictures, removed, bytes, 8192 * pictures) <
            Gallery::memory_bytes({pictures, removed}, bytes, uint64_t{8192} * pictures)) {
          return false;
        }
      }
    }
  }
  return true;
}
static_assert(gallery_bytes_suffice());

struct TrustedModel : Model {
  uint32_t revision = 0;
};

// A C object holds its own address and then the C++ one, so a zeroed or copied object is known.
template <class T, class Opaque, class... Arguments>
T* make(Opaque* object, Arguments... arguments) {
  static_assert(sizeof(T) + sizeof(uint64_t) <= sizeof(Opaque) && alignof(T) <= alignof(Opaque));
  if (object == nullptr) return nullptr;
  object->opaque[0] = reinterpret_cast<uintptr_t>(object);
  return new (object->opaque + 1) T(arguments...);
}

template <class T, class Opaque>
T* held(Opaque* object) {
  if (object == nullptr || object->opaque[0] != reinterpret_cast<uintptr_t>(object)) return nullptr;
  return std::launder(reinterpret_cast<T*>(object->opaque + 1));
}

// Calls `use` with the C++ object. Without one, a status is BadArgument and anything else is zero.
template <class T, class Opaque, class Use>
auto with(Opaque* object, Use use) {
  T* inner = held<T>(object);
  using Result = decltype(use(*inner));
  if constexpr (std::is_same_v<Result, Status>) {
    return number(inner != nullptr ? use(*inner) : Status::BadArgument);
  } else {
    return inner != nullptr ? use(*inner) : Result{};
  }
}

template <class Use>
size_t model_size(const pmlt_model* model, Use size) {
  return with<const TrustedModel>(model, [&](const Model& m) { return m.is_open() ? size(m) : 0; });
}

template <class T>
T or_zero(const T* value) {
  return value != nullptr ? *value : T{};
}

MutableBytes buffer(void* data, size_t size) {
  return {static_cast<uint8_t*>(data), data != nullptr ? size : 0};
}

std::string_view text(const char* key) { return key != nullptr ? key : ""; }

Frame from_c(const pmlt_frame* given) {
  const pmlt_frame c = or_zero(given);
  if (c.format < 0 || c.format > PMLT_NV21) return {};
  Frame frame{{static_cast<const uint8_t*>(c.pixels), c.size}, c.width, c.height};
  frame.format = static_cast<PixelFormat>(c.format);
  frame.stride = c.stride;
  frame.bits = c.bits;
  frame.quarter_turns = c.quarter_turns;
  frame.mirrored = c.mirrored;
  return frame;
}

Sealer from_c(const pmlt_sealer& c) { return {c.context, c.seal, c.open}; }

Face from_c(const pmlt_face* face) {
  const auto* inner = held<const Face>(face);
  return inner != nullptr ? *inner : Face(MutableBytes{});
}

AttemptOptions from_c(const pmlt_attempt_options* given) {
  const pmlt_attempt_options c = or_zero(given);
  return {c.frames != 0 ? c.frames : AttemptOptions{}.frames, c.needs_liveness};
}

pmlt_person to_c(const Text& key, const Text& data) {
  pmlt_person person{{}, {}, data.size};
  std::memcpy(person.key, key.bytes, sizeof key.bytes);
  std::memcpy(person.data, data.bytes, sizeof data.bytes);
  return person;
}

pmlt_decision to_c(const Decision& d) {
  return {d.accepted(),      number(d.reason),         to_c(d.person, d.data), d.score,
          d.threshold.score, d.threshold.extrapolated, d.quality.overall};
}

Matcher matcher(pmlt_gallery* gallery) {
  auto* inner = held<Gallery>(gallery);
  return inner != nullptr ? inner->matcher() : Matcher(Status::BadArgument);
}

pmlt_status start(decltype(&Gallery::open) how, pmlt_gallery* gallery, pmlt_engine* engine,
                  const pmlt_storage* storage, MutableBytes memory,
                  const pmlt_gallery_options* given) {
  auto* inner = make<Gallery>(gallery);
  if (inner == nullptr || storage == nullptr) return PMLT_BAD_ARGUMENT;
  const pmlt_gallery_options c = or_zero(given);
  GalleryOptions options;
  if (c.pictures != 0) options.capacity = {c.pictures, c.removed};
  options.sealer = from_c(c.sealer);
  options.tidy_by_hand = c.tidy_by_hand;
  options.codes_only = c.codes_only;
  const Storage flash{storage->context,       storage->size, storage->erase_bytes,
                      storage->program_bytes, storage->read, storage->program,
                      storage->erase,         storage->sync};
  return with<Engine>(engine, [&](Engine& e) { return (inner->*how)(e, flash, memory, options); });
}

template <class Move>
pmlt_status move_records(pmlt_gallery* gallery, const pmlt_sealer* sealer, pmlt_transfer* out,
                         Move move) {
  const Sealer other = from_c(or_zero(sealer));
  Transfer done;
  const pmlt_status status = with<Gallery>(
      gallery, [&](Gallery& g) { return move(g, sealer != nullptr ? &other : nullptr, done); });
  if (out != nullptr) {
    *out = {done.people, done.removals, done.current, done.barred, done.damaged, done.conflicts,
            {}};
    std::memcpy(out->conflict, done.conflict.bytes, sizeof out->conflict);
  }
  return status;
}

Status named(pmlt_status status) {
  return static_cast<Status>(status >= 0 && status < UINT16_MAX ? status : UINT16_MAX);
}

}  // namespace

const char* pmlt_reason(pmlt_status status) { return reason(named(status)); }
const char* pmlt_message(pmlt_status status) { return message(named(status)); }

pmlt_status pmlt_model_open(pmlt_model* model, const void* file, size_t size,
                            const pmlt_verifier* verifier) {
  auto* inner = make<TrustedModel>(model);
  if (inner == nullptr || file == nullptr) return PMLT_BAD_ARGUMENT;
  const Bytes bytes{static_cast<const uint8_t*>(file), size};
  if (verifier == nullptr) return number(inner->open(bytes));
  pmlt_verifier given = *verifier;
  if (given.verify == nullptr || given.keys == nullptr) return PMLT_BAD_ARGUMENT;
  const auto verify = [](void* context, const PublicKey& key, Bytes body, const uint8_t* proof) {
    const auto& c = *static_cast<pmlt_verifier*>(context);
    return c.verify(c.context, key.bytes, body.data, body.size, proof);
  };
  const Span<const PublicKey> keys{reinterpret_cast<const PublicKey*>(given.keys), given.key_count};
  const Verifier trusted{verify, keys, given.oldest_revision, &given};
  Status status = inner->open(bytes, &trusted);
  Signature signature;
  if (status == Status::Ok) status = read_signature(inner->container(), signature);
  inner->revision = signature.revision;
  return number(status);
}

size_t pmlt_model_workspace_bytes(const pmlt_model* model) {
  return model_size(model, [](const Model& m) { return m.workspace_bytes(); });
}

size_t pmlt_model_template_bytes(const pmlt_model* model) {
  return model_size(model, [](const Model& m) { return m.template_bytes(); });
}

size_t pmlt_model_self_test_bytes(const pmlt_model* model) {
  return model_size(model, [](const Model& m) { return self_test_bytes(m.template_bytes()); });
}

uint32_t pmlt_model_revision(const pmlt_model* model) {
  return with<const TrustedModel>(model, [](const TrustedModel& m) { return m.revision; });
}

pmlt_status pmlt_engine_open(pmlt_engine* engine, const pmlt_model* model, void* workspace,
                             size_t size) {
  auto* inner = make<Engine>(engine);
  if (inner == nullptr) return PMLT_BAD_ARGUMENT;
  return with<const TrustedModel>(
      model, [&](const Model& m) { return inner->open(m, buffer(workspace, size)); });
}

pmlt_status pmlt_engine_self_test(pmlt_engine* engine, void* scratch, size_t size) {
  return with<Engine>(engine, [&](Engine& e) { return self_test(e, buffer(scratch, size)); });
}

pmlt_status pmlt_engine_locate(pmlt_engine* engine, const pmlt_frame* frame, int32_t smallest_face,
                               pmlt_detection* faces, size_t room, size_t* count) {
  if (count == nullptr) return PMLT_BAD_ARGUMENT;
  *count = 0;
  if (faces == nullptr) return PMLT_BAD_ARGUMENT;
  Detection found[16];
  LocateOptions options;
  options.smallest_face = smallest_face;
  const pmlt_status status = with<Engine>(engine, [&](Engine& e) {
    return e.locate(from_c(frame), {found, std::min(room, std::size(found))}, *count, options);
  });
  std::memcpy(faces, found, *count * sizeof *faces);
  return status;
}

pmlt_status pmlt_engine_extract(pmlt_engine* engine, const pmlt_frame* frame, pmlt_face* face,
                                void* storage, size_t size, const pmlt_extract_options* options) {
  auto* inner = make<Face>(face, buffer(storage, size));
  if (inner == nullptr) return PMLT_BAD_ARGUMENT;
  const pmlt_extract_options c = or_zero(options);
  Landmarks landmarks;
  ExtractOptions chosen;
  chosen.locate.smallest_face = c.smallest_face;
  if (c.landmarks != nullptr) {
    std::memcpy(static_cast<void*>(&landmarks), c.landmarks, sizeof landmarks);
    chosen.landmarks = &landmarks;
  }
  return with<Engine>(engine, [&](Engine& e) { return e.extract(from_c(frame), *inner, chosen); });
}

pmlt_quality pmlt_face_quality(const pmlt_face* face) {
  const Quality quality = from_c(face).quality;
  return {number(quality.recognition), number(quality.enrolment), quality.overall};
}

pmlt_status pmlt_gallery_open(pmlt_gallery* gallery, pmlt_engine* engine,
                              const pmlt_storage* storage, void* memory, size_t size,
                              const pmlt_gallery_options* options) {
  return start(&Gallery::open, gallery, engine, storage, buffer(memory, size), options);
}

pmlt_status pmlt_gallery_create(pmlt_gallery* gallery, pmlt_engine* engine,
                                const pmlt_storage* storage, void* memory, size_t size,
                                const pmlt_gallery_options* options) {
  return start(&Gallery::create, gallery, engine, storage, buffer(memory, size), options);
}

pmlt_status pmlt_gallery_enroll(pmlt_gallery* gallery, const char* key, const pmlt_face* face,
                                const pmlt_enroll_options* options) {
  const pmlt_enroll_options c = or_zero(options);
  EnrollOptions chosen;
  chosen.force = c.force;
  if (c.replace) chosen.replace = EnrollOptions::kAll;
  if (c.data != nullptr) chosen.data.emplace(static_cast<const char*>(c.data), c.data_size);
  return with<Gallery>(
      gallery, [&](Gallery& g) { return g.enroll(text(key), from_c(face), c.date, chosen); });
}

pmlt_status pmlt_gallery_remove(pmlt_gallery* gallery, const char* key, int64_t date) {
  return with<Gallery>(gallery, [&](Gallery& g) { return g.remove(text(key), date); });
}

pmlt_decision pmlt_gallery_verify(pmlt_gallery* gallery, const char* key, const pmlt_face* face,
                                  uint32_t one_in) {
  return to_c(matcher(gallery).verify(text(key), from_c(face), Rate::one_in(one_in)));
}

pmlt_decision pmlt_gallery_identify(pmlt_gallery* gallery, const pmlt_face* face, uint32_t one_in) {
  return to_c(matcher(gallery).identify(from_c(face), Rate::one_in(one_in)));
}

uint32_t pmlt_gallery_people(const pmlt_gallery* gallery) {
  return with<const Gallery>(gallery, [](const Gallery& g) { return g.people(); });
}

uint32_t pmlt_gallery_room(const pmlt_gallery* gallery) {
  return with<const Gallery>(gallery, [](const Gallery& g) { return g.room(); });
}

uint32_t pmlt_gallery_positions(const pmlt_gallery* gallery) {
  return with<const Gallery>(gallery, [](const Gallery& g) { return g.positions(); });
}

pmlt_status pmlt_gallery_person(const pmlt_gallery* gallery, uint32_t position,
                                pmlt_person* person) {
  if (person == nullptr) return PMLT_BAD_ARGUMENT;
  PersonInfo info;
  const pmlt_status status =
      with<const Gallery>(gallery, [&](const Gallery& g) { return g.person(position, info); });
  *person = to_c(info.key, info.data);
  return status;
}

pmlt_status pmlt_gallery_export(pmlt_gallery* gallery, bool (*write)(void*, const uint8_t*, size_t),
                                void* context, const pmlt_export_options* options,
                                pmlt_transfer* transfer) {
  const pmlt_export_options c = or_zero(options);
  const std::string_view only = text(c.only);
  ExportOptions chosen;
  chosen.only = {&only, c.only != nullptr ? 1U : 0U};
  chosen.codes_only = c.codes_only;
  chosen.removals_only = c.removals_only;
  return move_records(gallery, c.sealer, transfer,
                      [&](Gallery& g, const Sealer* by, Transfer& done) {
                        chosen.sealer = by;
                        return g.export_records({context, write}, done, chosen);
                      });
}

pmlt_status pmlt_gallery_import(pmlt_gallery* gallery, bool (*read)(void*, uint8_t*, size_t),
                                void* context, const pmlt_sealer* sealer, pmlt_transfer* transfer) {
  return move_records(gallery, sealer, transfer, [&](Gallery& g, const Sealer* by, Transfer& done) {
    return g.import_records({context, read}, done, by);
  });
}

uint64_t pmlt_gallery_digest(const pmlt_gallery* gallery) {
  return with<const Gallery>(gallery, [](const Gallery& g) { return g.digest(); });
}

bool pmlt_gallery_untidy(const pmlt_gallery* gallery) {
  return with<const Gallery>(gallery, [](const Gallery& g) { return g.untidy(); });
}

pmlt_status pmlt_gallery_tidy(pmlt_gallery* gallery) {
  return with<Gallery>(gallery, [](Gallery& g) { return g.tidy(); });
}

uint32_t pmlt_gallery_damage(const pmlt_gallery* gallery) {
  const Damage damage = with<const Gallery>(gallery, [](const Gallery& g) { return g.damage(); });
  return damage.unreadable + damage.records;
}

pmlt_status pmlt_gallery_inspect(pmlt_gallery* gallery, uint32_t position) {
  return with<Gallery>(gallery, [&](Gallery& g) { return g.inspect(position); });
}

pmlt_status pmlt_gallery_repair(pmlt_gallery* gallery) {
  return with<Gallery>(gallery, [](Gallery& g) { return g.repair(); });
}

void pmlt_attempt_identify(pmlt_attempt* attempt, uint32_t one_in,
                           const pmlt_attempt_options* options) {
  make<Attempt>(attempt, Rate::one_in(one_in), from_c(options));
}

void pmlt_attempt_verify(pmlt_attempt* attempt, const char* key, uint32_t one_in,
                         const pmlt_attempt_options* options) {
  make<Attempt>(attempt, text(key), Rate::one_in(one_in), from_c(options));
}

void pmlt_attempt_add(pmlt_attempt* attempt, pmlt_gallery* gallery, const pmlt_face* face) {
  auto* inner = held<Attempt>(attempt);
  if (inner != nullptr) static_cast<void>(inner->add(matcher(gallery), from_c(face)));
}

void pmlt_attempt_liveness(pmlt_attempt* attempt, bool live) {
  auto* inner = held<Attempt>(attempt);
  if (inner != nullptr) inner->liveness(live);
}

bool pmlt_attempt_done(const pmlt_attempt* attempt) {
  const auto* inner = held<const Attempt>(attempt);
  return inner == nullptr || inner->done();
}

pmlt_decision pmlt_attempt_decision(const pmlt_attempt* attempt) {
  const auto* inner = held<const Attempt>(attempt);
  Decision refusal;
  refusal.reason = Status::BadArgument;
  return to_c(inner != nullptr ? inner->decision() : refusal);
}
