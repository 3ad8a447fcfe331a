// Entries that are added in transactions, each of which a power cut leaves whole or absent.
//
// Transactions are numbered. The marks of a transaction's first and last entry both commit it, so
// that damage to one entry never takes the others with it. The entries of an unfinished one are
// erased before the next begins, so one number says what is committed.
#pragma once

#include "pmlt/store/volume.hpp"

namespace pmlt::journal {

class Journal : public Volume {
 public:
  // Adds an entry to the open transaction, or opens one. Its body follows through add_body().
  // One slot is always kept back, and only an entry that `frees` another can have it.
  Status add(Entry& entry, bool frees, Address& address) {
    if (committed_ >= kNone - 1) return Status::StoreFull;
    uint32_t number = kNone;
    PMLT_TRY(find_room(entry.frame.body_bytes, frees, number));
    if (pending() && last_ != first_) PMLT_TRY(mark(last_, Mark::kWritten));
    Segment& segment = table_[number];
    address = number * kMostSlots + segment.slots;
    if (!pending()) first_ = address;
    last_ = address;
    last_body_ = entry.frame.body_bytes;
    entry.frame.transaction = committed_ + 1;
    PMLT_TRY(put_entry(segment, entry));
    body_ = layout_.start(segment.place) + segment.floor;
    return Status::Ok;
  }

  // The next piece of the last entry's body, in whole units.
  Status add_body(Bytes piece) {
    body_ += piece.size;
    return medium_.put(body_ - piece.size, piece);
  }

  Status commit() {
    if (!pending()) return Status::Ok;
    PMLT_TRY(medium_.flush());
    PMLT_TRY(mark(first_, Mark::kCommit));
    if (last_ != first_) PMLT_TRY(mark(last_, Mark::kCommit));
    PMLT_TRY(medium_.flush());
    ++committed_;
    last_ = kNone;
    return Status::Ok;
  }

  bool pending() const { return last_ != kNone; }
  uint32_t committed() const { return committed_; }

  // Whether the last scan met a transaction that was not committed.
  bool interrupted() const { return newest_ > committed_; }

  // The entry is no longer wanted.
  void release(Address address) { table_[address / kMostSlots].dirty = true; }

  // Calls visit(address, head, condition) for the entries of transactions `first` to `last`. It
  // answers RecordDamaged for a head that makes no sense. Unreadable entries count as number 0.
  template <class Visitor>
  Status scan(uint32_t first, uint32_t last, Visitor visit) {
    const Pass pass{first, last, interrupted()};
    for (uint32_t number = 0; number < segment_count(); ++number) {
      if (table_[number].place != kNone) PMLT_TRY(scan_segment(number, pass, visit));
    }
    return Status::Ok;
  }

 protected:
  // If the free space is not blank, it is given up until the segment has been moved.
  Status check_free_space(Segment& segment) {
    if (segment.checked) return Status::Ok;
    const uint64_t start = layout_.start(segment.place);
    const uint32_t slots_end = layout_.slot_offset(segment.slots);
    const Status blank = medium_.check_blank(start + slots_end, start + segment.floor, buffer_);
    if (blank == Status::NotBlank) {
      segment.floor = slots_end;
      segment.dirty = true;
    } else {
      PMLT_TRY(blank);
    }
    segment.checked = true;
    return Status::Ok;
  }

  uint32_t newest_ = 0;
  Address last_ = kNone;  // the open transaction's last entry

 private:
  // Damage can blank slots, so this much is searched for entries behind a blank one.
  static constexpr uint32_t kLookAhead = 8192;

  struct Pass {
    uint32_t first;
    uint32_t last;
    bool settled;  // An earlier scan has found what is committed.
  };

