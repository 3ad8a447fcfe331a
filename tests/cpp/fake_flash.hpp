// NOR flash that enforces its rules and can lose power, and a disk that reorders its writes.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "pmlt/store/storage.hpp"

#define EXPECT(condition)                                                          \
  do {                                                                             \
    if (!(condition)) {                                                            \
      std::fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
      std::exit(1);                                                                \
    }                                                                              \
  } while (false)

class FakeFlash {
 public:
  std::vector<uint8_t> bytes;
  std::vector<int> wear;  // erasures of each block
  size_t erasures = 0;
  size_t programmed = 0;    // bytes
  uint32_t cut_one_in = 0;  // the chance that the power fails in a write; 0 for never
  bool powered = true;

  // A size of 0 makes a disk: it grows, and a cut loses any of the sectors that were not synced.
  FakeFlash(size_t size, uint32_t erase_bytes, uint32_t unit, uint32_t seed = 1)
      : bytes(size, 0xFF),
        wear(size / erase_bytes),
        erase_bytes_(erase_bytes),
        unit_(unit),
        disk_(size == 0),
        size_(size),
        spent_(size / unit),
        random_(seed) {}

  pmlt::Storage storage() {
    pmlt::Storage out{this, size_, erase_bytes_, unit_};
    out.read = [](void* flash, uint64_t at, uint8_t* data, size_t size) {
      if (!of(flash).powered) return false;
      EXPECT(at + size <= of(flash).bytes.size());
      std::memcpy(data, &of(flash).bytes[at], size);
      return true;
    };
    out.program = [](void* flash, uint64_t at, const uint8_t* data, size_t size) {
      return of(flash).program(at, data, size);
    };
    out.erase = [](void* flash, uint64_t at) { return of(flash).erase(at); };
    if (!disk_) return out;
    out.sync = [](void* flash) { return of(flash).sync(); };
    out.extend = [](void* flash, uint64_t size) {
      if (of(flash).powered) of(flash).size_ = size;
      return of(flash).powered;
    };
    return out;
  }

 private:
  static constexpr size_t kSector = 512;

  struct Undo {
    size_t at;
    std::vector<uint8_t> bytes;
  };

  static FakeFlash& of(void* context) { return *static_cast<FakeFlash*>(context); }
  uint8_t noise() { return static_cast<uint8_t>(random_()); }

  bool cut() {
    powered = cut_one_in == 0 || random_() % cut_one_in != 0;
    return !powered;
  }

  bool program(size_t at, const uint8_t* data, size_t size) {
    if (!powered) return false;
    EXPECT(at % unit_ == 0 && size % unit_ == 0 && at + size <= bytes.size());
    EXPECT(reinterpret_cast<uintptr_t>(data) % 4 == 0);
    if (disk_) return write_disk(at, data, size);
    EXPECT(std::memchr(&spent_[at / unit_], 1, size / unit_) == nullptr);
    size_t done = size;
    if (cut()) {
      done = random_() % (size + 1);
      // The unit that was under way gets some of its bits.
      const size_t end = std::min(size, (done / unit_ + 1) * unit_);
      for (size_t i = done; i < end; ++i) bytes[at + i] = data[i] | noise();
      const bool traces = done != 0 || !pmlt::journal::is_blank({&bytes[at], end});
      size = traces ? end : 0;
    }
    std::memcpy(&bytes[at], data, done);
    std::memset(&spent_[at / unit_], 1, size / unit_);
    programmed += size;
    return powered;
  }

  bool erase(size_t at) {
    if (!powered) return false;
    EXPECT(at % erase_bytes_ == 0);
    if (disk_) {
      bytes.resize(std::max(bytes.size(), at + erase_bytes_));
      return write_disk(at, std::vector<uint8_t>(erase_bytes_, 0xFF).data(), erase_bytes_);
    }
    EXPECT(at + erase_bytes_ <= bytes.size());
    ++wear[at / erase_bytes_];
    ++erasures;
    uint8_t* block = &bytes[at];
    if (!cut()) {
      std::memset(block, 0xFF, erase_bytes_);
      std::memset(&spent_[at / unit_], 0, erase_bytes_ / unit_);
      return true;
    }
    // However blank it looks afterwards, no unit of it may be programmed.
    std::memset(&spent_[at / unit_], 1, erase_bytes_ / unit_);
    const size_t part = random_() % erase_bytes_;
    switch (random_() % 4) {
      case 0:
        std::memset(block, 0xFF, erase_bytes_);
        break;
      case 1:
        std::memset(block, 0xFF, part);
        break;
      case 2:
        std::memset(block + part, 0xFF, erase_bytes_ - part);
        break;
      default:
        for (size_t i = 0; i < erase_bytes_; ++i) block[i] |= noise();
    }
    return false;
  }

  bool write_disk(size_t at, const uint8_t* data, size_t size) {
    for (size_t sector = at / kSector * kSector; sector < at + size; sector += kSector) {
      unsynced_.push_back({sector, {&bytes[sector], &bytes[sector] + kSector}});
    }
    std::memcpy(&bytes[at], data, size);
    return random_() % 8 != 0 || !lose_writes();
  }

  bool sync() {
    if (!powered || lose_writes()) return false;
    unsynced_.clear();
    synced_size_ = size_;
    return true;
  }

  bool lose_writes() {
    if (!cut()) return false;
    for (auto undo = unsynced_.rbegin(); undo != unsynced_.rend(); ++undo) {
      if (random_() % 2 == 0) std::memcpy(&bytes[undo->at], undo->bytes.data(), kSector);
    }
    unsynced_.clear();
    synced_size_ = size_ = random_() % 2 == 0 ? size_ : synced_size_;
    bytes.resize(size_);  // as posix::File does before it writes again
    return true;
  }

  uint32_t erase_bytes_;
  uint32_t unit_;
  bool disk_;
  uint64_t size_;
  uint64_t synced_size_ = 0;
  std::vector<uint8_t> spent_;  // for each unit, whether it was programmed since its erasure
  std::vector<Undo> unsynced_;
  std::mt19937 random_;
};
