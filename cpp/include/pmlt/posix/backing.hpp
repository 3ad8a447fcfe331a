// What a SharedGallery lives in, and the simplest such thing: memory.
#pragma once

#include <vector>

#include "pmlt/gallery/record.hpp"

namespace pmlt::posix {

class Backing {
 public:
  Backing() = default;
  Backing(const Backing&) = delete;
  Backing& operator=(const Backing&) = delete;
  virtual ~Backing() = default;

  // As it is now. Call it under the lock.
  virtual Status storage(Storage& out) = 0;

  // These keep other processes out.
  virtual Status lock(bool /*exclusive*/) { return Status::Ok; }
  virtual void unlock() {}

  // A number that changes before anything else does. It needs no lock.
  virtual Status stamp(uint64_t& out) const {
    out = 0;
    return Status::Ok;
  }

  // These tie a model that the backing carries to the gallery's secret. Without that, anyone who
  // can write the file could put in a calibration that accepts every face.
  virtual Status seal_model(const Sealer& /*sealer*/) { return Status::Ok; }
  virtual Status check_model(const Sealer& /*sealer*/) const { return Status::Ok; }

  // The errno of the last failure, or 0.
  virtual int error() const { return 0; }
};

class Memory final : public Backing {
 public:
  // Grows as needed.
  Memory() = default;

  // Blank flash, to build an image in.
  Memory(size_t size, uint32_t erase_bytes, uint32_t program_bytes)
      : bytes_(size, 0xFF),
        erase_bytes_(erase_bytes),
        program_bytes_(program_bytes),
        grows_(false) {}

  Bytes bytes() const { return {bytes_.data(), bytes_.size()}; }

  Status storage(Storage& out) override {
    out = {this, bytes_.size(), erase_bytes_, program_bytes_};
    out.read = [](void* memory, uint64_t offset, uint8_t* data, size_t size) {
      std::memcpy(data, of(memory).bytes_.data() + offset, size);
      return true;
    };
    out.program = [](void* memory, uint64_t offset, const uint8_t* data, size_t size) {
      std::memcpy(of(memory).bytes_.data() + offset, data, size);
      return true;
    };
    out.erase = [](void* memory, uint64_t offset) {
      Memory& self = of(memory);
      self.bytes_.resize(std::max<size_t>(self.bytes_.size(), offset + self.erase_bytes_));
      std::memset(self.bytes_.data() + offset, 0xFF, self.erase_bytes_);
      return true;
    };
    if (grows_) out.extend = [](void* /*memory*/, uint64_t /*size*/) { return true; };
    return Status::Ok;
  }

 private:
  static Memory& of(void* context) { return *static_cast<Memory*>(context); }

  std::vector<uint8_t> bytes_;
  uint32_t erase_bytes_ = 4096;
  uint32_t program_bytes_ = 1;
  bool grows_ = true;
};

}  // namespace pmlt::posix
