// A gallery's file on a PC: a header, the model, and the store (docs/gallery-format.md).
#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "pmlt/posix/backing.hpp"

namespace pmlt::posix {

class File final : public Backing {
 public:
  ~File() override {
    discard();
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  // A flash image opens too, read-only and without a model. The path must stay valid, so give an
  // absolute one if the process changes its directory.
  Status open(const std::string& path) {
    path_ = path;
    descriptor_ = ::open(path.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK);
    writable_ = descriptor_ >= 0;
    if (!writable_) descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (!worked(descriptor_ >= 0 && ::fstat(descriptor_, &identity_) == 0)) {
      return Status::StorageFailed;
    }
    const auto size = static_cast<uint64_t>(identity_.st_size);
    Header header;
    if (!S_ISREG(identity_.st_mode) || size < kModelOffset) return Status::NoGallery;
    if (!get(0, journal::mutable_bytes_of(header))) return Status::StorageFailed;
    const auto condition =
        journal::check_and_mend(journal::mutable_bytes_of(header).data, offsetof(Header, crc));
    if (header.magic != Header::kMagic) {
      writable_ = false;
      return Status::Ok;
    }
    if (condition == journal::Condition::Unreadable) return Status::StoreDamaged;
    if (header.version > Header::kVersion) return Status::FormatTooNew;
    base_ = store_offset(header.model_bytes);
    if (base_ > size) return Status::StoreDamaged;
    model_.resize(header.model_bytes);
    return get(kModelOffset, {model_.data(), model_.size()}) ? Status::Ok : Status::StorageFailed;
  }

  // Starts a file that only its owner can read, under a temporary name that is not hidden, in case
  // a crash leaves it behind. Create the gallery in it, and then publish().
  Status create(const std::string& path, Bytes model) {
    path_ = folder_of(path) + "pmlt-unfinished-XXXXXX";
    descriptor_ = ::mkostemp(path_.data(), O_CLOEXEC);
    if (!worked(descriptor_ >= 0)) return Status::StorageFailed;
    final_path_ = path;
    writable_ = true;
    model_.assign(model.begin(), model.end());
    base_ = store_offset(model.size);
    Header header;
    header.model_bytes = static_cast<uint32_t>(model.size);
    header.crc = journal::checksum_of(header);
    const bool made = worked(::fstat(descriptor_, &identity_) == 0) &&
                      put(0, journal::bytes_of(header)) && put(kModelOffset, model) && set_size(0);
    return made ? Status::Ok : Status::StorageFailed;
  }

  // Gives a new file its name. It answers NotBlank if that name is taken.
  Status publish() {
    if (!sync()) return Status::StorageFailed;
    if (worked(::link(path_.c_str(), final_path_.c_str()) == 0)) {
      ::unlink(path_.c_str());
    } else if (struct stat taken{}; ::lstat(final_path_.c_str(), &taken) == 0) {
      return Status::NotBlank;
    } else if (!worked(::rename(path_.c_str(), final_path_.c_str()) == 0)) {  // FAT has no links.
      return Status::StorageFailed;
    }
    path_ = final_path_;
    final_path_.clear();
    const int folder = ::open(folder_of(path_).c_str(), O_RDONLY | O_CLOEXEC);
    const bool lasts = worked(folder >= 0 && (::fsync(folder) == 0 || errno == EINVAL));
    if (folder >= 0) ::close(folder);
    return lasts ? Status::Ok : Status::StorageFailed;
  }

  // Gives a file that was cut short its length back, so that it opens with the rest as damage.
  Status restore_length() {
    uint64_t size = 0;
    uint64_t present = 0;
    PMLT_TRY(lock(true));
    Status status = measure(size, present);
    if (status == Status::Ok && present < size && !announce()) status = Status::StorageFailed;
    unlock();
    return status;
  }

  // Deletes a new file that was not published.
  void discard() {
    if (!final_path_.empty()) ::unlink(path_.c_str());
    final_path_.clear();
  }

  // For Model::open(), which takes the verifier. Empty for a flash image. Once it has been asked
  // for, an encrypted gallery opens only if its secret vouches for this model.
  Bytes model() const {
    model_in_use_ = !model_.empty();
    return {model_.data(), model_.size()};
  }

  Status seal_model(const Sealer& sealer) override {
    uint8_t tag[kSealBytes] = {};
    PMLT_TRY(records::seal(sealer, {model_.data(), model_.size()}, tag, 0));
    return put(kSealOffset, tag) ? Status::Ok : Status::StorageFailed;
  }

  Status check_model(const Sealer& sealer) const override {
    if (!model_in_use_) return Status::Ok;
    uint8_t tag[kSealBytes];
    if (!get(kSealOffset, tag)) return Status::StorageFailed;
    return records::unseal(sealer, model(), tag, 0) ? Status::Ok : Status::ModelAltered;
  }

  Status storage(Storage& out) override {
    out = {this, 0, kBlock};
    uint64_t present = 0;
    PMLT_TRY(measure(out.size, present));
    if (present < out.size) return Status::StoreDamaged;
    out.read = [](void* file, uint64_t offset, uint8_t* data, size_t size) {
      return of(file).get(of(file).base_ + offset, {data, size});
    };
    if (!writable_) return Status::Ok;
    out.program = [](void* file, uint64_t offset, const uint8_t* data, size_t size) {
      return of(file).announce() && of(file).put(of(file).base_ + offset, {data, size});
    };
    out.erase = [](void* file, uint64_t offset) {
      uint8_t blank[kBlock];
      std::memset(blank, 0xFF, sizeof blank);
      return of(file).announce() && of(file).put(of(file).base_ + offset, blank);
    };
    out.sync = [](void* file) { return of(file).sync(); };
    out.extend = [](void* file, uint64_t size) { return of(file).set_size(size); };
    return Status::Ok;
  }

  Status lock(bool exclusive) override {
    error_ = 0;
    announced_ = false;
    // A forked child shares its parent's descriptor, and with it the parent's locks.
    if (::getpid() != process_) {
      const int own = ::open(path_.c_str(), (writable_ ? O_RDWR : O_RDONLY) | O_CLOEXEC);
      if (!worked(own >= 0)) return Status::StorageFailed;
      ::close(descriptor_);
      descriptor_ = own;
      process_ = ::getpid();
    }
    while (::flock(descriptor_, exclusive && writable_ ? LOCK_EX : LOCK_SH) != 0) {
      if (!worked(errno == EINTR)) return Status::StorageFailed;
    }
    return Status::Ok;
  }

  void unlock() override { ::flock(descriptor_, LOCK_UN); }

  // A file that lost its name would go on letting in people whom its successor has removed.
  Status stamp(uint64_t& out) const override {
    struct stat named{};
    if (::stat(path_.c_str(), &named) != 0 || named.st_ino != identity_.st_ino ||
        named.st_dev != identity_.st_dev) {
      return Status::FileReplaced;
    }
    out = 0;
    const bool known = base_ == 0 || get(kStampOffset, journal::mutable_bytes_of(out));
    return known ? Status::Ok : Status::StorageFailed;
  }

  int error() const override { return error_; }

 private:
  static constexpr uint32_t kBlock = 4096;
  static constexpr uint64_t kSizeOffset = 32;
  static constexpr uint64_t kStampOffset = 48;
  static constexpr uint64_t kSealOffset = 64;
  static constexpr uint64_t kModelOffset = 128;

  // The same in every version.
  struct Header {
    static constexpr uint64_t kMagic = 0x59524C47544C4D50;  // PMLTGLRY
    static constexpr uint32_t kVersion = 1;

    uint64_t magic = kMagic;
    uint32_t version = kVersion;
    uint32_t model_bytes = 0;
    uint32_t reserved = 0;
    uint32_t crc = 0;
  };

  // Of the store. It tells a file that was cut short from one whose growth was interrupted.
  struct Size {
    uint64_t bytes = 0;
    uint32_t reserved = 0;
    uint32_t crc = 0;
  };

  static File& of(void* context) { return *static_cast<File*>(context); }

  static uint64_t store_offset(uint64_t model_bytes) {
    return (kModelOffset + model_bytes + kBlock - 1) / kBlock * kBlock;
  }

  static std::string folder_of(const std::string& path) {
    const size_t slash = path.rfind('/');
    return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
  }

  bool worked(bool result) const {
    if (!result) error_ = errno;
    return result;
  }

  template <class Call, class Buffer>
  bool transfer(Call call, uint64_t offset, Buffer buffer) const {
    for (size_t done = 0; done < buffer.size;) {
      const ssize_t count = call(descriptor_, buffer.data + done, buffer.size - done,
                                 static_cast<off_t>(offset + done));
      if (count == 0) errno = EIO;
      if (!worked(count > 0 || errno == EINTR)) return false;
      done += static_cast<size_t>(std::max<ssize_t>(count, 0));
    }
    return true;
  }

  bool get(uint64_t offset, MutableBytes out) const { return transfer(::pread, offset, out); }
  bool put(uint64_t offset, Bytes data) const { return transfer(::pwrite, offset, data); }

  bool sync() const {
#ifdef F_FULLFSYNC  // On macOS, fsync() leaves the data in the drive's cache.
    if (::fcntl(descriptor_, F_FULLFSYNC) == 0) return true;
#endif
    return worked(::fsync(descriptor_) == 0);
  }

  bool set_size(uint64_t bytes) const {
    Size size{bytes};
    size.crc = journal::checksum_of(size);
    return put(kSizeOffset, journal::bytes_of(size));
  }

  // The store's size, and how many bytes the file has for it. Those are more after interrupted
  // growth, and fewer if the file was cut short.
  Status measure(uint64_t& size, uint64_t& present) const {
    struct stat now{};
    if (!worked(::fstat(descriptor_, &now) == 0)) return Status::StorageFailed;
    size = present = std::max(static_cast<uint64_t>(now.st_size), base_) - base_;
    if (base_ == 0) return Status::Ok;
    Size stated;
    if (!get(kSizeOffset, journal::mutable_bytes_of(stated))) return Status::StorageFailed;
    if (stated.crc == journal::checksum_of(stated)) size = stated.bytes;
    return Status::Ok;
  }

  // Comes before the first write under each lock. The stamp has the time in it, so that a copy of
  // the file that went its own way never has the same one.
  bool announce() {
    if (announced_) return true;
    uint64_t stamp = 0;
    uint64_t size = 0;
    uint64_t present = 0;
    if (!get(kStampOffset, journal::mutable_bytes_of(stamp))) return false;
    stamp += static_cast<uint64_t>(std::chrono::system_clock::now().time_since_epoch().count()) | 1;
    if (!put(kStampOffset, journal::bytes_of(stamp)) || measure(size, present) != Status::Ok)
      return false;
    // What lies beyond the store may hold a template, which no removal would find.
    announced_ =
        present == size || worked(::ftruncate(descriptor_, static_cast<off_t>(base_ + size)) == 0);
    return announced_;
  }

  std::string path_;
  std::string final_path_;  // until publish()
  std::vector<uint8_t> model_;
  struct stat identity_{};
  uint64_t base_ = 0;  // where the store starts; 0 in a flash image
  int descriptor_ = -1;
  pid_t process_ = ::getpid();
  bool writable_ = false;
  bool announced_ = false;
  mutable std::atomic<bool> model_in_use_ = false;
  mutable std::atomic<int> error_ = 0;
};

}  // namespace pmlt::posix
