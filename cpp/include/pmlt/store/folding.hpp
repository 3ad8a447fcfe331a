// The store's CRC-32. Checking maps is otherwise a quarter of a search.
#pragma once

#include "pmlt/core/checksum.hpp"

#if defined(__AVX2__) && !defined(PMLT_SCALAR)
#include <immintrin.h>
#endif

namespace pmlt::journal {

#if defined(__AVX2__) && !defined(PMLT_SCALAR)

// Every processor with AVX2 has carry-less multiplication.
__attribute__((target("pclmul"))) inline __m128i fold(__m128i sum, __m128i by, __m128i next) {
  return _mm_clmulepi64_si128(sum, by, 0x00) ^ _mm_clmulepi64_si128(sum, by, 0x11) ^ next;
}

// Equal to crc32(). It folds the bytes down to 16 that have the same checksum. The factors are the
// powers of x, modulo the polynomial, that move a value on by 64 and by 16 bytes.
__attribute__((target("pclmul"))) inline uint32_t fast_crc32(Bytes bytes, uint32_t crc = 0) {
  if (bytes.size < 64) return crc32(bytes, crc);
  const __m128i by_64_bytes = _mm_set_epi64x(0x1C6E41596, 0x154442BD4);
  const __m128i by_16_bytes = _mm_set_epi64x(0x0CCAA009E, 0x1751997D0);
  const uint8_t* at = bytes.data;
  const auto next = [&] { return load<__m128i>((at += 16) - 16); };
  __m128i a = next() ^ _mm_cvtsi32_si128(static_cast<int>(~crc));
  __m128i b = next();
  __m128i c = next();
  __m128i d = next();
  while (bytes.end() - at >= 64) {
    a = fold(a, by_64_bytes, next());
    b = fold(b, by_64_bytes, next());
    c = fold(c, by_64_bytes, next());
    d = fold(d, by_64_bytes, next());
  }
  a = fold(fold(fold(a, by_16_bytes, b), by_16_bytes, c), by_16_bytes, d);
  while (bytes.end() - at >= 16) a = fold(a, by_16_bytes, next());
  uint8_t folded[16];
  store(folded, a);
  return crc32({at, static_cast<size_t>(bytes.end() - at)}, crc32(folded, ~0U));
}

#else

inline uint32_t fast_crc32(Bytes bytes, uint32_t crc = 0) { return crc32(bytes, crc); }

#endif

}  // namespace pmlt::journal
