// Entries that are added in transactions, each of which a power cut leaves whole or absent.
//
// Transactions are numbered, and the mark of a transaction's last entry commits it. The entries of
// an unfinished one are erased before the next begins, so one number says what is committed.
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
    if (pending()) PMLT_TRY(put_mark(table_[last_], Mark::kWritten, committed_ + 1));
    last_ = number;
    last_body_ = entry.frame.body_bytes;
    Segment& segment = table_[number];
    address = number * kMostSlots + segment.slots;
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
    PMLT_TRY(put_mark(table_[last_], Mark::kCommit, committed_ + 1));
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
    const bool settled = interrupted();  // An earlier scan has found what is committed.
    uint32_t orphan = 0;                 // committed by the mark of an unreadable entry
    const uint32_t slot_bytes = layout_.slot_bytes();
    for (uint32_t number = 0; number < segment_count(); ++number) {
      Segment& segment = table_[number];
      if (segment.place == kNone) continue;
      segment.slots = 0;
      segment.floor = layout_.segment_bytes;
      for (MutableBytes ahead; room(segment) >= slot_bytes; ahead.size -= slot_bytes) {
        if (ahead.empty()) {
          ahead = {buffer_.data, std::min<size_t>(buffer_.size, room(segment))};
          ahead.size -= ahead.size % slot_bytes;
          PMLT_TRY(medium_.get(layout_.start(segment.place) + layout_.slot_offset(segment.slots),
                               ahead));
        }
        uint8_t* slot = ahead.data;
        ahead.data += slot_bytes;
        if (is_blank({slot, slot_bytes})) break;
        const Address address = number * kMostSlots + segment.slots;
        const auto mark = load<Mark>(slot + layout_.framed_bytes());
        const Condition condition = check(slot, segment.slots++);
        if (condition != Condition::Intact && !mark.written()) {
          segment.dirty = true;  // The power was cut while it was written.
        } else if (condition == Condition::Unreadable) {
          if (mark.commits()) orphan = std::max(orphan, mark.transaction);
          if (first == 0) note_damage(segment);
        } else {
          const auto frame = load<EntryFrame>(slot);
          segment.floor = std::min(segment.floor, frame.body_offset);
          note_transaction(frame.transaction, mark.commits());
          if (settled && frame.transaction > committed_) segment.dirty = true;
          if (frame.transaction < first || frame.transaction > last) continue;
          if (visit(address, slot + sizeof frame, condition) != Status::Ok) note_damage(segment);
        }
      }
    }
    if (orphan == newest_) note_transaction(orphan, true);
    return Status::Ok;
  }

 protected:
  uint32_t newest_ = 0;
  uint32_t last_ = kNone;  // the segment of the open transaction's last entry

 private:
  void note_transaction(uint32_t number, bool committed) {
    newest_ = std::max(newest_, number);
    if (number != 0) committed_ = std::max(committed_, committed ? number : number - 1);
  }

  static void note_damage(Segment& segment) {
    segment.damaged = true;
    if (segment.lost < 255) ++segment.lost;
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
      const bool go_on = pending() && body_bytes == last_body_ && room(table_[last_]) >= bytes;
      number = go_on ? last_ : best_fit(bytes);
      if (number == kNone) {
        PMLT_TRY(grow());
        continue;
      }
      Segment& segment = table_[number];
      if (!segment.checked) {
        const uint64_t start = layout_.start(segment.place);
        const uint32_t slots_end = layout_.slot_offset(segment.slots);
        const Status blank = medium_.check_blank(start + slots_end, start + segment.floor, buffer_);
        if (blank == Status::NotBlank) {
          segment.floor = slots_end;
          segment.dirty = true;
          continue;
        }
        PMLT_TRY(blank);
        segment.checked = true;
      }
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

  uint32_t last_body_ = 0;
  uint64_t body_ = 0;
};

}  // namespace pmlt::journal
