// What the three fuzzers share. tools/benchmarks/fuzz.py builds and runs them.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <vector>

#include "pmlt/engine.hpp"

#define EXPECT(condition) \
  ((condition) ? void() : (std::fputs("expected " #condition "\n", stderr), std::abort()))

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace fuzz {

using Buffer = std::vector<uint8_t>;

inline pmlt::MutableBytes view(Buffer& buffer) { return {buffer.data(), buffer.size()}; }

// On the model in the working folder.
inline pmlt::Engine& engine() {
  static struct Loaded {
    Buffer file, workspace;
    pmlt::Model model;
    pmlt::Engine engine;

    Loaded() {
      std::ifstream in("model.pmlt", std::ios::binary);
      file.assign(std::istreambuf_iterator<char>(in), {});
      EXPECT(model.open(view(file)) == pmlt::Status::Ok);
      workspace.resize(model.workspace_bytes());
      EXPECT(engine.open(model, view(workspace)) == pmlt::Status::Ok);
    }
  } loaded;
  return loaded.engine;
}

// Sizes, offsets and counts are a tiny share of a file, and they are its small 32-bit words. So
// most mutations move one of those, and keep everything else in its place.
inline size_t mutate(uint8_t* data, size_t size, size_t most, uint32_t seed) {
  const auto random = [&seed](size_t count) {
    seed = seed * 1664525U + 1013904223U;
    return static_cast<uint32_t>(uint64_t{seed} * count >> 32);
  };
  if (size < 64 || random(16) == 0) return LLVMFuzzerMutate(data, size, most);
  for (int tries = 0; tries < 1000; ++tries) {
    uint8_t* at = data + 4 * random(size / 4 - 8);
    const auto value = pmlt::load<uint32_t>(at);
    if (value == UINT32_MAX || (value >= 1 << 18 && random(64) != 0)) continue;
    if (value == 0 && random(8) != 0) continue;
    const uint32_t power = 1U << random(32);
    const uint32_t choices[] = {value + 1,  value - 1,  value * 2,    value / 2,
                                value + 4,  value - 4,  power,        power - 1,
                                0U - power, random(16), value ^ power};
    if (random(4) == 0) {
      LLVMFuzzerMutate(at, 32, 32);
    } else {
      pmlt::store(at, choices[random(std::size(choices))]);
    }
    return size;
  }
  return LLVMFuzzerMutate(data, size, most);
}

}  // namespace fuzz
