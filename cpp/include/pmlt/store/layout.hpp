// Where things lie in a store (docs/gallery-format.md).
//
//   store:    label block | segment | segment | ...      one of the segments is the spare
//   segment:  header | slot | slot | ...  blank  ... | body | body
//   slot:     frame | head | checksum | mark
#pragma once

#include "pmlt/store/folding.hpp"
#include "pmlt/store/storage.hpp"

namespace pmlt::journal {

inline constexpr uint32_t kNone = UINT32_MAX;
inline constexpr uint32_t kLargestUnit = 256;
inline constexpr uint32_t kSmallestSegment = 4096;
inline constexpr uint32_t kMostSlots = 1024;  // in one segment
inline constexpr uint32_t kMostSegments = kNone / kMostSlots;
inline constexpr uint32_t kLargestFramed = 512;  // frame, head and checksum, padded

// A segment's number times kMostSlots, plus the slot.
using Address = uint32_t;

template <class T>
Bytes bytes_of(const T& value) {
  static_assert(std::has_unique_object_representations_v<T>);
  return {reinterpret_cast<const uint8_t*>(&value), sizeof value};
}

template <class T>
MutableBytes mutable_bytes_of(T& value) {
  return {reinterpret_cast<uint8_t*>(&value), sizeof value};
}

// For a structure that ends with its own CRC-32.
template <class T>
uint32_t checksum_of(const T& value, uint32_t start = 0) {
  return crc32({bytes_of(value).data, sizeof value - sizeof(uint32_t)}, start);
}

// Stored twice. It is written once, after everything else of a new store.
struct Label {
  static constexpr uint64_t kMagic = 0x524F5453544C4D50;  // PMLTSTOR
  static constexpr uint32_t kVersion = 1;

  uint64_t magic = kMagic;
  uint32_t version = kVersion;
  uint32_t erase_bytes = 0;
  uint32_t program_bytes = 0;
  uint32_t segment_bytes = 0;
  uint32_t segments = 0;  // with the spare; 0 where the storage grows
  uint32_t head_bytes = 0;
  uint8_t settings[92] = {};  // the gallery's
  uint32_t crc = 0;
};
static_assert(2 * sizeof(Label) == kLargestUnit);

// Stored twice. It is written after the entries that were moved into its segment.
struct SegmentHeader {
  static constexpr uint32_t kMagic = 0x4D474553;  // SEGM

  uint32_t magic = kMagic;
  uint32_t number = 0;
  uint32_t generation = 0;  // Of two segments with one number, the higher generation counts.
  uint32_t committed = 0;   // a transaction that is known to be complete
  uint32_t lost = 0;        // damaged entries that were left behind
  uint32_t crc = 0;         // starts from the segment's place
};

// The first byte is never 0xFF, so a slot that was begun never looks blank.
struct EntryFrame {
  uint32_t body_bytes = 0;
  uint32_t body_offset = 0;  // from the start of the segment
  uint32_t transaction = 0;
};

// Programmed after the rest of its entry, so it tells damage from a power cut. Two of the four
// bytes of `state` decide, so one damaged byte changes nothing.
struct Mark {
  static constexpr uint8_t kWritten = 0x0F;
  static constexpr uint8_t kCommit = 0x00;

  uint8_t state[4];
  uint32_t transaction;

