// Checks a model's signature with the integrator's own cryptography (docs/format/signature.md).
#pragma once

#include "pmlt/model/container.hpp"

namespace pmlt {

inline constexpr size_t kSignatureBytes = 64;

// An Ed25519 public key, as RFC 8032 encodes it.
struct PublicKey {
  uint8_t bytes[32];
};

// Which models a terminal accepts.
struct Verifier {
  // True only if `signature`, of kSignatureBytes, is the key's Ed25519 signature of the message.
  bool (*verify)(void* context, const PublicKey& key, Bytes message,
                 const uint8_t* signature) = nullptr;
  Span<const PublicKey> keys;  // Two, while one replaces the other.
  uint32_t oldest_revision = 0;
  void* context = nullptr;
};

// What a model says of its signature. Believe it only after check_signature().
struct Signature {
  static constexpr size_t kKeyIdBytes = 8;

  uint32_t revision = 0;
  const uint8_t* key_id = nullptr;  // how the public key starts
  Bytes message;                    // the whole file before the signature
};

inline Status read_signature(const Container& file, Signature& out) {
  constexpr int32_t kEd25519 = 1;
  out = {};
  const Bytes section = file.section("SIGN");
  if (section.empty()) return Status::ModelUnsigned;
  Reader reader(section);
  if (reader.number(kEd25519, INT32_MAX) > kEd25519) return Status::ModelTooNew;
  const int32_t revision = reader.number(0, INT32_MAX);
  const auto* key_id = reader.array<uint8_t>(Signature::kKeyIdBytes);
  const auto* signature = reader.array<uint8_t>(kSignatureBytes);
  // Only the checksum may follow, or there would be bytes that nobody signed.
  if (reader.finish() != Status::Ok || section.end() + sizeof(uint32_t) != file.file().end()) {
    return Status::BadSignature;
  }
  out = {static_cast<uint32_t>(revision),
         key_id,
         {file.file().data, static_cast<size_t>(signature - file.file().data)}};
  return Status::Ok;
}

inline Status check_signature(const Container& file, const Verifier& verifier) {
  if (verifier.verify == nullptr) return Status::BadArgument;
  Signature claim;
  PMLT_TRY(read_signature(file, claim));
  for (const PublicKey& key : verifier.keys) {
    if (std::memcmp(key.bytes, claim.key_id, Signature::kKeyIdBytes) == 0 &&
        verifier.verify(verifier.context, key, claim.message, claim.message.end())) {
      return claim.revision >= verifier.oldest_revision ? Status::Ok : Status::ModelTooOld;
    }
  }
  return Status::BadSignature;
}

}  // namespace pmlt
