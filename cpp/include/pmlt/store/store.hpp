// A journal that erases what is no longer wanted, in small steps, and spreads the wear.
//
// A segment's wanted entries are copied to the spare. The header, written last, makes the copy take
// over, and the old place is erased to become the spare. So a power cut never costs any room.
#pragma once

#include "pmlt/store/journal.hpp"

namespace pmlt::journal {

class Store : public Journal {
 public:
  // `buffer` is aligned, holds at least 1 KiB in whole kLargestUnit, and is used only during calls.
  void attach(Span<Segment> table, MutableBytes buffer) {
    table_ = table;
    buffer_ = buffer;
  }

  // Forgets everything in RAM, ready for scan(). It never writes. Mounting `again` keeps what the
  // last scan learnt about transactions.
  Status mount(bool again) {
    if (!again) committed_ = newest_ = 0;
    last_ = victim_ = kNone;
    erased_ = 0;
    spare_used_ = forget_lost_ = false;
    PMLT_TRY(find_segments());
    // The spare is the one place that no segment has. The sums may wrap.
    spare_ = missing_ = 0;
    for (uint32_t place = 0; place < places_; ++place) spare_ += place;
    for (const Segment& segment : segments()) {
      spare_ -= segment.place;
      missing_ += segment.place == kNone ? 1 : 0;
    }
    if (missing_ != 0 || !medium_.writable()) return Status::Ok;
    const Status blank =
        medium_.check_blank(layout_.start(spare_), layout_.start(spare_ + 1), buffer_);
    spare_used_ = blank == Status::NotBlank;
    return spare_used_ ? Status::Ok : blank;
  }

  Status check_writable() const {
    if (!medium_.writable()) return Status::ReadOnly;
    return missing_ == 0 ? Status::Ok : Status::StoreDamaged;
  }

  // Entries, and whole segments, that cannot be read.
  uint32_t lost() const {
    uint32_t count = missing_;
    for (const Segment& segment : segments()) count += segment.lost;
    return count;
  }

  // How many more entries with such a body fit, without growing.
  uint32_t room_for(uint32_t body_bytes) const {
    const uint32_t bytes = layout_.slot_bytes() + body_bytes;
    uint32_t count = 0;
    bool slot_left = false;
    for (const Segment& segment : segments()) {
      if (segment.place == kNone) continue;
      count += std::min<uint32_t>(room(segment) / bytes, kMostSlots - segment.slots);
      slot_left = slot_left || room(segment) % bytes >= layout_.slot_bytes();
    }
    return slot_left || count == 0 ? count : count - 1;
  }

  // Has the bytes of unreadable entries erased, since they may be anyone's. They are still counted,
  // unless `forget` is set. Mended ones are written anew.
  void release_damaged(bool forget) {
    forget_lost_ = forget_lost_ || forget;
    for (Segment& segment : segments()) {
      if (segment.damaged || (forget && segment.lost != 0)) segment.dirty = true;
    }
  }

  // Unlike flash, a disk can keep an entry through a power cut and lose those before it. Such
  // strays are erased before the next change, as no removal would find them.
  Status release_strays() {
    if (!medium_.grows()) return Status::Ok;
    for (Segment& segment : segments()) PMLT_TRY(check_free_space(segment));
    return Status::Ok;
  }

  // Gives up the segments whose headers are destroyed. Mount again afterwards.
  Status replace_missing() {
    if (!medium_.writable()) return Status::ReadOnly;
    uint32_t place = 0;
    const auto there = [&](const Segment& segment) { return segment.place == place; };
    for (uint32_t number = 0; number < segment_count(); ++number) {
      if (table_[number].place != kNone) continue;
      while (std::any_of(segments().begin(), segments().end(), there)) ++place;
      PMLT_TRY(start_segment(number, place));
    }
    return Status::Ok;
  }

  bool untidy() const {
    return check_writable() == Status::Ok &&
           (spare_used_ || victim_ != kNone || next_victim() != kNone);
  }