  bool written() const { return std::count(state, state + 4, 0xFF) <= 2; }
  bool commits() const { return std::count(state, state + 4, kCommit) >= 2; }
  bool only_written() const { return std::count(state, state + 4, kWritten) == 4; }
};

struct Layout : Label {
  // For entries with these parts. Small segments are quick to reclaim, so larger ones are chosen
  // only if they hold an eighth more.
  Status plan(const Medium& medium, uint32_t head, Span<const uint32_t> parts,
              uint32_t largest_part) {
    erase_bytes = medium.erase_bytes;
    program_bytes = medium.program_bytes;
    head_bytes = head;
    if (!units_valid()) return Status::BadGeometry;
    uint32_t entry = slot_bytes();
    for (const uint32_t part : parts) entry += padded(part);
    const uint32_t least = std::max<uint32_t>(
        {medium.grows() ? 128 * 1024 : kSmallestSegment, header_bytes() + entry + slot_bytes(),
         header_bytes() + padded(largest_part) + 2 * slot_bytes()});
    segment_bytes = (least + erase_bytes - 1) / erase_bytes * erase_bytes;
    const auto holds = [&](uint32_t bytes) {
      const uint64_t count = medium.grows() ? 0 : (medium.size - erase_bytes) / bytes;
      return count < 2 ? 0 : (count - 1) * ((bytes - header_bytes()) / entry);
    };
    for (uint32_t bytes = segment_bytes; bytes < least + 8 * entry; bytes += erase_bytes) {
      if (8 * holds(bytes) > 9 * holds(segment_bytes)) segment_bytes = bytes;
    }
    segments = medium.grows() ? 0 : segments_in(medium.size);
    return valid() && (medium.grows() || segments >= 2) ? Status::Ok : Status::BadGeometry;
  }

  bool valid() const {
    return units_valid() && segment_bytes >= kSmallestSegment && segment_bytes <= 1U << 26 &&
           segment_bytes % erase_bytes == 0 && segments != 1 && segments <= kMostSegments &&
           head_bytes % 4 == 0 && head_bytes < kLargestFramed && framed_bytes() <= kLargestFramed;
  }

  uint32_t unit() const { return std::max<uint32_t>(program_bytes, 4); }
  uint32_t padded(size_t bytes) const {
    return static_cast<uint32_t>(bytes + unit() - 1) & ~(unit() - 1);
  }
  uint32_t header_bytes() const { return padded(2 * sizeof(SegmentHeader)); }
  uint32_t checked_bytes() const { return uint32_t{sizeof(EntryFrame)} + head_bytes; }
  uint32_t framed_bytes() const { return padded(checked_bytes() + 4); }
  uint32_t slot_bytes() const { return framed_bytes() + padded(sizeof(Mark)); }
  uint32_t slot_offset(uint32_t slot) const { return header_bytes() + slot * slot_bytes(); }
  uint64_t start(uint32_t place) const { return erase_bytes + uint64_t{place} * segment_bytes; }

  uint32_t segments_in(uint64_t size) const {
    const uint64_t count = size < erase_bytes ? 0 : (size - erase_bytes) / segment_bytes;
    return static_cast<uint32_t>(std::min<uint64_t>(count, kMostSegments));
  }

 private:
  bool units_valid() const {
    const auto power = [](uint32_t value, uint32_t lowest, uint32_t highest) {
      return value >= lowest && value <= highest && (value & (value - 1)) == 0;
    };
    return power(erase_bytes, kLargestUnit, 1U << 20) && power(program_bytes, 1, kLargestUnit);
  }
};

enum class Condition : uint8_t { Intact, Mended, Unreadable };

// Checks `size` bytes against the CRC-32 that follows them. If one byte is wrong, running the
// checksum's difference backwards finds it, and it is put right.
inline Condition check_and_mend(uint8_t* bytes, size_t size) {
  uint32_t difference = fast_crc32({bytes, size}) ^ load<uint32_t>(bytes + size);
  if (difference == 0) return Condition::Intact;
  for (int shift = 0; shift < 32; shift += 8) {
    if ((difference & ~(uint32_t{0xFF} << shift)) == 0) return Condition::Mended;
  }
  for (size_t at = size; at-- > 0;) {
    for (int bit = 0; bit < 8; ++bit) {
      difference = difference >> 31 != 0 ? (difference ^ 0xEDB88320U) << 1 | 1 : difference << 1;
    }
    if (difference <= 0xFF) {
      bytes[at] ^= static_cast<uint8_t>(difference);
      return Condition::Mended;
    }
  }
  return Condition::Unreadable;
}

}  // namespace pmlt::journal
