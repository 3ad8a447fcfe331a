// The side of a gallery that never writes: its decisions, and who is there.
#pragma once

#include "pmlt/gallery/matcher.hpp"

namespace pmlt {

struct PersonInfo {
  Text key;
  Text data;
  uint32_t pictures = 0;
  bool damaged = false;
  uint64_t version = 0;  // Each change raises it.
};

struct PictureInfo {
  int64_t date = 0;
  uint8_t quality = 0;
  bool has_crop = false;
  bool damaged = false;
};

struct Damage {
  uint32_t unreadable = 0;  // records, or whole segments, of which nothing is known
  uint32_t records = 0;     // people, removals or the site with a damaged or missing record

  bool any() const { return unreadable != 0 || records != 0; }
};

class Roster {
 public:
  Roster(const Roster&) = delete;
  Roster& operator=(const Roster&) = delete;

  // Ok while the gallery is open. If the storage fails for good, this says so, and so does every
  // other call until the next open().
  Status state() const { return state_; }

  // ---- Decisions. For several frames of one person, use an Attempt.

  Decision verify(std::string_view key, const Face& face, Rate rate) {
    return matcher().verify(key, face, rate);
  }
  Decision identify(const Face& face, Rate rate) { return matcher().identify(face, rate); }

  Matcher matcher() {
    if (const Status status = check(engine_); status != Status::Ok) return Matcher(status);
    return {ledger_, *engine_, ranking_, ledger_.buffer()};
  }

  // For another thread, with an engine of the same model and Matcher::scratch_bytes().
  Matcher matcher(Engine& engine, MutableBytes scratch) const {
    if (const Status status = check(&engine); status != Status::Ok) return Matcher(status);
    if (scratch.size < Matcher::scratch_bytes(pictures(), engine.model().map_bytes())) {
      return Matcher(Status::WorkspaceTooSmall);
    }
    Arena arena(scratch.data);
    auto* ranking = arena.take<int32_t>(size_t{2} * pictures());
    uint8_t* maps = arena.take(0);
    return {ledger_, engine, ranking, {maps, static_cast<size_t>(scratch.end() - maps)}};
  }

  // ---- What is there

  uint32_t people() const { return is_open() ? ledger_.index().people() : 0; }
  uint32_t pictures() const {
    return is_open() ? static_cast<uint32_t>(ledger_.index().pictures().size) : 0;
  }
  uint32_t removed() const {
    return is_open() ? positions() - people() - (ledger_.index().find(records::kSiteId) ? 1 : 0)
                     : 0;
  }
  bool was_removed(std::string_view key) const {
    const records::Row* row = is_open() ? ledger_.index().find(records::id_of(key)) : nullptr;
    return row != nullptr && row->removed();
  }
  // How many more pictures fit in the storage as it is now.
  uint32_t room() const {
    return is_open() ? ledger_.store().room_for(ledger_.body_bytes(ledger_.contents().flags)) : 0;
  }
  bool codes_only() const { return !ledger_.contents().has(records::kMap); }
  bool keeps_crops() const { return ledger_.contents().has(records::kCrop); }
  bool sealed() const { return ledger_.sealer().present(); }
  bool frozen() const { return ledger_.frozen(); }
  const Site& site() const { return ledger_.site(); }
  const Site& adapted_site() const { return ledger_.index().site(); }  // also while frozen

  // To list everyone, try each position below positions(). Some answer UnknownPerson. Positions
  // are not stored, so name people by their keys.
  uint32_t positions() const { return static_cast<uint32_t>(rows().size); }
  Status person(uint32_t position, PersonInfo& info) const {
    info = {};
    PMLT_TRY(state_);
    if (position >= positions() || !rows()[position].enrolled()) return Status::UnknownPerson;
    records::Record record;
    PMLT_TRY(ledger_.read_any(rows()[position], record));
    info = describe(rows()[position], record);
    return Status::Ok;
  }

  Status person(std::string_view key, PersonInfo& info) const {
    info = {};
    const records::Row* row = nullptr;
    records::Record record;
    PMLT_TRY(find(key, row, record));
    info = describe(*row, record);
    return Status::Ok;
  }

  // Oldest first. `crop` is null, or receives kCropBytes if the picture has one.
  Status picture(std::string_view key, uint32_t position, PictureInfo& info,
                 uint8_t* crop = nullptr) {
    info = {};
    const records::Row* row = nullptr;
    records::Record record;
    PMLT_TRY(find(key, row, record));
    if (position >= row->found) return Status::BadArgument;
    uint32_t at = row->first;
    while (position-- > 0) at = ledger_.next(*row, at);
    const Status status = ledger_.read_checked(*row, at, record);
    info.damaged = status == Status::RecordDamaged;
    if (info.damaged) return Status::Ok;
    PMLT_TRY(status);
    info = {record.date, record.quality, (record.parts & records::kCrop) != 0};
    // The crop is the last part, so it is still in the buffer.
    if (info.has_crop && crop != nullptr) std::memcpy(crop, ledger_.buffer().data, kCropBytes);
    return Status::Ok;
  }

  // Equal for galleries with the same keys, data and pictures, with or without maps, unless one is
  // known to be damaged. It finds accidents, and does not resist an attacker.
  uint64_t digest() const {
    uint64_t sum = 0;
    for (const records::Row& row : rows()) {
      if (row.enrolled()) sum += fnv1a(records::bytes_of(row.content), row.damaged() ? 1 : 2);
    }
    return sum;
  }

  // ---- Damage

  // What is known so far. Opening reads no maps, and inspect() does.
  Damage damage() const {
    Damage damage{is_open() ? ledger_.store().lost() : 0};
    for (const records::Row& row : rows()) damage.records += row.damaged() ? 1 : 0;
    return damage;
  }

  // Reads and checks everything at one position, so that damage() and person() know of it.
  Status inspect(uint32_t position) {
    PMLT_TRY(state_);
    return position < positions() ? ledger_.inspect(rows()[position]) : Status::BadArgument;
  }

 protected:
  Roster() = default;

  static PersonInfo describe(const records::Row& row, const records::Head& head) {
    return {Text(head.key_text()), Text(head.data_text()), row.found, row.damaged(), row.version};
  }

  bool is_open() const { return state_ == Status::Ok; }

  // The engine may have been opened on another model since the gallery was.
  Status check(const Engine* engine) const {
    PMLT_TRY(state_);
    const bool same =
        engine->is_open() && engine->model().template_hash() == ledger_.contents().model;
    return same ? Status::Ok : Status::OtherModel;
  }

  Span<const records::Row> rows() const {
    return is_open() ? ledger_.index().rows() : Span<const records::Row>{};
  }

  // With RecordDamaged, the row is found but none of its records can be read.
  Status find(std::string_view key, const records::Row*& row, records::Record& record) const {
    PMLT_TRY(state_);
    if (!records::valid_key(key)) return Status::BadKey;
    row = ledger_.index().find(records::id_of(key));
    if (row == nullptr || !row->enrolled()) return Status::UnknownPerson;
    PMLT_TRY(ledger_.read_any(*row, record));
    return record.key_text() == key ? Status::Ok : Status::UnknownPerson;
  }

  Status state_ = Status::BadArgument;
  Engine* engine_ = nullptr;
  int32_t* ranking_ = nullptr;
  records::Ledger ledger_;
};

}  // namespace pmlt
