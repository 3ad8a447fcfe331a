// Holds the target's primitives against the scalar ones, on random and on extreme operands.
#include "emulator.hpp"
#include "pmlt/simd/select.hpp"

namespace {

using namespace pmlt::simd;

uint32_t state = 1;
int failures = 0;

int32_t between(int32_t low, int32_t high) {
  state ^= state << 13, state ^= state >> 17, state ^= state << 5;
  return low + static_cast<int32_t>(state % static_cast<uint32_t>(high - low + 1));
}

// Rounds take turns: any values, both ends of the range, the top alone, the bottom alone.
template <class T>
void fill(T* values, int count, int32_t low, int32_t high, int round) {
  for (int i = 0; i < count; ++i) {
    const int32_t kinds[] = {between(low, high), between(0, 1) != 0 ? low : high, high, low};
    values[i] = static_cast<T>(kinds[round % 4]);
  }
}

// Both sides start equal, so a write outside the output shows too.
struct Outputs {
  static constexpr int kBytes = 4096;
  alignas(32) uint8_t expected[kBytes], found[kBytes];

  void scramble() {
    fill(expected, kBytes, 0, kHighestActivation, 0);
    std::memcpy(found, expected, kBytes);
  }

  void compare(const char* primitive, int round) const {
    if (std::memcmp(expected, found, kBytes) == 0) return;
    ++failures;
    emulator::print(primitive), emulator::print(" differs in round "), emulator::print(round);
    emulator::print("\n");
  }
} outputs;

alignas(32) uint8_t inputs[24 * 1024];
alignas(32) int8_t weights[40 * 1024];
alignas(32) int16_t multipliers[40];
alignas(32) int32_t biases[40];

// Most results land inside the activations' range, and some go to the edge of int32.
Filter random_filter(int depth, int round) {
  const int count = 8 * between(1, 5);
  fill(weights, count * depth, -127, 127, round);
  const int32_t reach = 127 * 127 * depth;
  const int32_t highest = std::min<int32_t>(INT16_MAX, (1 << 30) / reach);
  for (int c = 0; c < count; ++c) {
    const int32_t usual = std::min<int32_t>(highest, (round % 4 < 2 ? 1 << 25 : 1 << 23) / reach);
    multipliers[c] = static_cast<int16_t>(c == 1 ? highest : between(0, usual));
    biases[c] = c == 1 ? (INT32_MAX - reach * highest) * between(-1, 1) : between(0, 127 << 16);
  }
  return {weights, multipliers, biases, depth, count};
}

void test_dense(int round) {
  constexpr int kDeep[] = {48, 284, 288, 292, 512, 516, 1020, 1024};
  const int depth = round % 5 == 0 ? kDeep[round / 5 % 8] : 4 * between(1, 12);
  const Filter filter = random_filter(depth, round);
  const int pixels = between(1, 19);
  uint8_t* input = inputs + between(0, 3);
  fill(input, pixels * depth, 0, kHighestActivation, round / 4);
  const auto residual = [round](const uint8_t* out) {
    const uint8_t* choices[] = {nullptr, out, out + Outputs::kBytes / 2};
    return choices[round % 3];
  };
  scalar::dense(filter, input, pixels, residual(outputs.expected), outputs.expected);
  best::dense(filter, input, pixels, residual(outputs.found), outputs.found);
  outputs.compare("dense", round);
}

void test_depthwise(int round) {
  const int count = round % 13 == 0 ? kMostTaps : round % 13;
  const Filter filter = random_filter(count, round);
  const int pixels = between(1, 9), step = filter.outputs * between(1, 2);
  fill(inputs, 1024, 0, kHighestActivation, round / 4);
  Tap taps[kMostTaps];
  for (int t = 0; t < count; ++t)
    taps[t] = {inputs + 8 * between(0, 30), weights + t * filter.outputs};
  scalar::depthwise(filter, {taps, count, step}, pixels, outputs.expected);
  best::depthwise(filter, {taps, count, step}, pixels, outputs.found);
  outputs.compare("depthwise", round);
}

void test_dots(int round) {
  const int length = round % 7 == 0 ? 1024 : 32 * between(1, 6);
  const int stride = length + between(0, 5), count = between(0, 9);
  fill(weights, length + 3, -128, 127, round);
  fill(weights + 2048, count * stride + 3, -128, 127, round / 4);
  const int8_t *vector = weights + between(0, 3), *others = weights + 2048 + between(0, 3);
  const auto with = [&](auto primitive, uint8_t* out) {
    primitive(vector, length, others, static_cast<size_t>(stride), static_cast<size_t>(count),
              reinterpret_cast<int32_t*>(out));
  };
  with(scalar::dots, outputs.expected);
  with(best::dots, outputs.found);
  outputs.compare("dots", round);
}

void test_accumulate(int round) {
  fill(inputs, 128, 0, 255, round);
  const int count = between(0, 70), at = between(0, 3);
  scalar::accumulate(inputs + round % 3, count, reinterpret_cast<uint16_t*>(outputs.expected) + at);
  best::accumulate(inputs + round % 3, count, reinterpret_cast<uint16_t*>(outputs.found) + at);
  outputs.compare("accumulate", round);
}

void test_interpolate(int round) {
  constexpr int kSide = 67;
  fill(inputs, kSide * kSide + 2, 0, 255, round);
  const int count = between(1, 43);
  const auto place = [] { return between(0, ((kSide - 1) << 16) - 1); };
  const int32_t x = place(), y = place();
  const Ray ray{x, y, (place() - x) / count, (place() - y) / count};
  scalar::interpolate(inputs, kSide, ray, count, outputs.expected);
  best::interpolate(inputs, kSide, ray, count, outputs.found);
  outputs.compare("interpolate", round);
}

int16_t words[kTile * kTile];

void test_transpose(int round) {
  fill(words, kTile * kTile, INT16_MIN, INT16_MAX, 0);
  uint8_t order[kTile];
  for (int i = 0; i < kTile; ++i)
    order[i] = static_cast<uint8_t>((i * (2 * round + 1) + 3) % kTile);
  const int stride = kTile * between(1, 2);
  scalar::transpose(words, reinterpret_cast<int16_t*>(outputs.expected), stride, order);
  best::transpose(words, reinterpret_cast<int16_t*>(outputs.found), stride, order);
  outputs.compare("transpose", round);
}

template <class Words>
void use_words(int16_t* out) {
  for (int at = 0; at < 64; at += Words::kLanes) {
    const Words a = Words::load(words + 1 + at), b = Words::load(words + 128 + at);
    const Words results[] = {a + b,
                             a - b,
                             a * b,
                             max(a, b),
                             min(a, b),
                             abs(b),
                             max((a + b).wrapped(), b),
                             a * Words::splat(words[128])};
    int row = 0;
    for (const Words& result : results) result.store(out + 64 * row++ + at);
  }
}

void test_words(int round) {
  fill(words, 128, INT16_MIN, INT16_MAX, round);
  fill(words + 128, 64, -INT16_MAX, INT16_MAX, round / 4);
  use_words<scalar::Words>(reinterpret_cast<int16_t*>(outputs.expected));
  use_words<best::Words>(reinterpret_cast<int16_t*>(outputs.found));
  outputs.compare("Words", round);
}

}  // namespace

int run() {
  using Test = void (*)(int);
  constexpr Test kTests[] = {test_dense,       test_depthwise, test_dots, test_accumulate,
                             test_interpolate, test_transpose, test_words};
  for (const Test test : kTests) {
    for (int round = 0; round < 240 && failures < 10; ++round) {
      outputs.scramble();
      test(round);
    }
  }
  emulator::print(best::kName);
  return failures;
}
