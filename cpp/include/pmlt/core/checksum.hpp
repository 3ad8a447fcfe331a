// Checks against accidents. Neither resists an attacker.
#pragma once

#include "pmlt/core/bytes.hpp"

namespace pmlt {
namespace detail {

// Eight tables are five times faster, but cost 7 KiB that a microcontroller cannot spare.
inline constexpr size_t kCrcSlices = sizeof(void*) >= 8 ? 8 : 1;

struct CrcTables {
  uint32_t slice[kCrcSlices][256] = {};

  constexpr CrcTables() {
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t crc = byte;
      for (auto& table : slice) {
        for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xEDB88320U);
        table[byte] = crc;
      }
    }
  }
};

inline constexpr CrcTables kCrcTables;

}  // namespace detail

// The CRC-32 of zlib. Pass an earlier result to continue it.
inline uint32_t crc32(Bytes bytes, uint32_t crc = 0) {
  const auto& slice = detail::kCrcTables.slice;
  crc = ~crc;
  size_t at = 0;
  if constexpr (detail::kCrcSlices == 8) {
    for (; at + 8 <= bytes.size; at += 8) {
      const uint64_t word = load<uint64_t>(bytes.data + at) ^ crc;
      crc = 0;
      for (size_t k = 0; k < 8; ++k) crc ^= slice[7 - k][(word >> (8 * k)) & 255];
    }
  }
  for (; at < bytes.size; ++at) crc = (crc >> 8) ^ slice[0][(crc ^ bytes[at]) & 255];
  return ~crc;
}

inline constexpr uint64_t kFnvStart = 0xCBF29CE484222325U;

// 64-bit FNV-1a. Pass an earlier result to continue it.
inline uint64_t fnv1a(Bytes bytes, uint64_t hash = kFnvStart) {
  for (const uint8_t byte : bytes) hash = (hash ^ byte) * 0x100000001B3U;
  return hash;
}

}  // namespace pmlt
