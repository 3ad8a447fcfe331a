// The engine's sealer, over the XChaCha20-Poly1305 of the libsodium that PyNaCl has loaded.
// Calling that from here needs no GIL, and is ten times faster than going through Python.
#pragma once

#include <string>
#include <vector>

#include "binding.hpp"
#include "pmlt/gallery/record.hpp"

namespace pmlt::binding {

// A tag is the random nonce and then the authenticator.
class Cipher {
 public:
  // The addresses of crypto_aead_xchacha20poly1305_ietf_encrypt and _decrypt, and of randombytes.
  Cipher(const py::bytes& key, uintptr_t encrypt, uintptr_t decrypt, uintptr_t random)
      : key_(view(key).begin(), view(key).end()),
        encrypt_(function_at<Encrypt>(encrypt)),
        decrypt_(function_at<Decrypt>(decrypt)),
        random_(function_at<Random>(random)) {
    require(key_.size() == kKeySize);
  }

  // `cipher` may be null. It outlives the sealer.
  static Sealer sealer(Cipher* cipher) {
    return cipher != nullptr ? Sealer{cipher, seal, open} : Sealer{};
  }

 private:
  using Size = unsigned long long;
  using Encrypt = int (*)(uint8_t*, Size*, const uint8_t*, Size, const uint8_t*, Size,
                          const uint8_t*, const uint8_t*, const uint8_t*);
  using Decrypt = int (*)(uint8_t*, Size*, uint8_t*, const uint8_t*, Size, const uint8_t*, Size,
                          const uint8_t*, const uint8_t*);
  using Random = void (*)(uint8_t*, Size);

  static constexpr size_t kKeySize = 32;
  static constexpr size_t kNonce = 24;
  static constexpr size_t kProof = kSealBytes - kNonce;

  template <class Function>
  static Function function_at(uintptr_t address) {
    return reinterpret_cast<Function>(address);  // NOLINT(performance-no-int-to-ptr): from cffi
  }

  // PyNaCl has only the functions that keep the authenticator right behind the encrypted text.
  static uint8_t* joined(size_t size) {
    thread_local std::vector<uint8_t> memory;
    if (memory.size() < size + kProof) memory.resize(size + kProof);
    return memory.data();
  }

  static bool seal(void* context, const uint8_t* bound, size_t bound_size, uint8_t* text,
                   size_t size, uint8_t* tag) {
    const auto& cipher = *static_cast<const Cipher*>(context);
    uint8_t* sealed = joined(size);
    cipher.random_(tag, kNonce);
    const int failed = cipher.encrypt_(sealed, nullptr, text, size, bound, bound_size, nullptr, tag,
                                       cipher.key_.data());
    std::memcpy(text, sealed, size);
    std::memcpy(tag + kNonce, sealed + size, kProof);
    return failed == 0;
  }

  static bool open(void* context, const uint8_t* bound, size_t bound_size, uint8_t* text,
                   size_t size, const uint8_t* tag) {
    const auto& cipher = *static_cast<const Cipher*>(context);
    uint8_t* sealed = joined(size);
    std::memcpy(sealed, text, size);
    std::memcpy(sealed + size, tag + kNonce, kProof);
    return cipher.decrypt_(text, nullptr, nullptr, sealed, size + kProof, bound, bound_size, tag,
                           cipher.key_.data()) == 0;
  }

  std::vector<uint8_t> key_;
  Encrypt encrypt_;
  Decrypt decrypt_;
  Random random_;
};

}  // namespace pmlt::binding
