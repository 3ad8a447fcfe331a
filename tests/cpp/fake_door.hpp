// A gallery on fake flash, with made-up faces and a plain map of what it should hold.
#pragma once

#include <map>
#include <string>

#include "fake_flash.hpp"
#include "pmlt/pmlt.hpp"

using namespace pmlt;

inline Engine engine;

// Each person's pictures. A picture is a number, from which its template follows.
using Roll = std::map<std::string, std::vector<uint32_t>>;

struct Picture {
  std::vector<uint8_t> bytes = std::vector<uint8_t>(engine.model().template_bytes());
  Face face{{bytes.data(), bytes.size()}};

  // Only the start of the template is filled in if `size` says so.
  explicit Picture(uint32_t number, size_t size = SIZE_MAX) {
    uint64_t state = number;
    for (size_t at = 0; at + 8 <= std::min(size, bytes.size()); at += 8) {
      state = (state ^ state >> 29) * 0xBF58476D1CE4E5B9U + 0x9E3779B97F4A7C15U;
      // From -32 to 31, as in real templates.
      const uint64_t signs = state & 0x8080808080808080U;
      store(&bytes[at], (state & 0x1F1F1F1F1F1F1F1FU) | signs | signs >> 1 | signs >> 2);
    }
    face.model = engine.model().template_hash();
    face.quality.recognition = face.quality.enrolment = Status::Ok;
  }
};

// No cipher, but it hides the text and notices a change, which is all that these tests need.
inline Sealer toy_sealer() {
  static constexpr auto scramble = [](uint8_t* text, size_t size) {
    for (size_t i = 0; i < size; i += 4) store(text + i, load<uint32_t>(text + i) ^ 0xA55AC33CU);
  };
  Sealer sealer;
  sealer.seal = [](void*, const uint8_t* bound, size_t count, uint8_t* text, size_t size,
                   uint8_t* tag) {
    scramble(text, size);
    store(tag, crc32({bound, count}, crc32({text, std::min<size_t>(size, 64)})));
    return true;
  };
  sealer.open = [](void*, const uint8_t* bound, size_t count, uint8_t* text, size_t size,
                   const uint8_t* tag) {
    const uint32_t proof = crc32({bound, count}, crc32({text, std::min<size_t>(size, 64)}));
    scramble(text, size);
    return proof == load<uint32_t>(tag);
  };
  return sealer;
}

class Door {
 public:
  FakeFlash flash;
  Gallery gallery;

  Door(FakeFlash blank, const GalleryOptions& options, bool create_now = true)
      : flash(std::move(blank)),
        options_(options),
        memory_(Gallery::memory_bytes(
            options.capacity, options.codes_only ? kCodeBytes : engine.model().template_bytes(),
            flash.bytes.empty() ? 1 << 20 : flash.bytes.size())) {
    if (create_now) EXPECT(create() == Status::Ok);
  }

  MutableBytes memory() { return {memory_.data(), memory_.size()}; }
  Status create() { return gallery.create(engine, flash.storage(), memory(), options_); }
  Status open() { return gallery.open(engine, flash.storage(), memory(), options_); }

  void restart() {
    flash.powered = true;
    std::fill(memory_.begin(), memory_.end(), 0xCD);
    EXPECT(open() == Status::Ok);
  }

  // These two change `roll` whether or not they succeed.
  Status enroll(const std::string& key, uint32_t picture, bool replace, Roll& roll) {
    EnrollOptions options;
    options.force = true;
    options.replace = replace ? EnrollOptions::kAll : EnrollOptions::kNothing;
    if (replace) roll[key].clear();
    roll[key].push_back(picture);
    return gallery.enroll(key, Picture(picture).face, picture, options);
  }

  Status remove(const std::string& key, Roll& roll) {
    roll.erase(key);
    return gallery.remove(key);
  }

  std::vector<uint8_t> exported() {
    std::vector<uint8_t> out;
    const Sink sink{&out, [](void* vector, const uint8_t* data, size_t size) {
                      auto& bytes = *static_cast<std::vector<uint8_t>*>(vector);
                      bytes.insert(bytes.end(), data, data + size);
                      return true;
                    }};
    Transfer transfer;
    EXPECT(gallery.export_records(sink, transfer) == Status::Ok);
    return out;
  }

  Status import(const std::vector<uint8_t>& records) {
    Bytes rest{records.data(), records.size()};
    Transfer transfer;
    return gallery.import_records(source_of(rest), transfer);
  }

  // What the gallery holds. Every picture must be intact, and the site must be theirs.
  Roll roll() {
    Roll found;
    Site site;
    for (uint32_t position = 0; position < gallery.positions(); ++position) {
      PersonInfo person;
      const Status status = gallery.person(position, person);
      if (status == Status::UnknownPerson) continue;
      EXPECT(status == Status::Ok && !person.damaged);
      std::vector<uint8_t> least(kCodeBytes, 0xFF);
      for (uint32_t i = 0; i < person.pictures; ++i) {
        PictureInfo picture;
        EXPECT(gallery.picture(person.key.view(), i, picture) == Status::Ok && !picture.damaged);
        found[person.key.bytes].push_back(static_cast<uint32_t>(picture.date));
        const Picture made(static_cast<uint32_t>(picture.date), kCodeBytes);
        if (std::memcmp(made.bytes.data(), least.data(), kCodeBytes) < 0) {
          least.assign(made.bytes.begin(), made.bytes.begin() + kCodeBytes);
        }
      }
      site.add(least.data());
    }
    EXPECT(std::memcmp(&site, &gallery.adapted_site(), sizeof site) == 0);
    EXPECT(found.size() == gallery.people());
    return found;
  }

  // The offset in the raw flash, or SIZE_MAX.
  size_t find(const void* part, size_t size) const {
    const void* at = memmem(flash.bytes.data(), flash.bytes.size(), part, size);
    return at != nullptr ? static_cast<size_t>(static_cast<const uint8_t*>(at) - flash.bytes.data())
                         : SIZE_MAX;
  }
  size_t find(const std::string& key) const { return find(key.data(), key.size()); }

  // The raw flash has no key, code or map of `earlier` unless `now` has it too.
  void expect_erased(const Roll& earlier, const Roll& now) const {
    for (const auto& [key, pictures] : earlier) {
      const auto kept = now.find(key);
      if (kept == now.end() && key.size() > 3) EXPECT(find(key) == SIZE_MAX);
      for (const uint32_t picture : pictures) {
        if (kept != now.end() && std::count(kept->second.begin(), kept->second.end(), picture)) {
          continue;
        }
        const Picture made(picture);
        for (const size_t at : {size_t{0}, kCodeBytes, made.bytes.size() - 16}) {
          EXPECT(find(&made.bytes[at], 16) == SIZE_MAX);
        }
      }
    }
  }

 private:
  GalleryOptions options_;
  std::vector<uint8_t> memory_;
};