  // Erases one block, or copies one entry, or writes one header. No transaction is open.
  // wanted.each_address(visit) passes a reference to each address that is in use.
  template <class Index>
  Status tidy(Index& wanted) {
    if (!untidy()) return Status::Ok;
    // A spare that only reads as blank may be half erased, so it is erased once more.
    if (erased_ < layout_.segment_bytes) {
      PMLT_TRY(medium_.clear(layout_.start(spare_) + erased_));
      erased_ += layout_.erase_bytes;
      if (erased_ < layout_.segment_bytes) return Status::Ok;
      spare_used_ = false;
      return medium_.flush();
    }
    if (victim_ == kNone) {
      victim_ = next_victim();
      copy_ = empty_segment(spare_, generation_ + 1);
      cursor_ = 0;
      std::memset(kept_, 0, sizeof kept_);
      wanted.each_address([&](Address address) {
        if (address / kMostSlots != victim_) return;
        kept_[address % kMostSlots / 8] |= static_cast<uint8_t>(1U << address % 8);
      });
    }
    while (cursor_ < table_[victim_].slots && !kept(cursor_)) ++cursor_;
    if (cursor_ < table_[victim_].slots) return copy_entry(cursor_++);
    PMLT_TRY(take_over());
    wanted.each_address([&](Address& address) {
      if (address / kMostSlots != victim_) return;
      for (uint32_t slot = address % kMostSlots; slot-- > 0;) address -= kept(slot) ? 0 : 1;
    });
    victim_ = kNone;
    return Status::Ok;
  }

 private:
  // On flash, one move in this many is of the segment that has lain still the longest. With an
  // even number, a segment that moves all the time does not keep returning to one place.
  static constexpr uint32_t kLevelling = 8;

  bool kept(uint32_t slot) const { return (kept_[slot / 8] >> slot % 8 & 1) != 0; }

  uint32_t next_victim() const {
    const bool level = layout_.segments != 0 && generation_ % kLevelling == kLevelling - 1;
    uint32_t oldest = 0;
    for (uint32_t number = 0; number < segment_count(); ++number) {
      if (!level && table_[number].dirty) return number;
      if (table_[number].generation < table_[oldest].generation) oldest = number;
    }
    return level ? oldest : kNone;
  }

  Status copy_entry(uint32_t slot) {
    Entry entry;
    Condition condition{};
    uint64_t from = 0;
    PMLT_TRY(read(victim_ * kMostSlots + slot, entry, condition, from));
    // One that became unreadable since the scan keeps its slot, as the addresses count on that.
    const bool readable = condition != Condition::Unreadable;
    const uint32_t body_bytes = readable ? entry.frame.body_bytes : 0;
    if (room(copy_) < layout_.slot_bytes() + body_bytes) return Status::StoreDamaged;
    PMLT_TRY(put_entry(copy_, entry, readable));
    for (uint32_t at = 0; at < body_bytes;) {
      const MutableBytes piece{buffer_.data, std::min<size_t>(buffer_.size, body_bytes - at)};
      PMLT_TRY(medium_.get(from + at, piece));
      PMLT_TRY(medium_.put(layout_.start(spare_) + copy_.floor + at, piece));
      at += static_cast<uint32_t>(piece.size);
    }
    return put_mark(copy_, copy_.slots - 1U, Mark::kWritten, entry.frame.transaction);
  }

  Status take_over() {
    if (copy_.generation == 0) return Status::StoreDamaged;  // No flash lasts for 2^32 moves.
    Segment& victim = table_[victim_];
    copy_.lost = forget_lost_ ? 0 : victim.lost;
    copy_.checked = true;
    PMLT_TRY(medium_.flush());
    PMLT_TRY(put_header(
        spare_, {SegmentHeader::kMagic, victim_, copy_.generation, committed_, copy_.lost}));
    PMLT_TRY(medium_.flush());
    generation_ = copy_.generation;
    spare_ = victim.place;
    victim = copy_;
    erased_ = 0;
    spare_used_ = true;
    return Status::Ok;
  }

  uint32_t missing_ = 0;  // segments whose headers are destroyed
  uint32_t spare_ = 0;    // its place
  uint32_t erased_ = 0;   // bytes of the spare that were erased since mount()
  bool spare_used_ = false;
  bool forget_lost_ = false;
  uint32_t victim_ = kNone;  // the segment that is being moved
  uint32_t cursor_ = 0;
  Segment copy_;
  uint8_t kept_[kMostSlots / 8] = {};
};

}  // namespace pmlt::journal
