// The C++ side of speed.py, which loads it as a library so that it takes turns with its peers.
#include <immintrin.h>

#include <string>
#include <vector>

#include "pmlt/pmlt.hpp"

namespace {

using pmlt::Status;

constexpr auto kRate = pmlt::Rate::one_in(10'000);

pmlt::MutableBytes sized(std::vector<uint8_t>& memory, size_t size, uint8_t fill = 0) {
  memory.assign(size, fill);
  return {memory.data(), memory.size()};
}

struct Door {
  pmlt::Model model;
  pmlt::Engine engine;
  pmlt::Gallery gallery;
  pmlt::layers::Network network;
  pmlt::Face face{{}};
  std::vector<uint8_t> workspace, flash, memory, features, tensors;

  Status open(pmlt::Bytes file, uint32_t people) {
    PMLT_TRY(model.open(file));
    PMLT_TRY(engine.open(model, sized(workspace, model.workspace_bytes())));
    face = pmlt::Face(sized(features, model.template_bytes()));
    pmlt::Reader reader(model.container().section("NETW"));
    reader.array<int32_t>(2);  // the floors of the code and the map
    network.open(reader);
    PMLT_TRY(reader.finish());
    sized(tensors, network.memory_bytes() + pmlt::Arena::kAlignment);

    const size_t blocks = (people + size_t{16}) * 2 * (model.template_bytes() / 4096 + 1);
    const pmlt::Storage storage = pmlt::ram_storage(sized(flash, blocks * 4096, 0xFF));
    pmlt::GalleryOptions options;
    options.capacity.pictures = people;
    const size_t needed =
        pmlt::Gallery::memory_bytes(options.capacity, model.template_bytes(), storage.size);
    return gallery.create(engine, storage, sized(memory, needed), options);
  }

  // `points` are five pairs in Q8, or null.
  Status see(const uint8_t* pixels, int width, int height, const int32_t* points, bool checked) {
    pmlt::Landmarks landmarks;
    pmlt::ExtractOptions options;
    options.check_quality = checked;
    if (points != nullptr) {
      for (int i = 0; i < 5; ++i) landmarks.points[i] = {points[2 * i], points[2 * i + 1]};
      options.landmarks = &landmarks;
    }
    const size_t size = static_cast<size_t>(width) * static_cast<size_t>(height);
    return engine.extract({{pixels, size}, width, height}, face, options);
  }
};

}  // namespace

// Those that give an int give a Status.
extern "C" {

Door* door_new() { return new Door; }
void door_free(Door* door) { delete door; }

int door_open(Door* door, const uint8_t* model, int size, int people) {
  return static_cast<int>(
      door->open({model, static_cast<size_t>(size)}, static_cast<uint32_t>(people)));
}

int door_enroll(Door* door, const uint8_t* pixels, int width, int height, const int32_t* points) {
  pmlt::EnrollOptions options;
  options.force = true;
  const Status seen = door->see(pixels, width, height, points, false);
  if (seen != Status::Ok) return static_cast<int>(seen);
  const std::string key = std::to_string(door->gallery.people());
  return static_cast<int>(door->gallery.enroll(key, door->face, 0, options));
}

// With points it verifies the first person, and without them it identifies.
int door_decide(Door* door, const uint8_t* pixels, int width, int height, const int32_t* points) {
  const Status seen = door->see(pixels, width, height, points, true);
  if (seen != Status::Ok) return static_cast<int>(seen);
  return static_cast<int>(points != nullptr ? door->gallery.verify("0", door->face, kRate).reason
                                            : door->gallery.identify(door->face, kRate).reason);
}

// These give the multiply-adds that they did. A `kind` of -1 runs every layer.
int64_t run_layers(Door* door, int kind) {
  uint8_t* memory = pmlt::Arena(door->tensors.data()).take(0);
  int64_t done = 0;
  door->network.each_layer([&](const pmlt::layers::Layer& layer) {
    if (kind >= 0 && kind != static_cast<int>(layer.kind)) return;
    door->network.run(layer, memory);
    done += layer.multiply_adds();
  });
  return done;
}

constexpr int kRounds = 20'000, kSums = 12;

// The engine's own int8 multiply-add, with nothing to load or store.
int64_t run_peak() {
  __m256i pixels = _mm256_set1_epi8(3), ones = _mm256_set1_epi16(1), sums[kSums] = {};
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
    for (__m256i& sum : sums) {
      asm volatile("" : "+x"(pixels));  // Hides that the operands never change.
      sum = pmlt::simd::avx2::add_quads(sum, pixels, ones);
      asm volatile("" : "+x"(sum));
    }
  }
  return int64_t{kRounds} * kSums * 32;
}

int has_widest() { return __builtin_cpu_supports("avx512vnni"); }

// The same with AVX-512 VNNI, which the engine does not use.
__attribute__((target("avx512f,avx512vnni"))) int64_t run_widest_peak() {
  __m512i pixels = _mm512_set1_epi8(3), sums[kSums] = {};
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
    for (__m512i& sum : sums) asm volatile("vpdpbusd %1, %1, %0" : "+v"(sum) : "v"(pixels));
  }
  return int64_t{kRounds} * kSums * 64;
}
}
