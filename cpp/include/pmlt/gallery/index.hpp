// What a gallery keeps in RAM: who is there, where their records lie, and every short code.
#pragma once

#include <tuple>

#include "pmlt/core/arena.hpp"
#include "pmlt/decide/site.hpp"
#include "pmlt/gallery/record.hpp"

namespace pmlt {

// How much a gallery can hold in RAM.
struct Capacity {
  uint32_t pictures = 100;
  // Room to remember removals, beyond one person for each picture. A removal itself always fits.
  uint32_t removed = 64;
};

namespace records {

using journal::Address;

// A person, a removal or the site. Once made, a row stays, and so does its position.
struct Row {
  uint64_t id = 0;
  uint64_t version = 0;
  uint64_t content = 0;
  uint32_t first = kNone;  // the first picture; where `count` is 0, the record's address
  uint8_t count = 0;       // pictures that the version should have
  uint8_t found = 0;       // pictures that it has
  uint8_t copy = 0;
  bool faulty = false;  // A record was seen to be damaged.

  bool enrolled() const { return count != 0; }
  bool removed() const { return count == 0 && id != kSiteId; }
  bool damaged() const { return faulty || found != count; }
};

template <class Record>
auto precedence(const Record& record) {
  return std::tuple(record.version, record.content, record.copy);
}

// A person's share of the site is the smallest of their codes, whatever their order.
inline const uint8_t* share_of(const uint8_t* so_far, const uint8_t* code) {
  return so_far == nullptr || std::memcmp(code, so_far, kCodeBytes) < 0 ? code : so_far;
}

class Index {
 public:
  static constexpr uint32_t kLargest = 1U << 23;  // for each number in a Capacity

  struct Picture {
    Address address;
    uint32_t next;  // of the same person, in the order of `index`
    uint32_t row : 24;
    uint32_t index : 8;
  };

  static constexpr size_t memory_bytes(Capacity capacity) {
    return Arena::bytes(capacity.pictures * kCodeBytes) + Arena::bytes<Picture>(capacity.pictures) +
           Arena::bytes<Row>(most_rows(capacity)) + Arena::bytes<uint32_t>(buckets(capacity));
  }

  void attach(Capacity capacity, Arena& arena) {
    capacity_ = capacity;
    codes_ = arena.take(capacity.pictures * kCodeBytes);
    pictures_ = {arena.take<Picture>(capacity.pictures), 0};
    rows_ = {arena.take<Row>(most_rows(capacity)), 0};
    buckets_ = arena.take<uint32_t>(buckets(capacity));
  }

  void clear() {
    pictures_.size = rows_.size = 0;
    people_ = 0;
    site_ = {};
    std::fill_n(buckets_, buckets(capacity_), kNone);
  }

  Span<Row> rows() { return rows_; }
  Span<const Row> rows() const { return rows_; }
  Span<const Picture> pictures() const { return pictures_; }
  const uint8_t* code(uint32_t picture) const { return codes_ + picture * kCodeBytes; }
  uint32_t people() const { return people_; }
  const Site& site() const { return site_; }

  const Row* find(uint64_t id) const {
    const uint32_t row = *bucket(id);
    return row != kNone ? &rows_[row] : nullptr;
  }

  // Whether the head's whole version would fit in place of what is there.
  bool fits(const Head& head) const {
    const Row* row = find(head.id);
    if (row == nullptr && rows_.size == most_rows(capacity_)) return false;
    return pictures_.size - (row != nullptr ? row->found : 0) + head.count <= capacity_.pictures;
  }

  // Begins the head's version, which fits(). The records of the last one are released.
  template <class Store>
  void start(const Head& head, Store& store) {
    uint32_t& position = *bucket(head.id);
    if (position == kNone) {
      position = static_cast<uint32_t>(rows_.size++);
      rows_[position] = {};
    }
    Row& row = rows_[position];
    if (row.found != 0) site_.remove(share(row));
    if (row.enrolled()) --people_;
    if (!row.enrolled() && row.first != kNone) store.release(row.first);
    while (row.enrolled() && row.first != kNone) {
      store.release(pictures_[row.first].address);
      drop_first(row);
    }
    row = {head.id, head.version, head.content, kNone, head.count, 0, head.copy};
    if (row.enrolled()) ++people_;
  }

  // Adds a record of the version that was started. False if it is there already, or does not fit.
  bool add(const Head& head, Address address, bool faulty) {
    const uint32_t position = *bucket(head.id);
    Row& row = rows_[position];
    if (row.count != head.count) return false;
    row.faulty = row.faulty || faulty;
    if (!row.enrolled()) {
      if (row.first == kNone) row.first = address;
      return row.first == address;
    }
    uint32_t* link = &row.first;
    while (*link != kNone && pictures_[*link].index < head.index) link = &pictures_[*link].next;
    if (full() || (*link != kNone && pictures_[*link].index == head.index)) return false;
    if (row.found++ != 0) site_.remove(share(row));
    const auto picture = static_cast<uint32_t>(pictures_.size++);
    pictures_[picture] = {address, *link, position & 0xFFFFFF, head.index};
    std::memcpy(codes_ + picture * kCodeBytes, head.code, kCodeBytes);
    *link = picture;
    site_.add(share(row));
    return true;
  }

  bool full() const { return pictures_.size == capacity_.pictures; }

  template <class Visitor>
  void each_address(Visitor visit) {
    for (Picture& picture : pictures_) visit(picture.address);
    for (Row& row : rows_) {
      if (!row.enrolled()) visit(row.first);
    }
  }

 private:
  static constexpr uint32_t most_rows(Capacity capacity) {
    return capacity.pictures + capacity.removed;
  }
  static constexpr uint32_t buckets(Capacity capacity) { return most_rows(capacity) * 3 / 2 + 1; }

  uint32_t* bucket(uint64_t id) const {
    const uint32_t count = buckets(capacity_);
    auto at = static_cast<uint32_t>(((id * 0x9E3779B97F4A7C15U) >> 32) * count >> 32);
    while (buckets_[at] != kNone && rows_[buckets_[at]].id != id) at = at + 1 < count ? at + 1 : 0;
    return buckets_ + at;
  }

  const uint8_t* share(const Row& row) const {
    const uint8_t* least = code(row.first);
    for (uint32_t at = pictures_[row.first].next; at != kNone; at = pictures_[at].next) {
      least = share_of(least, code(at));
    }
    return least;
  }

  // The last picture fills the gap, so that the codes stay side by side.
  void drop_first(Row& row) {
    const uint32_t gap = row.first;
    row.first = pictures_[gap].next;
    const auto last = static_cast<uint32_t>(--pictures_.size);
    if (gap != last) {
      uint32_t* link = &rows_[pictures_[last].row].first;
      while (*link != last) link = &pictures_[*link].next;
      *link = gap;
      pictures_[gap] = pictures_[last];
      std::memcpy(codes_ + gap * kCodeBytes, code(last), kCodeBytes);
    }
    std::memset(codes_ + last * kCodeBytes, 0, kCodeBytes);
  }

  Capacity capacity_;
  uint8_t* codes_ = nullptr;
  Span<Picture> pictures_;
  Span<Row> rows_;
  uint32_t* buckets_ = nullptr;  // positions of rows, by open addressing
  uint32_t people_ = 0;
  Site site_;
};

}  // namespace records
}  // namespace pmlt
