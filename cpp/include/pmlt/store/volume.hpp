// A store's label and segments, and the reading and writing of one entry.
#pragma once

#include "pmlt/store/layout.hpp"

namespace pmlt::journal {

struct Segment {
  uint32_t place = kNone;  // where it lies now, or kNone if its header is destroyed
  uint32_t generation = 0;
  uint32_t floor = 0;  // where its bodies begin
  uint16_t slots = 0;
  uint8_t lost = 0;  // damaged entries, here or left behind; stops at 255
  bool dirty : 1;    // It holds something that must be erased.
  bool damaged : 1;  // It holds the bytes of a mended or unreadable entry.
  bool checked : 1;  // Its free space is known to be blank.

  Segment() : dirty(false), damaged(false), checked(false) {}
};

// One slot, without its mark.
struct Entry {
  EntryFrame frame;
  uint8_t head[kLargestFramed - sizeof(EntryFrame)] = {};
};

class Volume {
 public:
  // Refuses storage that holds anything but the remains of an interrupted create().
  static Status create(const Medium& medium, Layout layout, MutableBytes buffer) {
    if (!medium.writable()) return Status::ReadOnly;
    Volume volume;
    const Status found = volume.open(medium);
    if (found == Status::StorageFailed || found == Status::BadArgument) return found;
    if (found != Status::NoGallery || (medium.grows() && medium.size != 0)) return Status::NotBlank;
    volume.layout_ = layout;
    const uint32_t count = medium.grows() ? 2 : layout.segments;
    uint64_t from = 2 * sizeof(Label);
    for (uint32_t place = 0; !medium.grows() && place <= count; ++place) {
      PMLT_TRY(medium.check_blank(from, layout.start(place), buffer));
      from = layout.start(place) + layout.header_bytes();
    }
    for (uint64_t at = 0; at < layout.start(count); at += layout.erase_bytes) {
      if (medium.grows() || medium.check_blank(at, at + kLargestUnit, buffer) != Status::Ok) {
        PMLT_TRY(medium.clear(at));
      }
    }
    for (uint32_t place = 0; place + 1 < count; ++place) {
      SegmentHeader header;
      header.number = place;
      PMLT_TRY(volume.put_header(place, header));
    }
    PMLT_TRY(medium.flush());
    layout.crc = checksum_of<Label>(layout);
    const Label labels[2] = {layout, layout};
    PMLT_TRY(medium.put(0, bytes_of(labels)));
    PMLT_TRY(medium.flush());
    if (medium.grows()) PMLT_TRY(volume.extend(count));
    return medium.flush();
  }

  // Reads the label.
  Status open(const Medium& medium) {
    medium_ = medium;
    if (medium.read == nullptr) return Status::BadArgument;
    Label labels[2];
    if (medium.size < sizeof labels) return Status::NoGallery;
    PMLT_TRY(medium.get(0, mutable_bytes_of(labels)));
    const Label* label = std::find_if(labels, labels + 2, [](const Label& copy) {
      return copy.magic == Label::kMagic && copy.crc == checksum_of(copy);
    });
    if (label == labels + 2) return Status::NoGallery;
    if (label->version > Label::kVersion) return Status::FormatTooNew;
    layout_ = {*label};
    if (!layout_.valid()) return Status::StoreDamaged;
    places_ = layout_.segments != 0 ? layout_.segments : layout_.segments_in(medium.size);
    if (places_ < 2 || layout_.start(places_) > medium.size) return Status::StoreDamaged;
    const bool suits = medium.erase_bytes == layout_.erase_bytes && medium.program_bytes != 0 &&
                       layout_.unit() % medium.program_bytes == 0;
    return suits || !medium.writable() ? Status::Ok : Status::BadGeometry;
  }

  const Medium& medium() const { return medium_; }
  const Layout& layout() const { return layout_; }
  uint32_t segment_count() const { return places_ - 1; }

  // A mended entry is given as it was written. `body` becomes its body's offset in the storage.
  Status read(Address address, Entry& entry, Condition& condition, uint64_t& body) const {
    const uint64_t start = layout_.start(table_[address / kMostSlots].place);
    const MutableBytes bytes{mutable_bytes_of(entry).data, layout_.framed_bytes()};
    PMLT_TRY(medium_.get(start + layout_.slot_offset(address % kMostSlots), bytes));
    condition = check(bytes.data, address % kMostSlots);
    body = start + entry.frame.body_offset;
    return Status::Ok;
  }

 protected:
  Span<Segment> segments() const { return {table_.data, segment_count()}; }

