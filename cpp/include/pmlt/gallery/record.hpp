// What a gallery stores and exports, and how that is checked and sealed (docs/gallery-format.md).
#pragma once

#include <string_view>

#include "pmlt/core/face.hpp"
#include "pmlt/store/layout.hpp"

namespace pmlt {

inline constexpr size_t kKeyBytes = 64;   // the longest key of a person
inline constexpr size_t kDataBytes = 64;  // the longest field for the application
inline constexpr size_t kMostPictures = 255;
inline constexpr size_t kSealBytes = 40;

// Authenticated encryption with the integrator's own cipher and secret. Both callbacks work on
// `text` in place, and authenticate `bound` without encrypting it. `tag` has kSealBytes, for a
// fresh nonce and the authenticator. Python puts XChaCha20-Poly1305's 24 and 16 bytes there.
struct Sealer {
  void* context = nullptr;
  bool (*seal)(void* context, const uint8_t* bound, size_t bound_size, uint8_t* text, size_t size,
               uint8_t* tag) = nullptr;
  bool (*open)(void* context, const uint8_t* bound, size_t bound_size, uint8_t* text, size_t size,
               const uint8_t* tag) = nullptr;

  bool present() const { return seal != nullptr || open != nullptr; }
};

// A copy of a key or of the application's data. A zero follows it.
struct Text {
  char bytes[kKeyBytes + 1] = {};
  uint8_t size = 0;

  Text() = default;
  explicit Text(std::string_view text)
      : size(static_cast<uint8_t>(std::min(text.size(), kKeyBytes))) {
    std::copy_n(text.begin(), size, bytes);
  }
  std::string_view view() const { return {bytes, size}; }
};

namespace records {

using journal::bytes_of;
using journal::fast_crc32;
using journal::kNone;
using journal::mutable_bytes_of;

inline constexpr uint64_t kSiteId = 0;
inline constexpr uint64_t kRemoval = UINT32_MAX;  // the low half of a removal's version

// The parts that can follow a head, in this order.
inline constexpr uint8_t kMap = 1;
inline constexpr uint8_t kCrop = 2;
inline constexpr uint8_t kSite = 4;

inline Bytes text_bytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

// C would end a key at a zero byte, and so name someone else.
inline bool valid_key(std::string_view key) {
  return !key.empty() && key.size() <= kKeyBytes && std::count(key.begin(), key.end(), 0) == 0;
}

inline uint64_t id_of(std::string_view key) {
  return std::max<uint64_t>(fnv1a(text_bytes(key)), 1);
}

// A version's high half counts a person's enrolments. Where there is a clock, a removal and the
// enrolment after it move that half on to the time, so that of two made apart the later one wins.
inline uint64_t not_before(uint64_t version, int64_t date) {
  constexpr int64_t kLatest = 0xF0000000;  // The rest is left for counting.
  return std::max(version, static_cast<uint64_t>(std::clamp<int64_t>(date, 0, kLatest)) << 32);
}

// One picture of a person, or a removal, or the frozen site. Every change writes all of a person's
// pictures under a new version, and everywhere the highest version wins.
struct Head {
  uint64_t id = 0;
  // Each change adds one. A removal sets the low half to all ones, so it beats every change made
  // elsewhere to the same enrolment, and only enrolling again beats it.
  uint64_t version = 0;
  uint64_t content = 0;  // the sum of fingerprint() over the pictures; it settles ties
  int64_t date = 0;
  uint8_t index = 0;
  uint8_t count = 0;  // pictures in this version; 0 for a removal and for the site
  uint8_t quality = 0;
  uint8_t parts = 0;
  uint8_t key_bytes = 0;
  uint8_t data_bytes = 0;
  uint8_t copy = 0;  // how often this store has written the version again, to mend it
  uint8_t reserved = 0;
  char key[kKeyBytes] = {};
  char data[kDataBytes] = {};
  uint8_t code[kCodeBytes] = {};
  uint32_t map_crc = 0;  // also where the map is not kept; it tells pictures with one code apart
  uint32_t unused = 0;

  std::string_view key_text() const { return {key, key_bytes}; }
  std::string_view data_text() const { return {data, data_bytes}; }

