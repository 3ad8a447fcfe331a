// A store and its index, kept in step. Records are sealed and opened here.
#pragma once

#include "pmlt/gallery/index.hpp"
#include "pmlt/store/store.hpp"

namespace pmlt::records {

static_assert(std::has_unique_object_representations_v<Site>, "it is stored as it is");

// A head that was read from the store.
struct Record : Head {
  uint64_t body = 0;
  uint32_t body_bytes = 0;
  bool mended = false;
};

class Ledger {
 public:
  // Holds any one part, with its trailer and padding.
  static constexpr size_t buffer_bytes(size_t largest_part) {
    const size_t bytes = std::max({largest_part, sizeof(Site), size_t{980}}) + kLargestTrailer;
    return (bytes + journal::kLargestUnit - 1) / journal::kLargestUnit * journal::kLargestUnit;
  }

  // Storage that grows has `size` bytes afterwards.
  static Status create(const Storage& storage, const Contents& contents, const Sealer& sealer,
                       MutableBytes buffer, uint64_t& size) {
    const auto wrapped = [&](size_t bytes) {
      return static_cast<uint32_t>(bytes + trailer_bytes(sealer));
    };
    const uint32_t parts[] = {contents.has(kMap) ? wrapped(contents.map_bytes) : 0,
                              contents.has(kCrop) ? wrapped(kCropBytes) : 0};
    journal::Layout layout;
    PMLT_TRY(layout.plan({storage}, head_bytes(sealer), parts, wrapped(sizeof(Site))));
    pmlt::store(layout.settings, contents);
    PMLT_TRY(seal(sealer, bytes_of(contents), layout.settings + sizeof contents, 0));
    size = layout.segments != 0 ? storage.size : layout.start(2);
    return journal::Volume::create({storage}, layout, buffer);
  }

  static Status read_contents(const Storage& storage, Contents& contents) {
    journal::Volume volume;
    PMLT_TRY(volume.open({storage}));
    contents = pmlt::load<Contents>(volume.layout().settings);
    return Status::Ok;
  }

  // Reads the label. attach() and load() follow.
  Status open(const Storage& storage, uint64_t model, size_t map_bytes, const Sealer& sealer) {
    sealer_ = sealer;
    PMLT_TRY(store_.open({storage}));
    journal::Label label = store_.layout();
    contents_ = pmlt::load<Contents>(label.settings);
    PMLT_TRY(contents_.check(model, map_bytes, sealer));
    if (label.head_bytes != head_bytes(sealer)) return Status::StoreDamaged;
    const bool opened = unseal(sealer, bytes_of(contents_), label.settings + sizeof contents_, 0);
    return opened ? Status::Ok : Status::WrongSecret;
  }

  size_t buffer_bytes() const {
    return buffer_bytes(std::max(contents_.has(kMap) ? part_bytes(kMap) : 0,
                                 contents_.has(kCrop) ? part_bytes(kCrop) : 0));
  }

  void attach(Capacity capacity, Arena& arena, size_t segments) {
    index_.attach(capacity, arena);
    buffer_ = {arena.take(buffer_bytes()), buffer_bytes()};
    store_.attach({arena.take<journal::Segment>(segments), segments}, buffer_);
  }

  // Builds the index from the heads alone. It never writes.
  Status load() {
    PMLT_TRY(restart(false));
    PMLT_TRY(load(0, kNone));
    if (store_.interrupted() || overflowed_) {
      // Again, without what was not committed. The last transaction comes first, so that the
      // records it replaced never take room in the index.
      const uint32_t last = store_.committed();
      PMLT_TRY(restart(true));
      if (last != 0) PMLT_TRY(load(last, last));
      PMLT_TRY(load(0, last != 0 ? last - 1 : 0));
    }
    return overflowed_ ? Status::IndexFull : load_site();
  }

