// The gallery on fake flash. Usage: gallery MODEL TEST NUMBER. It prints its counts as JSON.
#include <cstring>
#include <fstream>
#include <string>

#include "fake_door.hpp"

namespace {

struct Shape {
  size_t size;
  uint32_t erase_bytes;
  uint32_t unit;
  bool codes_only;
  bool sealed;
};

GalleryOptions options_for(const Shape& shape) {
  GalleryOptions options;
  options.capacity = {16, 16};
  options.codes_only = shape.codes_only;
  if (shape.sealed) options.sealer = toy_sealer();
  return options;
}

constexpr size_t kKiB = 1024;

// One random change. `after` becomes what the gallery should hold if it goes through.
Status change_at_random(Door& door, Door& reception, std::mt19937& random, Roll& after) {
  const auto pick = [&](const char* prefix) { return prefix + std::to_string(random() % 4); };
  const auto edit = [&](Door& where, Roll& roll, const std::string& key) {
    if (roll.count(key) != 0 && random() % 2 == 0) return where.remove(key, roll);
    const bool replace = roll.count(key) != 0 && (roll[key].size() > 1 || random() % 2 == 0);
    return where.enroll(key, static_cast<uint32_t>(random()) | 1, replace, roll);
  };
  switch (random() % 8) {
    case 0: {
      Site site;
      site.people = static_cast<int32_t>(8 + random() % 100);
      return door.gallery.freeze(random() % 2 == 0 ? &site : nullptr);
    }
    case 1:
      return door.gallery.atomically([&] {
        for (int i = 0; i < 3; ++i) PMLT_TRY(edit(door, after, pick("door-person-")));
        return Status::Ok;
      });
    case 2:
    case 3: {
      Roll there = reception.roll();
      for (int i = 0; i < 2; ++i) EXPECT(edit(reception, there, pick("guest-")) == Status::Ok);
      after.erase(after.lower_bound("guest-"), after.end());
      after.insert(there.begin(), there.end());
      return door.import(reception.exported());
    }
    default:
      return edit(door, after, pick("door-person-"));
  }
}

struct Cuts {
  int changing = 0;
  int reclaiming = 0;
  int recovering = 0;
  int whole = 0;  // cut changes that proved to be there
  int full = 0;

  int total() const { return changing + reclaiming + recovering; }

