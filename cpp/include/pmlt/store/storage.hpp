// The memory that a gallery lives in: NOR flash, or anything that can act like it.
#pragma once

#include <algorithm>

#include "pmlt/core/bytes.hpp"
#include "pmlt/core/status.hpp"

namespace pmlt {

// Offsets count from the start of the gallery's partition. A callback returns false if it failed.
struct Storage {
  void* context = nullptr;
  uint64_t size = 0;
  uint32_t erase_bytes = 4096;  // a power of two from 256 bytes to 1 MiB
  uint32_t program_bytes = 1;   // a power of two up to 256

  // At any offset and of any size.
  bool (*read)(void* context, uint64_t offset, uint8_t* out, size_t size) = nullptr;
  // Whole program units, none of which was programmed since it was erased. `data` is aligned to 4,
  // and the range may cross pages and blocks. Null makes the gallery read-only.
  bool (*program)(void* context, uint64_t offset, const uint8_t* data, size_t size) = nullptr;
  // Sets the block that starts at `offset` to 0xFF.
  bool (*erase)(void* context, uint64_t offset) = nullptr;
  // Returns once everything written would survive a power cut. Null if that is always so.
  bool (*sync)(void* context) = nullptr;
  // Only for storage that can grow, such as a file. The store first erases and programs beyond the
  // end, and then calls this to set the new size. A power cut leaves the old size or the new.
  bool (*extend)(void* context, uint64_t size) = nullptr;
};

// RAM that acts as flash, to build an image or to try a firmware. wipe() makes it blank.
template <uint32_t kEraseBytes = 4096>
Storage ram_storage(MutableBytes memory) {
  Storage storage{memory.data, memory.size, kEraseBytes};
  storage.read = [](void* start, uint64_t offset, uint8_t* out, size_t size) {
    std::memcpy(out, static_cast<uint8_t*>(start) + offset, size);
    return true;
  };
  storage.program = [](void* start, uint64_t offset, const uint8_t* data, size_t size) {
    std::memcpy(static_cast<uint8_t*>(start) + offset, data, size);
    return true;
  };
  storage.erase = [](void* start, uint64_t offset) {
    std::memset(static_cast<uint8_t*>(start) + offset, 0xFF, kEraseBytes);
    return true;
  };
  return storage;
}

// Destroys whatever the storage holds. Nothing in pmlt calls this by itself.
inline Status wipe(const Storage& storage) {
  if (storage.erase == nullptr) return Status::ReadOnly;
  if (storage.erase_bytes == 0) return Status::BadGeometry;
  for (uint64_t at = 0; at + storage.erase_bytes <= storage.size; at += storage.erase_bytes) {
    if (!storage.erase(storage.context, at)) return Status::StorageFailed;
  }
  return storage.sync == nullptr || storage.sync(storage.context) ? Status::Ok
                                                                  : Status::StorageFailed;
}

namespace journal {

inline bool is_blank(Bytes bytes) {
  return bytes.empty() ||
         (bytes[0] == 0xFF && std::memcmp(bytes.data, bytes.data + 1, bytes.size - 1) == 0);
}

// The callbacks, with statuses.
struct Medium : Storage {
  bool writable() const { return program != nullptr && erase != nullptr; }
  bool grows() const { return extend != nullptr; }

  Status get(uint64_t offset, MutableBytes out) const {
    return status(read(context, offset, out.data, out.size));
  }

  // Worn flash can fail without saying so, so it is read back.
  Status put(uint64_t offset, Bytes data) const {
    PMLT_TRY(status(program(context, offset, data.data, data.size)));
    uint8_t back[128];
    for (size_t at = 0; !grows() && at < data.size; at += sizeof back) {
      const size_t count = std::min(sizeof back, data.size - at);
      PMLT_TRY(get(offset + at, {back, count}));
      PMLT_TRY(status(std::memcmp(back, data.data + at, count) == 0));
    }
    return Status::Ok;
  }

  Status clear(uint64_t block) const { return status(erase(context, block)); }
  Status flush() const { return status(sync == nullptr || sync(context)); }

  // Ok, NotBlank or StorageFailed.
  Status check_blank(uint64_t offset, uint64_t end, MutableBytes buffer) const {
    for (; offset < end; offset += buffer.size) {
      buffer.size = static_cast<size_t>(std::min<uint64_t>(buffer.size, end - offset));
      PMLT_TRY(get(offset, buffer));
      if (!is_blank(buffer)) return Status::NotBlank;
    }
    return Status::Ok;
  }

 private:
  static Status status(bool worked) { return worked ? Status::Ok : Status::StorageFailed; }
};

}  // namespace journal
}  // namespace pmlt