  journal::Store& store() { return store_; }
  const journal::Store& store() const { return store_; }
  const Index& index() const { return index_; }
  const Contents& contents() const { return contents_; }
  const Sealer& sealer() const { return sealer_; }
  MutableBytes buffer() { return buffer_; }
  uint32_t writes() const { return writes_; }
  Status tidy() { return store_.tidy(index_); }

  bool frozen() const { return frozen_; }
  const Site& site() const { return frozen_ ? frozen_site_ : index_.site(); }

  size_t part_bytes(uint8_t part) const {
    if (part == kMap) return contents_.map_bytes;
    return part == kCrop ? kCropBytes : sizeof(Site);
  }

  // In the store, with trailers and padding.
  uint32_t body_bytes(uint32_t parts) const {
    uint32_t bytes = 0;
    for (const uint8_t part : {kMap, kCrop, kSite}) {
      if ((parts & part) != 0) {
        bytes += store_.layout().padded(part_bytes(part) + trailer_bytes(sealer_));
      }
    }
    return bytes;
  }

  // A row's first record is row.first, and this gives the others. kNone follows the last.
  uint32_t next(const Row& row, uint32_t at) const {
    return row.enrolled() ? index_.pictures()[at].next : kNone;
  }

  // Also gives a record whose head had to be mended. It says who this was, but is never matched.
  Status read(const Row& row, uint32_t at, Record& record) const {
    journal::Entry entry;
    journal::Condition condition{};
    const Address address = row.enrolled() ? index_.pictures()[at].address : at;
    PMLT_TRY(store_.read(address, entry, condition, record.body));
    record.body_bytes = entry.frame.body_bytes;
    record.mended = condition == journal::Condition::Mended;
    const bool sound = condition != journal::Condition::Unreadable && decode(entry.head, record) &&
                       record.id == row.id && precedence(record) == precedence(row) &&
                       record.body_bytes == body_bytes(record.parts);
    return sound ? Status::Ok : Status::RecordDamaged;
  }

  // Any record of the row that can be read.
  Status read_any(const Row& row, Record& record) const {
    Status status = Status::RecordDamaged;
    for (uint32_t at = row.first; at != kNone && status == Status::RecordDamaged;
         at = next(row, at)) {
      status = read(row, at, record);
    }
    return status;
  }

  // `out` has room for the part and its trailer.
  Status read_part(const Record& record, uint8_t part, uint8_t* out) const {
    const size_t size = part_bytes(part);
    PMLT_TRY(store_.medium().get(record.body + body_bytes(record.parts & (part - 1U)),
                                 {out, size + trailer_bytes(sealer_)}));
    return unwrap(sealer_, Binding(record, part).bytes, out, size) ? Status::Ok
                                                                   : Status::RecordDamaged;
  }

  // Ok if the head and every part are intact.
  Status read_checked(const Row& row, uint32_t at, Record& record) {
    PMLT_TRY(read(row, at, record));
    for (const uint8_t part : {kMap, kCrop, kSite}) {
      if ((record.parts & part) != 0) PMLT_TRY(read_part(record, part, buffer_.data));
    }
    return record.mended && row.enrolled() ? Status::RecordDamaged : Status::Ok;
  }

  // Reads all of a row's records, and notes any damage in the row.
  Status inspect(const Row& row) {
    Record record;
    for (uint32_t at = row.first; at != kNone; at = next(row, at)) {
      const Status status = read_checked(row, at, record);
      if (status == Status::RecordDamaged || (status == Status::Ok && record.mended)) {
        note_fault(row);
      } else {
        PMLT_TRY(status);
      }
    }
    return Status::Ok;
  }