  template <class Visitor>
  Status scan_segment(uint32_t number, Pass pass, Visitor& visit) {
    Segment& segment = table_[number];
    segment.slots = 0;
    segment.floor = layout_.segment_bytes;
    const uint32_t slot_bytes = layout_.slot_bytes();
    MutableBytes ahead;
    for (uint32_t at = 0; at < kMostSlots && layout_.slot_offset(at + 1) <= segment.floor; ++at) {
      const uint32_t gap = at - segment.slots;
      if (gap * slot_bytes > kLookAhead) break;
      if (ahead.empty()) {
        const size_t most = std::min<size_t>(buffer_.size, segment.floor - layout_.slot_offset(at));
        ahead = {buffer_.data, most - most % slot_bytes};
        PMLT_TRY(medium_.get(layout_.start(segment.place) + layout_.slot_offset(at), ahead));
      }
      uint8_t* slot = ahead.data;
      ahead = {slot + slot_bytes, ahead.size - slot_bytes};
      if (is_blank({slot, slot_bytes})) continue;
      const Condition condition = check(slot, at);
      if (gap != 0 && condition != Condition::Intact) continue;
      segment.slots = static_cast<uint16_t>(at + 1);
      if (take_in(segment, slot, condition, gap, pass) &&
          visit(number * kMostSlots + at, slot + sizeof(EntryFrame), condition) != Status::Ok) {
        note_damage(segment, 1);
      }
    }
    return Status::Ok;
  }

  // Notes what a slot, behind `gap` blank ones, says of the store. True if the pass wants it.
  bool take_in(Segment& segment, const uint8_t* slot, Condition condition, uint32_t gap,
               Pass pass) {
    const auto mark = load<Mark>(slot + layout_.framed_bytes());
    const auto frame = load<EntryFrame>(slot);
    if (!mark.written()) segment.dirty = true;
    if (condition != Condition::Intact && !mark.written()) return false;  // The power was cut.
    const bool readable = condition != Condition::Unreadable;
    // A disk can keep an unfinished entry's mark through a power cut, and lose its head.
    const uint32_t marked = mark.only_written() ? mark.transaction : 0;
    const uint32_t transaction = readable ? frame.transaction : marked;
    newest_ = std::max(newest_, transaction);
    if (readable) {
      segment.floor = std::min(segment.floor, frame.body_offset);
      if (transaction != 0)
        committed_ = std::max(committed_, transaction - (mark.commits() ? 0 : 1));
    }
    if (pass.settled && transaction > committed_) {
      segment.dirty = true;
      return false;
    }
    if (condition == Condition::Mended) segment.damaged = true;
    if (const uint32_t lost = gap + (readable ? 0 : 1); lost != 0 && pass.first == 0) {
      note_damage(segment, lost);
    }
    return readable && transaction >= pass.first && transaction <= pass.last;
  }

  Status mark(Address address, uint8_t state) const {
    return put_mark(table_[address / kMostSlots], address % kMostSlots, state, committed_ + 1);
  }

  static void note_damage(Segment& segment, uint32_t entries) {
    segment.damaged = true;
    segment.lost = static_cast<uint8_t>(std::min<uint32_t>(segment.lost + entries, 255));
  }

  // The fullest segment that fits, so that small entries fill the gaps that bodies cannot use.
  uint32_t best_fit(uint32_t bytes, uint32_t except = kNone) const {
    uint32_t best = kNone;
    uint32_t least = kNone;
    for (uint32_t number = 0; number < segment_count(); ++number) {
      const uint32_t free = room(table_[number]);
      if (free >= bytes && free < least && number != except) {
        best = number;
        least = free;
      }
    }
    return best;
  }

  Status find_room(uint32_t body_bytes, bool frees, uint32_t& number) {
    const uint32_t slot_bytes = layout_.slot_bytes();
    const uint32_t bytes = slot_bytes + body_bytes;
    if (bytes > layout_.segment_bytes - layout_.header_bytes()) return Status::StoreFull;
    for (;;) {
      number = last_ / kMostSlots;
      const bool go_on = pending() && body_bytes == last_body_ && room(table_[number]) >= bytes;
      if (!go_on) number = best_fit(bytes);
      if (number == kNone) {
        PMLT_TRY(grow());
        continue;
      }
      Segment& segment = table_[number];
      PMLT_TRY(check_free_space(segment));
      if (room(segment) < bytes) continue;
      const bool leaves_a_slot =
          room(segment) >= bytes + slot_bytes && segment.slots + 1U < kMostSlots;
      return frees || leaves_a_slot || best_fit(slot_bytes, number) != kNone ? Status::Ok : grow();
    }
  }

  Status grow() {
    if (!medium_.grows() || layout_.segments != 0 || places_ == kMostSegments) {
      return Status::StoreFull;
    }
    if (segment_count() == table_.size) return Status::IndexFull;
    PMLT_TRY(start_segment(segment_count(), places_));
    return extend(places_ + 1);
  }

  Address first_ = kNone;
  uint32_t last_body_ = 0;
  uint64_t body_ = 0;
};

}  // namespace pmlt::journal