  Condition check(uint8_t* framed, uint32_t slot) const {
    const Condition condition = check_and_mend(framed, layout_.checked_bytes());
    const auto frame = load<EntryFrame>(framed);
    const bool inside = frame.body_offset >= layout_.slot_offset(slot + 1) &&
                        uint64_t{frame.body_offset} + frame.body_bytes <= layout_.segment_bytes &&
                        (frame.body_offset | frame.body_bytes) % layout_.unit() == 0;
    return inside ? condition : Condition::Unreadable;
  }

  // Finds where each segment lies. It leaves their slots to be counted.
  Status find_segments() {
    if (segment_count() > table_.size) return Status::IndexFull;
    std::fill_n(table_.data, segment_count(), Segment());
    generation_ = 0;
    for (uint32_t place = 0; place < places_; ++place) {
      SegmentHeader copies[2];
      PMLT_TRY(medium_.get(layout_.start(place), mutable_bytes_of(copies)));
      const auto intact = [&](const SegmentHeader& copy) {
        return copy.magic == SegmentHeader::kMagic && copy.crc == checksum_of(copy, place) &&
               copy.number < segment_count();
      };
      const SegmentHeader& header = copies[intact(copies[0]) ? 0 : 1];
      if (!intact(header)) continue;
      Segment& segment = table_[header.number];
      if (segment.place != kNone && segment.generation >= header.generation) continue;
      segment = empty_segment(place, header.generation);
      segment.lost = static_cast<uint8_t>(std::min<uint32_t>(header.lost, 255));
      segment.dirty = !intact(copies[0]) || !intact(copies[1]);
      generation_ = std::max(generation_, header.generation);
      committed_ = std::max(committed_, header.committed);
    }
    return Status::Ok;
  }

  Segment empty_segment(uint32_t place, uint32_t generation) const {
    Segment segment;
    segment.place = place;
    segment.generation = generation;
    segment.floor = layout_.segment_bytes;
    return segment;
  }

  // Erases a place and makes it the home of an empty segment.
  Status start_segment(uint32_t number, uint32_t place) {
    for (uint32_t at = 0; at < layout_.segment_bytes; at += layout_.erase_bytes) {
      PMLT_TRY(medium_.clear(layout_.start(place) + at));
    }
    PMLT_TRY(put_header(place, {SegmentHeader::kMagic, number, generation_, committed_}));
    table_[number] = empty_segment(place, generation_);
    table_[number].checked = true;
    return medium_.flush();
  }

  Status extend(uint32_t places) {
    if (!medium_.extend(medium_.context, layout_.start(places))) return Status::StorageFailed;
    medium_.size = layout_.start(places);
    places_ = places;
    return Status::Ok;
  }

  Status put_header(uint32_t place, SegmentHeader header) const {
    header.crc = checksum_of(header, place);
    const SegmentHeader copies[2] = {header, header};
    return put_padded(layout_.start(place), bytes_of(copies));
  }

  // Takes the segment's next slot, and room for the body. The frame's offset is set here.
  Status put_entry(Segment& segment, Entry& entry, bool readable = true) const {
    uint8_t* bytes = mutable_bytes_of(entry).data;
    if (readable) {
      segment.floor -= entry.frame.body_bytes;
      entry.frame.body_offset = segment.floor;
      store(bytes + layout_.checked_bytes(), crc32({bytes, layout_.checked_bytes()}));
    }
    return medium_.put(layout_.start(segment.place) + layout_.slot_offset(segment.slots++),
                       {bytes, layout_.framed_bytes()});
  }

  Status put_mark(const Segment& segment, uint32_t slot, uint8_t state,
                  uint32_t transaction) const {
    const Mark mark{{state, state, state, state}, transaction};
    const uint32_t offset = layout_.slot_offset(slot) + layout_.framed_bytes();
    return put_padded(layout_.start(segment.place) + offset, bytes_of(mark));
  }

  uint32_t room(const Segment& segment) const {
    return segment.slots < kMostSlots ? segment.floor - layout_.slot_offset(segment.slots) : 0;
  }

  Medium medium_;
  Layout layout_;
  Span<Segment> table_;  // by number
  MutableBytes buffer_;
  uint32_t places_ = 0;
  uint32_t generation_ = 0;
  uint32_t committed_ = 0;

 private:
  Status put_padded(uint64_t offset, Bytes bytes) const {
    alignas(4) uint8_t padded[kLargestUnit] = {};
    std::memcpy(padded, bytes.data, bytes.size);
    return medium_.put(offset, {padded, layout_.padded(bytes.size)});
  }
};

}  // namespace pmlt::journal