  // Writes a head, and for each of its parts what fill(part, bytes) puts in the buffer. The index
  // learns nothing yet, so that the last version can still be read.
  template <class Fill>
  Status write(const Head& head, Address& address, Fill fill) {
    journal::Entry entry;
    entry.frame.body_bytes = body_bytes(head.parts);
    pmlt::store(entry.head, head);
    PMLT_TRY(seal(sealer_, bytes_of(contents_.model), entry.head, sizeof head));
    const Row* row = index_.find(head.id);
    PMLT_TRY(store_.add(entry, head.parts == 0 && head.count == 0 && row != nullptr, address));
    ++writes_;
    for (const uint8_t part : {kMap, kCrop, kSite}) {
      if ((head.parts & part) == 0) continue;
      const MutableBytes padded{buffer_.data, body_bytes(part)};
      const size_t size = part_bytes(part);
      PMLT_TRY(fill(part, MutableBytes{buffer_.data, size}));
      std::memset(padded.data + size, 0, padded.size - size);
      PMLT_TRY(wrap(sealer_, Binding(head, part).bytes, padded.data, size));
      PMLT_TRY(store_.add_body(padded));
    }
    return Status::Ok;
  }

  // Puts a version whose records were all written in place of the last one.
  Status adopt(const Head& version, const Address* addresses) {
    index_.start(version, store_);
    journal::Entry entry;
    Record record;
    for (int i = 0; i < std::max<int>(version.count, 1); ++i) {
      journal::Condition condition{};
      PMLT_TRY(store_.read(addresses[i], entry, condition, record.body));
      if (condition != journal::Condition::Intact || !decode(entry.head, record) ||
          record.id != version.id || !index_.add(record, addresses[i], false)) {
        return Status::StorageFailed;
      }
    }
    return version.id == kSiteId ? load_site() : Status::Ok;
  }

 private:
  static uint32_t head_bytes(const Sealer& sealer) {
    return static_cast<uint32_t>(sizeof(Head) + tag_bytes(sealer));
  }

  bool decode(uint8_t* stored, Head& head) const {
    if (!unseal(sealer_, bytes_of(contents_.model), stored, sizeof head)) return false;
    std::memcpy(&head, stored, sizeof head);
    return head.valid() && (head.count == 0 || ((head.parts & ~contents_.flags) == 0 &&
                                                (head.parts & kMap) == (contents_.flags & kMap)));
  }

  void note_fault(const Row& row) {
    index_.rows()[static_cast<size_t>(&row - index_.rows().data)].faulty = true;
  }

  Status restart(bool again) {
    index_.clear();
    overflowed_ = false;
    return store_.mount(again);
  }

  Status load(uint32_t first, uint32_t last) {
    Head head;
    return store_.scan(first, last, [&](Address address, uint8_t* stored, auto condition) {
      if (!decode(stored, head)) return Status::RecordDamaged;
      const Row* row = index_.find(head.id);
      const bool newer = row == nullptr || precedence(head) > precedence(*row);
      if (!newer && precedence(head) != precedence(*row)) {
        store_.release(address);
      } else if (newer ? !index_.fits(head) : head.count != 0 && index_.full()) {
        overflowed_ = true;
      } else {
        if (newer) index_.start(head, store_);
        if (!index_.add(head, address, condition != journal::Condition::Intact)) {
          store_.release(address);
        }
      }
      return Status::Ok;
    });
  }

  // A damaged site is reported, and the enrolled people stand in for it.
  Status load_site() {
    frozen_ = false;
    const Row* row = index_.find(kSiteId);
    if (row == nullptr) return Status::Ok;
    Record record;
    const Status status = read_checked(*row, row->first, record);
    if (status == Status::RecordDamaged) {
      note_fault(*row);
      return Status::Ok;
    }
    frozen_ = status == Status::Ok && record.parts == kSite;
    if (frozen_) frozen_site_ = pmlt::load<Site>(buffer_.data);
    frozen_site_.apart = 1;
    return status;
  }

  journal::Store store_;
  Index index_;
  Contents contents_;
  Sealer sealer_;
  MutableBytes buffer_;
  Site frozen_site_;
  bool frozen_ = false;
  bool overflowed_ = false;
  uint32_t writes_ = 0;
};

}  // namespace pmlt::records
