// The integer mathematics against doubles, and the checksums against published values.
#include "pmlt/core/fixed.hpp"

#include <cmath>
#include <cstdio>
#include <random>

#include "pmlt/core/checksum.hpp"

int main() {
  int failures = 0;
  const auto expect = [&failures](bool holds, const char* what, uint64_t value) {
    if (!holds && ++failures < 10)
      std::printf("%s fails at %llu\n", what, static_cast<unsigned long long>(value));
  };
  std::mt19937_64 random(1);
  for (int i = 0; i < 200000; ++i) {
    const uint64_t value = (random() >> (i % 64)) | 1;
    const uint64_t root = pmlt::square_root(value);
    expect(root * root <= value && value - root * root <= 2 * root, "square_root", value);
    const auto word = static_cast<uint32_t>(value);
    expect(pmlt::square_root(word) == static_cast<uint32_t>(std::sqrt(word)),
           "square_root of 32 bits", value);
    const double error = std::log2(static_cast<double>(value)) - pmlt::log2_q16(value) / 65536.0;
    expect(error > -1e-9 && error < 0x1p-15, "log2_q16", value);
    const int64_t number = static_cast<int32_t>(word);
    const int bits = 1 + i % 20;
    expect(static_cast<double>(pmlt::round_shift(number, bits)) ==
               std::floor(std::ldexp(number, -bits) + 0.5),
           "round_shift", value);
    const int64_t divisor = 1 + i % 1000;
    expect(pmlt::round_divide(number, divisor) ==
               std::llround(static_cast<double>(number) / static_cast<double>(divisor)),
           "round_divide", value);
  }
  const uint8_t digits[] = {'1', '2', '3', '4', '5', '6', '7', '8', '9'};
  expect(pmlt::crc32(digits) == 0xCBF43926, "crc32", 0);
  expect(pmlt::crc32({digits + 4, 5}, pmlt::crc32({digits, 4})) == 0xCBF43926, "continued crc32",
         0);
  const uint8_t foobar[] = {'f', 'o', 'o', 'b', 'a', 'r'};
  expect(pmlt::fnv1a(foobar) == 0x85944171F73967E8, "fnv1a", 0);
  return failures == 0 ? 0 : 1;
}
