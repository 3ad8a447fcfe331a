// Portable records: a stream that takes people from one gallery to others (docs/gallery-format.md).
#pragma once

#include "pmlt/gallery/ledger.hpp"

namespace pmlt {

// Each returns false unless it passed on, or filled in, all `size` bytes.
struct Sink {
  void* context = nullptr;
  bool (*write)(void* context, const uint8_t* data, size_t size) = nullptr;
};

struct Source {
  void* context = nullptr;
  bool (*read)(void* context, uint8_t* out, size_t size) = nullptr;
};

// Reads from memory, and moves `rest` on.
inline Source source_of(Bytes& rest) {
  return {&rest, [](void* context, uint8_t* out, size_t size) {
            Bytes& bytes = *static_cast<Bytes*>(context);
            if (size > bytes.size) return false;
            std::memcpy(out, bytes.data, size);
            bytes = {bytes.data + size, bytes.size - size};
            return true;
          }};
}

struct ExportOptions {
  Span<const std::string_view> only;  // these people, enrolled or removed; if empty, everything
  bool codes_only = false;            // for galleries that keep no maps
  bool crops = false;                 // only in a sealed export
  const Sealer* sealer = nullptr;     // if null, the gallery's own
  bool removals_only = false;         // An export of removals alone suits a gallery of any model.
};

// What an export or an import did, in people.
struct Transfer {
  uint32_t people = 0;     // written
  uint32_t removals = 0;   // written
  bool site = false;       // The frozen site, or its release, was written.
  uint32_t current = 0;    // import: the gallery has this version or a later one
  uint32_t barred = 0;     // import: kept out, because they were removed here
  uint32_t damaged = 0;    // export: left out, because their record is damaged
  uint32_t conflicts = 0;  // import: changed both here and there, so that one change is lost
  Text conflict;           // the first of those

  void count(const records::Head& head) {
    site = site || head.id == records::kSiteId;
    if (head.id != records::kSiteId) ++(head.count != 0 ? people : removals);
  }
};

namespace records {

// The same in every version.
struct ExportHeader {
  static constexpr uint64_t kMagic = 0x53434552544C4D50;  // PMLTRECS
  static constexpr uint32_t kVersion = 1;

  uint64_t magic = kMagic;
  Contents contents;
  uint32_t version = kVersion;
  uint32_t crc = 0;
};

// Each head is bound to the trailer of the one before it, so none can be dropped, moved or brought
// in. Parts stay out of the chain, so that a reader can pass over them.
class Chain {
 protected:
  explicit Chain(const Sealer& sealer) : sealer_(sealer) {}

  Bytes link() const { return {link_, link_bytes_}; }
  void set_link(Bytes bytes) {
    std::memcpy(link_, bytes.data, bytes.size);
    link_bytes_ = bytes.size;
  }

  static constexpr uint8_t kEnd = 0xFF;  // in Head::parts

  Sealer sealer_;

 private:
  uint8_t link_[kLargestTrailer] = {};
  size_t link_bytes_ = 0;
};

class Exporter : Chain {
 public:
  Exporter(Ledger& ledger, const Sink& sink, const ExportOptions& options, Transfer& transfer)
      : Chain(options.sealer != nullptr ? *options.sealer : ledger.sealer()),
        ledger_(ledger),
        sink_(sink),
        options_(options),
        transfer_(transfer) {}

  Status run() {
    if (sink_.write == nullptr) return Status::BadArgument;
    if (options_.crops && !sealer_.present()) return Status::SecretNeeded;
    bool templates = options_.only.empty();
    for (const std::string_view key : options_.only) {
      const Row* row = ledger_.index().find(id_of(key));
      if (row == nullptr) return Status::UnknownPerson;
      templates = templates || row->enrolled();
    }
    ExportHeader header;
    if (templates && !options_.removals_only) header.contents = ledger_.contents();
    header.contents.flags &= (options_.codes_only ? 0U : kMap) | (options_.crops ? kCrop : 0U);
    parts_ = static_cast<uint8_t>(header.contents.flags | kSite);
    header.contents.flags |= sealer_.present() ? Contents::kSealed : 0;
    header.crc = journal::checksum_of(header);
    set_link(bytes_of(header));
    if (!sink_.write(sink_.context, link().data, link().size)) return Status::StorageFailed;
    PMLT_TRY(send_linked(0));

    // Removals come first, as they make room for the rest.
    for (const bool enrolled : {false, true}) {
      const size_t count = options_.only.empty() ? rows().size : options_.only.size;
      for (size_t i = 0; i < count; ++i) {
        const Row& row =
            options_.only.empty() ? rows()[i] : *ledger_.index().find(id_of(options_.only[i]));
        if (row.enrolled() == enrolled && (row.removed() || !options_.removals_only)) {
          PMLT_TRY(send(row));
        }
      }
    }
    Head end;
    end.parts = kEnd;
    return send(end);
  }

