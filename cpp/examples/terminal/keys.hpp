// The engine's verifier and sealer, from libsodium.
#pragma once

#include <sodium.h>

#include <fstream>
#include <stdexcept>
#include <string>

#include "pmlt/pmlt.hpp"

// `kind` is "public" for a file from `pmlt signing-key`, or "gallery" for a gallery's key.
inline void read_key(const std::string& path, const std::string& kind, uint8_t (&key)[32]) {
  std::string label, digits;
  std::ifstream(path) >> label >> digits;
  const bool read =
      label == "pmlt-" + kind + "-key" && digits.size() == 2 * sizeof key &&
      sodium_hex2bin(key, sizeof key, digits.data(), digits.size(), nullptr, nullptr, nullptr) == 0;
  if (!read) throw std::invalid_argument(path + " is not a readable " + kind + " key");
}

inline bool verify_ed25519(void* /*context*/, const pmlt::PublicKey& key, pmlt::Bytes message,
                           const uint8_t* signature) {
  return crypto_sign_verify_detached(signature, message.data, message.size, key.bytes) == 0;
}

// As Python's: a tag is a random nonce and then the authenticator. `key` outlives the sealer.
inline pmlt::Sealer xchacha20_poly1305(uint8_t (&key)[32]) {
  constexpr size_t kNonce = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES;
  const auto seal = [](void* secret, const uint8_t* bound, size_t bound_size, uint8_t* text,
                       size_t size, uint8_t* tag) {
    randombytes_buf(tag, kNonce);
    return crypto_aead_xchacha20poly1305_ietf_encrypt_detached(
               text, tag + kNonce, nullptr, text, size, bound, bound_size, nullptr, tag,
               static_cast<uint8_t*>(secret)) == 0;
  };
  const auto open = [](void* secret, const uint8_t* bound, size_t bound_size, uint8_t* text,
                       size_t size, const uint8_t* tag) {
    return crypto_aead_xchacha20poly1305_ietf_decrypt_detached(text, nullptr, text, size,
                                                               tag + kNonce, bound, bound_size, tag,
                                                               static_cast<uint8_t*>(secret)) == 0;
  };
  return {key, seal, open};
}
