// The people whom a door knows (docs/gallery.md).
#pragma once

#include "pmlt/gallery/enrolment.hpp"
#include "pmlt/gallery/exchange.hpp"
#include "pmlt/gallery/roster.hpp"

namespace pmlt {

struct GalleryOptions {
  Capacity capacity;
  Sealer sealer;  // With one, everything personal is encrypted, and nothing else is accepted.
  // No call but tidy() erases or moves anything, so that each call is short. Until untidy() is
  // false, a removed person's bytes may remain and a change answers Untidy.
  bool tidy_by_hand = false;
  // Only create() reads these two.
  bool codes_only = false;
  bool keep_crops = false;  // to migrate to another model; needs a sealer
};

// Every change is whole or absent after a power cut, and lasts once it has answered Ok. After
// StorageFailed it may be either. A gallery serves one thread at a time, except through matcher().
class Gallery : public Roster {
 public:
  static constexpr int32_t kSmallestFrozenSite = 8;  // people

  // What open() needs, at any alignment. `template_bytes` is the model's; give kCodeBytes for a
  // gallery of codes only. One that keeps crops needs kCropBytes more.
  static constexpr size_t memory_bytes(Capacity capacity, size_t template_bytes,
                                       uint64_t storage_bytes) {
    const size_t map_bytes = template_bytes - kCodeBytes;
    const auto segments =
        static_cast<size_t>(storage_bytes / std::max<size_t>(journal::kSmallestSegment, map_bytes));
    return fixed_bytes(capacity) + records::Ledger::buffer_bytes(map_bytes) +
           Arena::bytes<journal::Segment>(segments);
  }

  // Never writes. The engine, the memory and the callbacks' contexts outlive the gallery.
  Status open(Engine& engine, const Storage& storage, MutableBytes memory,
              const GalleryOptions& options = {}) {
    engine_ = &engine;
    by_hand_ = options.tidy_by_hand;
    changing_ = false;
    return state_ = start(storage, memory, options);
  }

  // Makes an empty gallery and opens it. It answers NotBlank sooner than overwrite any record, so
  // it is safe to call whenever open() answers NoGallery.
  Status create(Engine& engine, const Storage& storage, MutableBytes memory,
                const GalleryOptions& options = {}) {
    state_ = Status::BadArgument;
    if (!engine.is_open() || memory.data == nullptr) return state_;
    if (options.keep_crops && !options.sealer.present()) return Status::SecretNeeded;
    if (memory.size < fixed_bytes(options.capacity)) return Status::WorkspaceTooSmall;
    const uint32_t flags = (options.codes_only ? 0U : records::kMap) |
                           (options.keep_crops ? records::kCrop : 0U) |
                           (options.sealer.present() ? records::Contents::kSealed : 0U);
    const records::Contents contents{engine.model().template_hash(),
                                     static_cast<uint32_t>(engine.model().map_bytes()), flags};
    uint64_t size = 0;
    PMLT_TRY(records::Ledger::create(storage, contents, options.sealer, memory, size));
    Storage grown = storage;
    grown.size = size;
    return open(engine, grown, memory, options);
  }

  // ---- Changes

  // Enrols a new person, or adds to or replaces the pictures of one who is there. Without pictures
  // it only erases options.replace or sets options.data.
  Status enroll(std::string_view key, Span<const NewPicture> pictures,
                const EnrollOptions& options = {}) {
    PMLT_TRY(check(engine_));
    return atomically([&] {
      return records::Enrolment(ledger_, *engine_, key, pictures, options).run(matcher());
    });
  }

  Status enroll(std::string_view key, const Face& face, int64_t date = 0,
                const EnrollOptions& options = {}) {
    const NewPicture picture{&face, date};
    return enroll(key, {&picture, 1}, options);
  }

  // Erases the person's templates, key and data. A hash of the key stays, to bar old exports.
  // With the `date`, it also bars an enrolment that was renewed elsewhere before then.
  Status remove(std::string_view key, int64_t date = 0) {
    const auto change = [&] {
      const records::Row* row = nullptr;
      records::Record record;
      const Status found = find(key, row, record);
      if (found != Status::RecordDamaged) PMLT_TRY(found);
      PMLT_TRY(
          write({row->id, records::not_before(row->version, date) | records::kRemoval}, nullptr));
      ledger_.store().release_damaged(false);
      return Status::Ok;
    };
    // If the slot that is kept back for this turns out to be spoilt, tidying makes it good.
    const Status status = atomically(change);
    return status == Status::StoreFull ? atomically(change) : status;
  }

  // Decides against this site from now on, whoever is enrolled. Exports carry it. Null goes back
  // to the site that adapts.
  Status freeze(const Site* site) {
    if (site != nullptr && site->people < kSmallestFrozenSite) return Status::SiteTooSmall;
    return atomically([&] {
      const records::Row* last = ledger_.index().find(records::kSiteId);
      records::Head head{records::kSiteId, last != nullptr ? last->version + 1 : 1};
      if (head.version == 0) return Status::KeyUnavailable;
      if (site == nullptr) return last != nullptr ? write(head, nullptr) : Status::Ok;
      head.parts = records::kSite;
      head.content = fnv1a(records::bytes_of(*site));
      return write(head, site);
    });
  }