 private:
  Span<const Row> rows() const { return ledger_.index().rows(); }

  Status send(const Row& row) {
    if (row.removed()) {
      // The row is all there is to a removal, so it goes out even if its record is damaged.
      const Head removal{row.id, row.version, row.content};
      transfer_.count(removal);
      return send(removal);
    }
    PMLT_TRY(ledger_.inspect(row));
    if (row.damaged()) {
      ++transfer_.damaged;
      return Status::Ok;
    }
    Record record;
    for (uint32_t at = row.first; at != kNone; at = ledger_.next(row, at)) {
      PMLT_TRY(ledger_.read(row, at, record));
      Head head = record;
      head.parts &= parts_;
      head.copy = 0;
      PMLT_TRY(send(head));
      for (const uint8_t part : {kMap, kCrop, kSite}) {
        if ((head.parts & part) == 0) continue;
        PMLT_TRY(ledger_.read_part(record, part, ledger_.buffer().data));
        PMLT_TRY(send(Binding(head, part).bytes, ledger_.part_bytes(part)));
      }
    }
    transfer_.count(record);
    return Status::Ok;
  }

  Status send(const Head& head) {
    store(ledger_.buffer().data, head);
    return send_linked(sizeof head);
  }

  Status send_linked(size_t size) {
    PMLT_TRY(send(link(), size));
    set_link({ledger_.buffer().data + size, trailer_bytes(sealer_)});
    return Status::Ok;
  }

  // The start of the ledger's buffer.
  Status send(Bytes bound, size_t size) {
    uint8_t* text = ledger_.buffer().data;
    PMLT_TRY(wrap(sealer_, bound, text, size));
    const bool sent = sink_.write(sink_.context, text, size + trailer_bytes(sealer_));
    return sent ? Status::Ok : Status::StorageFailed;
  }

  Ledger& ledger_;
  const Sink& sink_;
  const ExportOptions& options_;
  Transfer& transfer_;
  uint8_t parts_ = 0;
};

// Reads its source once, from start to end, and writes as it goes. The caller commits.
class Importer : Chain {
 public:
  Importer(Ledger& ledger, const Source& source, const Sealer& sealer, Transfer& transfer)
      : Chain(sealer), ledger_(ledger), source_(source), transfer_(transfer) {}

  Status run() {
    PMLT_TRY(begin());
    Head head;
    for (;;) {
      PMLT_TRY(receive(head));
      if (head.parts == kEnd) return Status::Ok;
      PMLT_TRY(apply(head));
    }
  }

 private:
  Status begin() {
    if (source_.read == nullptr) return Status::BadArgument;
    ExportHeader header;
    if (get(mutable_bytes_of(header)) != Status::Ok || header.magic != ExportHeader::kMagic) {
      return Status::NotAnExport;
    }
    if (header.crc != journal::checksum_of(header)) return Status::ExportDamaged;
    if (header.version > ExportHeader::kVersion) return Status::FormatTooNew;
    removals_only_ = header.contents.model == 0;
    const Contents own = removals_only_ ? Contents() : ledger_.contents();
    PMLT_TRY(header.contents.check(own.model, own.map_bytes, sealer_));
    if (own.has(kMap) && !header.contents.has(kMap)) return Status::ExportLacksMaps;
    set_link(bytes_of(header));
    return receive_linked(0, Status::WrongSecret);
  }

