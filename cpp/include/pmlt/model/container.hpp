// The model file's envelope: a header, a table of sections and a checksum (docs/model-format.md).
#pragma once

#include "pmlt/core/checksum.hpp"
#include "pmlt/model/reader.hpp"

namespace pmlt {

class Container {
 public:
  static constexpr uint32_t kVersion = 1;

  // `file` may run on past the model's end, as a flash partition does.
  Status open(Bytes file) {
    *this = {};
    const size_t known = file.size < sizeof kMagic ? file.size : sizeof kMagic;
    if (known == 0 || std::memcmp(file.data, kMagic, known) != 0) return Status::NotAModel;
    if (file.size < sizeof(Header)) return Status::ModelTruncated;
    if (reinterpret_cast<uintptr_t>(file.data) % 4 != 0) return Status::ModelMisaligned;
    const auto header = load<Header>(file.data);
    if (crc32({file.data, offsetof(Header, crc)}) != header.crc) return Status::ModelDamaged;
    if (header.version > kVersion) return Status::ModelTooNew;
    if (header.size > file.size) return Status::ModelTruncated;
    if (header.version == 0 || header.sections > kMostSections) return Status::ModelInvalid;
    size_t end = sizeof(Header) + header.sections * sizeof(Entry);
    if (header.size < end + 4) return Status::ModelInvalid;
    const size_t body = header.size - 4;
    if (crc32({file.data, body}) != load<uint32_t>(file.data + body)) return Status::ModelDamaged;

    const Span<const Entry> entries{reinterpret_cast<const Entry*>(file.data + sizeof(Header)),
                                    header.sections};
    uint64_t hash = kFnvStart;
    for (const Entry& entry : entries) {
      if (entry.offset % 16 != 0 || entry.offset < end || entry.offset > body ||
          entry.size > body - entry.offset || find(entries, entry.tag) != &entry) {
        return Status::ModelInvalid;
      }
      end = entry.offset + entry.size;
      if ((entry.flags & kShapesTemplates) != 0) {
        hash = fnv1a({file.data + entry.offset, entry.size}, hash);
      }
    }
    file_ = {file.data, header.size};
    entries_ = entries;
    template_hash_ = hash;
    return Status::Ok;
  }

  // Empty if there is no such section. `tag` has four letters.
  Bytes section(const char* tag) const {
    const Entry* entry = find(entries_, tag);
    return entry != nullptr ? Bytes{file_.data + entry->offset, entry->size} : Bytes{};
  }

  Bytes file() const { return file_; }

  // Equal for two models whose templates can be compared.
  uint64_t template_hash() const { return template_hash_; }

 private:
  static constexpr char kMagic[8] = {'P', 'M', 'L', 'T', 'M', 'O', 'D', 'L'};
  static constexpr uint32_t kMostSections = 64;
  static constexpr uint32_t kShapesTemplates = 1;

  // The same in every version. Its own checksum tells damage from a cut or a newer file.
  struct Header {
    char magic[8];
    uint32_t version;
    uint32_t size;
    uint32_t sections;
    uint32_t crc;
  };

  struct Entry {
    char tag[4];
    uint32_t flags;
    uint32_t offset;
    uint32_t size;
  };

  static const Entry* find(Span<const Entry> entries, const char* tag) {
    for (const Entry& entry : entries) {
      if (std::memcmp(entry.tag, tag, sizeof entry.tag) == 0) return &entry;
    }
    return nullptr;
  }

  Bytes file_;
  Span<const Entry> entries_;
  uint64_t template_hash_ = 0;
};

}  // namespace pmlt