  // Makes one transaction of the changes that `change` makes, if it returns Ok. They are in force
  // for the calls inside it. A refused one may be passed over, but a failure to write may not.
  template <class Change>
  Status atomically(Change change) {
    const bool outermost = !changing_;
    PMLT_TRY(outermost ? begin() : spoilt_);
    const uint32_t writes = ledger_.writes();
    const Status status = change();
    if (outermost) return finish(status);
    if (status == Status::StorageFailed || ledger_.writes() != writes) spoilt_ = status;
    return status;
  }

  // ---- Many doors

  Status export_records(const Sink& sink, Transfer& transfer, const ExportOptions& options = {}) {
    transfer = {};
    PMLT_TRY(state_);
    return records::Exporter(ledger_, sink, options, transfer).run();
  }

  // Applies all of an export or none of it. Applying it again, or an older one, changes nothing.
  // The export is opened by `sealer`, or without one by the gallery's own.
  Status import_records(const Source& source, Transfer& transfer, const Sealer* sealer = nullptr) {
    transfer = {};
    const Status status = atomically([&] {
      const Sealer& opener = sealer != nullptr ? *sealer : ledger_.sealer();
      PMLT_TRY(records::Importer(ledger_, source, opener, transfer).run());
      if (transfer.removals != 0) ledger_.store().release_damaged(false);
      return Status::Ok;
    });
    if (status != Status::Ok) transfer = {};
    return status;
  }

  // ---- Upkeep

  // Whether tidy() has work to do. A power cut can leave some, so call it when the door is idle.
  bool untidy() const { return is_open() && !changing_ && ledger_.store().untidy(); }

  // One step: it erases one block or copies one picture.
  Status tidy() {
    PMLT_TRY(state_);
    if (changing_) return Status::BadArgument;
    const Status status = ledger_.tidy();
    if (status != Status::Ok) state_ = ledger_.load();
    return status;
  }

  Status tidy_all() {
    while (untidy()) PMLT_TRY(tidy());
    return Status::Ok;
  }

  // Gives up what is unreadable: it is erased, and no longer reported. A head with one wrong byte
  // is put right. Any other damaged person is mended by an import or a new picture.
  Status repair() {
    PMLT_TRY(state_);
    if (changing_) return Status::BadArgument;
    const Status status = ledger_.store().replace_missing();
    PMLT_TRY(state_ = ledger_.load());
    PMLT_TRY(status);
    ledger_.store().release_damaged(true);
    if (by_hand_) return Status::Ok;
    PMLT_TRY(tidy_all());
    return state_ = ledger_.load();
  }

 private:
  static constexpr size_t fixed_bytes(Capacity capacity) {
    return Arena::kAlignment + records::Index::memory_bytes(capacity) +
           Matcher::ranking_bytes(capacity.pictures);
  }

  Status start(const Storage& storage, MutableBytes memory, const GalleryOptions& options) {
    const Capacity capacity = options.capacity;
    if (!engine_->is_open() || memory.data == nullptr ||
        std::max(capacity.pictures, capacity.removed) > records::Index::kLargest) {
      return Status::BadArgument;
    }
    const Model& model = engine_->model();
    PMLT_TRY(ledger_.open(storage, model.template_hash(), model.map_bytes(), options.sealer));
    const size_t used = fixed_bytes(capacity) + ledger_.buffer_bytes();
    if (memory.size < used + Arena::bytes<journal::Segment>(ledger_.store().segment_count())) {
      return Status::WorkspaceTooSmall;
    }
    Arena arena(memory.data);
    ranking_ = arena.take<int32_t>(size_t{2} * capacity.pictures);
    ledger_.attach(capacity, arena, (memory.size - used) / sizeof(journal::Segment));
    return ledger_.load();
  }

  // A version that has no pictures.
  Status write(const records::Head& head, const Site* site) {
    if (!ledger_.index().fits(head)) return Status::IndexFull;
    journal::Address address = 0;
    PMLT_TRY(ledger_.write(head, address, [&](uint8_t /*part*/, MutableBytes out) {
      if (site == nullptr) return Status::BadArgument;
      store(out.data, *site);
      return Status::Ok;
    }));
    return ledger_.adopt(head, &address);
  }

  Status settle() { return by_hand_ ? Status::Ok : tidy_all(); }

  Status begin() {
    PMLT_TRY(state_);
    PMLT_TRY(ledger_.store().check_writable());
    PMLT_TRY(ledger_.store().release_strays());
    PMLT_TRY(settle());
    if (untidy()) return Status::Untidy;
    changing_ = true;
    spoilt_ = Status::Ok;
    return Status::Ok;
  }

  Status finish(Status status) {
    changing_ = false;
    if (spoilt_ != Status::Ok) status = spoilt_;
    if (status == Status::Ok) status = ledger_.store().commit();
    // What was written but not committed is taken back as it would be after a power cut.
    if (ledger_.store().pending() || status == Status::StorageFailed) state_ = ledger_.load();
    const Status settled = settle();
    return status != Status::Ok ? status : settled;
  }

  Status spoilt_ = Status::Ok;  // why the open transaction can no longer be committed
  bool changing_ = false;
  bool by_hand_ = false;
};

}  // namespace pmlt