  Status wanted(const Head& head, bool& write, uint8_t& copy) {
    const Row* row = ledger_.index().find(head.id);
    write = row == nullptr ||
            std::pair(head.version, head.content) > std::pair(row->version, row->content);
    if (row != nullptr && head.version == row->version) {
      if (head.content == row->content) {
        PMLT_TRY(ledger_.inspect(*row));
        write = row->damaged();
        copy = static_cast<uint8_t>(row->copy + 1);
      } else if (head.count != 0 && transfer_.conflicts++ == 0) {
        transfer_.conflict = Text(head.key_text());
      }
    }
    if (write) {
      transfer_.count(head);
    } else if (head.count != 0) {
      ++(row->enrolled() ? transfer_.current : transfer_.barred);
    }
    return !write || ledger_.index().fits(head) ? Status::Ok : Status::IndexFull;
  }

  // All the records of one version. `head` is the first, and is used for the others.
  Status apply(Head& head) {
    if (!head.valid() || (removals_only_ && (head.count != 0 || head.id == kSiteId))) {
      return Status::ExportDamaged;
    }
    bool write = false;
    uint8_t copy = 0;
    PMLT_TRY(wanted(head, write, copy));
    const auto identity = [&] {
      return std::tuple(head.id, head.version, head.content, head.count);
    };
    const auto first = identity();
    const auto kept = static_cast<uint8_t>(ledger_.contents().flags | kSite);
    const auto fill = [&](uint8_t part, MutableBytes text) {
      PMLT_TRY(skip_before(head, part));
      unread_ ^= part;
      return receive(Binding(head, part).bytes, text.size);
    };
    uint64_t content = 0;
    Address addresses[kMostPictures];
    Head stored;
    for (int i = 0; i < std::max<int>(head.count, 1); ++i) {
      if (i != 0) PMLT_TRY(receive(head));
      if (!head.valid() || head.index != i || identity() != first ||
          (head.count != 0 && (kept & kMap & ~head.parts) != 0)) {
        return Status::ExportDamaged;
      }
      content += head.fingerprint();
      unread_ = head.parts;
      stored = head;
      stored.parts &= kept;
      stored.copy = copy;
      if (write) PMLT_TRY(ledger_.write(stored, addresses[i], fill));
      PMLT_TRY(skip_before(head, kEnd));
    }
    if (head.count != 0 && content != head.content) return Status::ExportDamaged;
    return write ? ledger_.adopt(stored, addresses) : Status::Ok;
  }

  // A part that is not wanted may be larger than the buffer, so only its checksum is tested.
  Status skip_before(const Head& head, uint8_t limit) {
    for (const uint8_t part : {kMap, kCrop, kSite}) {
      if (part >= limit || (unread_ & part) == 0) continue;
      unread_ ^= part;
      uint32_t crc = crc32(Binding(head, part).bytes);
      MutableBytes piece = ledger_.buffer();
      for (size_t rest = ledger_.part_bytes(part); rest != 0; rest -= piece.size) {
        piece.size = std::min(piece.size, rest);
        PMLT_TRY(get(piece));
        crc = crc32(piece, crc);
      }
      piece.size = trailer_bytes(sealer_);
      PMLT_TRY(get(piece));
      piece.size -= 4;
      if (crc32(piece, crc) != load<uint32_t>(piece.end())) return Status::ExportDamaged;
    }
    return Status::Ok;
  }

  Status receive(Head& head) {
    PMLT_TRY(receive_linked(sizeof head));
    head = load<Head>(ledger_.buffer().data);
    return Status::Ok;
  }

  Status receive_linked(size_t size, Status if_forged = Status::ExportDamaged) {
    PMLT_TRY(receive(link(), size, if_forged));
    set_link({ledger_.buffer().data + size, trailer_bytes(sealer_)});
    return Status::Ok;
  }

  // Into the ledger's buffer.
  Status receive(Bytes bound, size_t size, Status if_forged = Status::ExportDamaged) {
    uint8_t* text = ledger_.buffer().data;
    PMLT_TRY(get({text, size + trailer_bytes(sealer_)}));
    if (!envelope_intact(sealer_, bound, text, size)) return Status::ExportDamaged;
    return unseal(sealer_, bound, text, size) ? Status::Ok : if_forged;
  }

  Status get(MutableBytes out) const {
    return source_.read(source_.context, out.data, out.size) ? Status::Ok : Status::ExportDamaged;
  }

  Ledger& ledger_;
  const Source& source_;
  Transfer& transfer_;
  bool removals_only_ = false;
  uint8_t unread_ = 0;  // parts of the last head that are still to come
};

}  // namespace records
}  // namespace pmlt