  void set_texts(std::string_view new_key, std::string_view new_data) {
    key_bytes = static_cast<uint8_t>(new_key.size());
    data_bytes = static_cast<uint8_t>(new_data.size());
    std::fill(std::copy_n(new_key.begin(), key_bytes, key), key + kKeyBytes, 0);
    std::fill(std::copy_n(new_data.begin(), data_bytes, data), data + kDataBytes, 0);
  }

  uint64_t fingerprint() const {
    const uint64_t texts = fnv1a(text_bytes(data_text()), fnv1a(bytes_of(data_bytes), id));
    return fnv1a(bytes_of(map_crc), fnv1a(code, texts));
  }

  bool valid() const {
    if (key_bytes > kKeyBytes || data_bytes > kDataBytes) return false;
    if (id == kSiteId) return count == 0 && (parts & ~kSite) == 0;
    if ((version & kRemoval) == kRemoval) return count == 0 && parts == 0;
    return index < count && (parts & ~(kMap | kCrop)) == 0 && valid_key(key_text()) &&
           id == id_of(key_text());
  }
};
static_assert(sizeof(Head) == 304);

// Ties a part to its head, and to its place there.
struct Binding {
  uint8_t bytes[offsetof(Head, key) + 1];

  Binding(const Head& head, uint8_t part) {
    std::memcpy(bytes, &head, sizeof bytes - 1);
    bytes[sizeof bytes - 1] = part;
  }
};

inline size_t tag_bytes(const Sealer& sealer) { return sealer.present() ? kSealBytes : 0; }

// These two do nothing without a sealer. The tag follows the text.
inline Status seal(const Sealer& sealer, Bytes bound, uint8_t* text, size_t size) {
  if (!sealer.present()) return Status::Ok;
  std::memset(text + size, 0, kSealBytes);
  const bool sealed = sealer.seal != nullptr &&
                      sealer.seal(sealer.context, bound.data, bound.size, text, size, text + size);
  return sealed ? Status::Ok : Status::SealFailed;
}

inline bool unseal(const Sealer& sealer, Bytes bound, uint8_t* text, size_t size) {
  return !sealer.present() ||
         (sealer.open != nullptr &&
          sealer.open(sealer.context, bound.data, bound.size, text, size, text + size));
}

// An envelope is a text, its tag if it is sealed, and a CRC-32. Both tie the text to `bound`.
inline constexpr size_t kLargestTrailer = kSealBytes + 4;
inline size_t trailer_bytes(const Sealer& sealer) { return tag_bytes(sealer) + 4; }

inline Status wrap(const Sealer& sealer, Bytes bound, uint8_t* text, size_t size) {
  PMLT_TRY(seal(sealer, bound, text, size));
  const size_t checked = size + tag_bytes(sealer);
  store(text + checked, fast_crc32({text, checked}, crc32(bound)));
  return Status::Ok;
}

inline bool envelope_intact(const Sealer& sealer, Bytes bound, const uint8_t* text, size_t size) {
  const size_t checked = size + tag_bytes(sealer);
  return load<uint32_t>(text + checked) == fast_crc32({text, checked}, crc32(bound));
}

inline bool unwrap(const Sealer& sealer, Bytes bound, uint8_t* text, size_t size) {
  return envelope_intact(sealer, bound, text, size) && unseal(sealer, bound, text, size);
}

// What a store or an export holds.
struct Contents {
  static constexpr uint32_t kSealed = 128;

  uint64_t model = 0;  // the template hash; 0 in an export of removals alone
  uint32_t map_bytes = 0;
  uint32_t flags = 0;  // kMap, kCrop and kSealed

  bool has(uint32_t flag) const { return (flags & flag) != 0; }

  Status check(uint64_t own_model, size_t own_map_bytes, const Sealer& sealer) const {
    if ((flags & ~(kMap | kCrop | kSealed)) != 0) return Status::FormatTooNew;
    if (model != own_model || map_bytes != own_map_bytes) return Status::OtherModel;
    if (has(kSealed) == sealer.present()) return Status::Ok;
    return has(kSealed) ? Status::SecretNeeded : Status::NotSealed;
  }
};

}  // namespace records
}  // namespace pmlt