  void print() const {
    std::printf(R"({"cuts": %d, "changing": %d, "reclaiming": %d, "recovering": %d, "whole": %d, )"
                R"("full": %d})",
                total(), changing, reclaiming, recovering, whole, full);
  }
};

void cut_power(const Shape& shape, uint32_t seed, int count, Cuts& cuts) {
  std::mt19937 random(seed);
  GalleryOptions options = options_for(shape);
  options.tidy_by_hand = seed % 2 == 0 && shape.size != 0;
  Door reception({256 * kKiB, 4096, 1}, options_for(shape));
  Door door({shape.size, shape.erase_bytes, shape.unit, seed}, options);
  Roll before;
  Roll ever;
  for (const int end = cuts.total() + count; cuts.total() < end;) {
    Roll after = before;
    door.flash.cut_one_in = 8;
    const Status status = change_at_random(door, reception, random, after);
    const bool cut_in_change = !door.flash.powered;
    const Status tidied = door.gallery.tidy_all();
    EXPECT(!door.flash.powered || tidied == Status::Ok);
    EXPECT(cut_in_change || status == Status::Ok || status == Status::StoreFull);
    cuts.full += status == Status::StoreFull ? 1 : 0;
    if (!door.flash.powered) ++(cut_in_change ? cuts.changing : cuts.reclaiming);
    if (door.flash.powered) EXPECT(door.roll() == (status == Status::Ok ? after : before));

    door.restart();
    const Roll found = door.roll();
    EXPECT(found == (status == Status::Ok ? after : before) || (cut_in_change && found == after));
    cuts.whole += cut_in_change && found != before ? 1 : 0;
    while (door.gallery.tidy_all() != Status::Ok) {
      EXPECT(!door.flash.powered);
      ++cuts.recovering;
      door.restart();
      EXPECT(door.roll() == found);
      door.flash.cut_one_in = std::min<uint32_t>(2 * door.flash.cut_one_in, 1024);
    }
    door.flash.cut_one_in = 0;
    EXPECT(door.gallery.tidy_all() == Status::Ok && !door.gallery.damage().any());
    door.expect_erased(before, found);
    if (shape.size != 0) door.expect_erased(after, found);
    for (const auto& [key, pictures] : after) {
      if (before.count(key) == 0 || before[key] != pictures) ever[key].push_back(pictures.back());
    }
    before = found;
  }
  // A disk may have kept the body of an unfinished entry, which a removal must find too.
  if (before.empty()) EXPECT(door.enroll("last", 1, false, before) == Status::Ok);
  while (!before.empty()) {
    EXPECT(door.remove(std::string(before.begin()->first), before) == Status::Ok);
    EXPECT(door.gallery.tidy_all() == Status::Ok);
  }
  door.expect_erased(ever, {});
}

void power_cuts(int count) {
  const Shape shapes[] = {
      {16 * kKiB, 4096, 1, true, false},   {12 * kKiB, 256, 16, true, true},
      {36 * kKiB, 4096, 256, true, false}, {84 * kKiB, 4096, 4, false, false},
      {100 * kKiB, 2048, 8, false, true},  {128 * kKiB, 32 * kKiB, 32, false, false},
  };
  Cuts flash;
  for (uint32_t seed = 0; flash.total() < count; ++seed) {
    cut_power(shapes[seed / 2 % std::size(shapes)], seed, 100, flash);
  }
  flash.print();
}

void disk_cuts(int count) {
  Cuts disk;
  for (uint32_t seed = 0; disk.total() < count; ++seed) {
    cut_power({0, 32 * kKiB, 1, false, false}, seed, 20, disk);
  }
  disk.print();
}

// A cut leaves no gallery or an empty one, and creating it again is safe but overwrites nothing.
void creation(int count) {
  int cuts = 0;
  for (uint32_t seed = 0; cuts < count; ++seed) {
    Door door({28 * kKiB, 4096, 1U << seed % 9, seed}, {}, false);
    door.flash.cut_one_in = 3;
    cuts += door.create() != Status::Ok ? 1 : 0;
    door.flash.cut_one_in = 0;
    door.flash.powered = true;
    if (door.open() == Status::NoGallery) EXPECT(door.create() == Status::Ok);
    Roll roll;
    EXPECT(door.enroll("ada", 1, false, roll) == Status::Ok);
    EXPECT(door.create() == Status::NotBlank);
    std::fill_n(door.flash.bytes.begin(), 4096, seed % 2 == 0 ? 0xFF : 0);
    const auto damaged = door.flash.bytes;
    EXPECT(door.open() == Status::NoGallery && door.create() == Status::NotBlank);
    EXPECT(door.flash.bytes == damaged);
  }
  std::printf(R"({"cuts": %d})", cuts);
}

// Every `stride`th byte of the maps and of blank flash is tried, and all the others.
void flip_bytes(const Shape& shape, size_t stride, int& flips, int& reported) {
  GalleryOptions options = options_for(shape);
  options.tidy_by_hand = true;
  Door door({shape.size, shape.erase_bytes, shape.unit}, options);
  Roll roll;
  EXPECT(door.enroll("ada", 1, false, roll) == Status::Ok);
  EXPECT(door.enroll("bob", 2, false, roll) == Status::Ok);
  EXPECT(door.enroll("eve", 3, false, roll) == Status::Ok);
  const auto old_export = door.exported();
  // Eve's record is not erased yet, so only her removal's record keeps her out.
  EXPECT(door.remove("eve", roll) == Status::Ok);
  const FakeFlash intact = door.flash;
  const Picture faces[] = {Picture(1), Picture(2), Picture(3)};
  const char* const owners[] = {"ada", "bob", ""};
  std::mt19937 random(1);
  for (size_t at = 0; at < shape.size; ++at) {
    const size_t within = (at + 8192 - 4096) % 8192;
    const bool bulk = shape.codes_only ? at % 4096 >= 1536 : at >= 256 && within >= 1024;
    if (bulk && at % stride != 0) continue;
    door.flash = intact;
    door.flash.bytes[at] ^= static_cast<uint8_t>(at % 2 == 0 ? 1U << random() % 8 : random() | 1);
    EXPECT(door.open() == Status::Ok);
    int accepted = 0;
    for (size_t i = 0; i < 3; ++i) {
      const Decision found = door.gallery.identify(faces[i].face, Rate::one_in(10'000));
      EXPECT(!found || found.person.view() == owners[i]);
      EXPECT(found.accepted() || found.person.size == 0);
      accepted += found ? 1 : 0;
    }
    EXPECT(!door.gallery.verify("eve", faces[2].face, Rate::one_in(10'000)));
    for (uint32_t position = 0; position < door.gallery.positions(); ++position) {
      EXPECT(door.gallery.inspect(position) == Status::Ok);
    }
    const bool damage = door.gallery.damage().any();
    EXPECT(accepted == 2 || (accepted == 1 && damage));
    // An export mends the damage, and still does not bring her back.
    EXPECT(door.gallery.tidy_all() == Status::Ok && door.import(old_export) == Status::Ok);
    EXPECT(door.gallery.tidy_all() == Status::Ok && door.open() == Status::Ok);
    EXPECT(door.roll() == roll);
    ++flips;
    reported += damage ? 1 : 0;
  }
}

void flips(int stride) {
  int count = 0;
  int reported = 0;
  for (const bool sealed : {false, true}) {
    flip_bytes({12 * kKiB, 4096, 4, true, sealed}, static_cast<size_t>(stride), count, reported);
  }
  flip_bytes({36 * kKiB, 4096, 4, false, false}, static_cast<size_t>(stride), count, reported);
  std::printf(R"({"flips": %d, "reported": %d})", count, reported);
}

// One person comes and goes in a full store, which is the worst case for both wear and room.
void wear(int rounds) {
  GalleryOptions options;
  options.tidy_by_hand = true;
  Door door({(4 + 8 * 17) * kKiB, 4096, 4}, options);
  const uint32_t room = door.gallery.room();
  Roll roll;
  for (uint32_t i = 1; i <= room; ++i) {
    EXPECT(door.enroll("person-" + std::to_string(i), i, false, roll) == Status::Ok);
  }
  size_t most_erased = 0;
  size_t most_programmed = 0;
  for (int round = 0; round < rounds; ++round) {
    const auto untouched = door.flash.programmed;
    Roll unchanged = roll;
    EXPECT(door.enroll("one too many", 99, false, unchanged) == Status::StoreFull);
    EXPECT(door.gallery.room() == 0 && door.flash.programmed == untouched);
    const size_t erasures = door.flash.erasures;
    EXPECT(door.remove("person-1", roll) == Status::Ok && door.flash.erasures == erasures);
    EXPECT(door.enroll("person-1", 1, false, unchanged) == Status::Untidy);
    for (const bool first : {true, false}) {
      while (door.gallery.untidy()) {
        const size_t erased = door.flash.erasures;
        const size_t programmed = door.flash.programmed;
        EXPECT(door.gallery.tidy() == Status::Ok);
        most_erased = std::max(most_erased, door.flash.erasures - erased);
        most_programmed = std::max(most_programmed, door.flash.programmed - programmed);
      }
      if (first) EXPECT(door.enroll("person-1", 1, false, roll) == Status::Ok);
    }
  }
  door.restart();
  EXPECT(door.roll() == roll);
  const auto& wear = door.flash.wear;
  std::printf(R"({"room": %u, "least": %d, "most": %d, "step_erases": %zu, "step_programs": %zu})",
              room, *std::min_element(wear.begin() + 1, wear.end()),
              *std::max_element(wear.begin(), wear.end()), most_erased, most_programmed);
}

// Worse than one byte: a record wiped out, a segment wiped out, and flash that stops programming.
void heavy_damage(int /*unused*/) {
  Door door({44 * kKiB, 4096, 4}, {});
  Roll roll;
  EXPECT(door.enroll("ada", 1, false, roll) == Status::Ok);
  EXPECT(door.gallery.atomically([&] {
    PMLT_TRY(door.enroll("bob", 2, false, roll));
    return door.enroll("eve", 3, false, roll);
  }) == Status::Ok);
  const auto backup = door.exported();
  const Roll everyone = roll;

  // Eve's record ends Bob's transaction, and he must not be lost with her.
  std::fill_n(&door.flash.bytes[door.find("eve")], 20, 0);
  door.restart();
  roll.erase("eve");
  EXPECT(door.roll() == roll && door.gallery.damage().unreadable == 1);
  EXPECT(door.remove("bob", roll) == Status::Ok);
  door.restart();
  door.expect_erased(everyone, roll);
  EXPECT(door.gallery.damage().unreadable == 1);
  const auto latest = door.exported();

  std::fill_n(&door.flash.bytes[door.find("ada") / 4096 * 4096], 4096, 0xFF);
  door.restart();
  EXPECT(door.gallery.people() == 0 && door.gallery.damage().unreadable == 2);
  EXPECT(door.import(backup) == Status::StoreDamaged);
  EXPECT(door.gallery.repair() == Status::Ok && door.import(latest) == Status::Ok);
  EXPECT(door.import(backup) == Status::Ok);
  door.restart();
  roll = everyone;
  roll.erase("bob");
  EXPECT(door.roll() == roll && !door.gallery.damage().any());

  Storage worn = door.flash.storage();
  worn.program = [](void*, uint64_t, const uint8_t*, size_t) { return true; };
  EXPECT(door.gallery.open(engine, worn, door.memory()) == Status::Ok);
  Roll unchanged = roll;
  EXPECT(door.remove("ada", unchanged) == Status::StorageFailed && door.roll() == roll);

  // The engine loses its model while the gallery is open.
  const Picture ada(1);
  EXPECT(engine.open(Model(), door.memory()) != Status::Ok);
  EXPECT(door.gallery.verify("ada", ada.face, Rate::one_in(10)).reason == Status::OtherModel);
  EXPECT(door.gallery.enroll("new", ada.face) == Status::OtherModel);
  std::printf("{}");
}

// The index is exactly full before and after a change whose old records are still there.
void capacity(int /*unused*/) {
  GalleryOptions options;
  options.capacity = {3, 1};
  options.codes_only = options.tidy_by_hand = true;
  Door door({16 * kKiB, 4096, 4}, options);
  Roll roll;
  for (uint32_t i = 1; i <= 3; ++i) {
    EXPECT(door.enroll("person-" + std::to_string(i), i, false, roll) == Status::Ok);
  }
  Roll unchanged = roll;
  EXPECT(door.enroll("ada", 4, false, unchanged) == Status::IndexFull);
  EXPECT(door.gallery.atomically([&] {
    PMLT_TRY(door.remove("person-1", roll));
    return door.enroll("ada", 4, false, roll);
  }) == Status::Ok);
  door.restart();
  EXPECT(door.roll() == roll && door.gallery.tidy_all() == Status::Ok);
  EXPECT(door.remove("ada", roll) == Status::Ok && door.gallery.tidy_all() == Status::Ok);
  EXPECT(door.enroll("bob", 5, false, unchanged) == Status::IndexFull);
  options.capacity = {1, 3};
  EXPECT(door.gallery.open(engine, door.flash.storage(), door.memory(), options) ==
         Status::IndexFull);
  EXPECT(door.gallery.verify("person-2", Picture(2).face, Rate::one_in(10)).reason ==
         Status::IndexFull);
  std::printf(R"({"memory_for_100": %zu})",
              Gallery::memory_bytes({}, engine.model().template_bytes(), 1024 * kKiB));
}

}  // namespace

int main(int count, char** words) {
  EXPECT(count == 4);
  std::ifstream stream(words[1], std::ios::binary | std::ios::ate);
  std::vector<uint8_t> file(static_cast<size_t>(stream.tellg()));
  stream.seekg(0).read(reinterpret_cast<char*>(file.data()),
                       static_cast<std::streamsize>(file.size()));
  static Model model;
  EXPECT(model.open({file.data(), file.size()}) == Status::Ok);
  std::vector<uint8_t> workspace(model.workspace_bytes());
  EXPECT(engine.open(model, {workspace.data(), workspace.size()}) == Status::Ok);
  const std::pair<std::string_view, void (*)(int)> tests[] = {
      {"power_cuts", power_cuts}, {"disk_cuts", disk_cuts}, {"creation", creation},
      {"flips", flips},           {"wear", wear},           {"heavy_damage", heavy_damage},
      {"capacity", capacity}};
  for (const auto& [name, test] : tests) {
    if (name == words[2]) test(std::stoi(words[3]));
  }
}
