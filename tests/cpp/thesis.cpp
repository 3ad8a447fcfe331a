// The integer turbo models against exact answers, and the thesis recipe on extreme input. Prints
// checksums that must be the same for every instruction set.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "pmlt/thesis/recipe.hpp"

using namespace pmlt;
using Buffer = std::vector<uint8_t>;

#define EXPECT(condition) \
  ((condition) ? void() : (std::fprintf(stderr, "line %d\n", __LINE__), std::exit(1)))

namespace {

uint32_t next() {
  static uint32_t state = 1;
  state = state * 1664525 + 1013904223;
  return state >> 8;
}

uint64_t checksum = kFnvStart;

template <class T>
void note(const T* values, size_t count) {
  checksum = fnv1a({reinterpret_cast<const uint8_t*>(values), count * sizeof(T)}, checksum);
}

// Exactly as large as asked, so that AddressSanitizer sees any overrun.
struct Workspace {
  explicit Workspace(size_t bytes) : memory(std::aligned_alloc(Arena::kAlignment, bytes)) {}
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() { std::free(memory); }
  Arena arena() const { return Arena(static_cast<uint8_t*>(memory)); }
  void* memory;
};

void check_log_add() {
  using Words = simd::best::Words;
  for (int gap = 0; gap <= INT16_MAX; ++gap) {
    int16_t sum[Words::kLanes];
    turbo::log_add(Words::splat(static_cast<int16_t>(-gap)), Words::splat(0)).store(sum);
    EXPECT(std::abs(sum[0] / 128.0 - std::log1p(std::exp(-gap / 128.0))) < 0.02);
    note(sum, 1);
  }
}

void check_walk() {
  using Walk = turbo::FixedWalk;
  const int32_t highest = Walk::kMostPasses * (Walk::kHighestPrecision + 2 * 4096);
  for (int32_t precision = 1; precision <= highest; precision += 7) {
    const int32_t information = -Walk::kLargestMean * precision;
    const double exact = information / (1 + precision / 4096.0);
    const int32_t actual = Walk::carry({precision, information}, 0, false).information;
    EXPECT(std::abs(actual - exact) < 1 + 4e-4 * std::abs(exact));
  }
}

// One row of four positions, whose 9^4 paths can be listed.
void check_paths(bool possible) {
  using Hmm = turbo::Hmm<turbo::Fixed>;
  const turbo::Grid grid{1, 4};
  const turbo::Shifts shifts{1, 1};
  int16_t emissions[4][9], weights[3][9];
  for (auto& row : emissions) {
    for (int16_t& value : row) value = static_cast<int16_t>(next() % 1000);
  }
  for (auto& row : weights) {
    for (int16_t& value : row) {
      value = possible ? static_cast<int16_t>(-static_cast<int>(next() % 500)) : int16_t{INT16_MIN};
    }
  }
  double total = 0, second[9] = {};
  for (int path = 0; path < 9 * 9 * 9 * 9; ++path) {
    const int states[4] = {path % 9, path / 9 % 9, path / 81 % 9, path / 729};
    double sum = emissions[0][states[0]];
    for (int i = 1; i < 4; ++i) {
      const int dy = states[i] / 3 - states[i - 1] / 3, dx = states[i] % 3 - states[i - 1] % 3;
      const bool near = std::abs(dy) < 2 && std::abs(dx) < 2;
      sum += near ? emissions[i][states[i]] + weights[i - 1][3 * dy + dx + 4] : -1e9;
    }
    total += std::exp(sum / 128);
    second[states[1]] += std::exp(sum / 128);
  }
  const Workspace workspace(Hmm::scratch_bytes(grid, shifts, false));
  Arena arena = workspace.arena();
  Hmm hmm(grid, shifts, {reinterpret_cast<int16_t*>(weights), false}, arena);
  const int32_t score = hmm.run(reinterpret_cast<int16_t*>(emissions), 1);
  EXPECT(score == hmm.run(reinterpret_cast<int16_t*>(emissions), 1, true));
  EXPECT(possible ? std::abs(score / 128.0 - std::log(total)) < 0.1 : score < -200 * 128);
  for (int s = 0; possible && s < 9; ++s) {
    EXPECT(std::abs(hmm.posterior(1, s) / 128.0 - std::log(second[s] / total)) < 0.1);
  }
}

void check_extremes(turbo::Grid grid) {
  using Hmm = turbo::Hmm<turbo::Fixed>;
  const turbo::Shifts shifts{2, 3};
  std::vector<int16_t> emissions(static_cast<size_t>(grid.positions() * shifts.states()));
  std::vector<int16_t> weights(static_cast<size_t>(grid.edges() * shifts.steps()));
  const int16_t choices[] = {INT16_MIN, INT16_MAX, 0, -9000, 700};
  for (int16_t& value : emissions) value = choices[next() % 5];
  for (int16_t& value : weights) value = choices[next() % 5];
  const Workspace workspace(Hmm::scratch_bytes(grid, shifts, false));
  Arena arena = workspace.arena();
  const int32_t score = Hmm(grid, shifts, {weights.data(), false}, arena).run(emissions.data(), 4);
  note(&score, 1);
}

void check_recipe(const Buffer& file) {
  Container container;
  gabor::Bank bank;
  thesis::Recipe recipe;
  EXPECT(container.open({file.data(), file.size()}) == Status::Ok);
  EXPECT(bank.open(container.section("GABR")) == Status::Ok);
  EXPECT(recipe.open(container, bank) == Status::Ok);
  const size_t size = kCodeBytes + recipe.map_bytes();
  std::vector<Buffer> faces = {Buffer(size, 0), Buffer(size, 255), Buffer(size), Buffer(size)};
  for (uint8_t& value : faces[2]) value = static_cast<uint8_t>(next());
  Buffer crop(kCropBytes);
  for (uint8_t& value : crop) value = next() % 2 == 0 ? 0 : 255;
  EXPECT(recipe.describe(bank, crop.data(), faces[3].data(), faces[3].data() + kCodeBytes,
                         Workspace(recipe.describe_scratch_bytes()).arena()) == Status::Ok);
  note(faces[3].data(), size);

  Template all[5] = {{}, {}, {}, {}, {faces[2].data(), nullptr}};
  for (size_t i = 0; i < 4; ++i) all[i] = {faces[i].data(), faces[i].data() + kCodeBytes};
  const Workspace workspace(recipe.score_scratch_bytes());
  for (const Template& probe : all) {
    int32_t scores[5];
    recipe.score(probe, all, {}, scores, workspace.arena());
    note(scores, 5);
  }
  Correspondence parts[256];
  const int side = recipe.explain(all[3], all[2], parts, workspace.arena());
  note(parts, static_cast<size_t>(side * side));
}

Buffer read(const char* path) {
  Buffer bytes(1 << 20);
  std::FILE* file = std::fopen(path, "rb");
  EXPECT(file != nullptr);
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file));
  std::fclose(file);
  return bytes;
}

}  // namespace

int main(int count, char** paths) {
  check_log_add();
  check_walk();
  for (int i = 0; i < 6; ++i) check_paths(i > 0);
  for (const turbo::Grid grid : {turbo::Grid{1, 1}, {7, 7}, {3, 10}, {17, 2}}) check_extremes(grid);
  for (int i = 0; i < count; ++i) {
    if (i > 0) check_recipe(read(paths[i]));
    std::printf("%llx\n", static_cast<unsigned long long>(checksum));
  }
}
