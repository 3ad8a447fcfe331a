// Any flash image or export either is refused, or gives a gallery that stays inside its memory and
// its storage, and keeps what it acknowledges. An input is four bytes of choices, then the file.
#include <string>

#include "fuzz.hpp"
#include "pmlt/pmlt.hpp"

using namespace pmlt;

namespace {

using fuzz::Buffer;
using records::Head;

// Bits of the first byte. The last three leave some checksums as they are.
enum Choice {
  kExport = 1,
  kSealed = 2,
  kCodesOnly = 4,
  kKeepIds = 8,
  kKeepSlots = 16,
  kKeepParts = 32
};

constexpr uint32_t kBlock = 256;
constexpr Capacity kCapacity{6, 3};
constexpr Rate kRate = Rate::one_in(100);

// It accepts anything, as for someone who has the key.
constexpr Sealer kNoCipher{
    nullptr, [](void*, const uint8_t*, size_t, uint8_t*, size_t, uint8_t*) { return true; },
    [](void*, const uint8_t*, size_t, uint8_t*, size_t, const uint8_t*) { return true; }};

class Door {
 public:
  Door(Buffer image, int choices) : flash(std::move(image)) {
    options_.capacity = kCapacity;
    options_.codes_only = (choices & kCodesOnly) != 0;
    if ((choices & kSealed) != 0) options_.sealer = kNoCipher;
    memory_.resize(Gallery::memory_bytes(kCapacity, features_.size(), flash.size()));
  }

  static Buffer blank(int choices) {
    return Buffer((choices & kCodesOnly) != 0 ? kBlock + 3 * 4096 : 5 * 8448, 0xFF);
  }

  Status open() { return gallery.open(fuzz::engine(), storage(), fuzz::view(memory_), options_); }
  Status create() {
    return gallery.create(fuzz::engine(), storage(), fuzz::view(memory_), options_);
  }

  Face face(uint8_t number) {
    for (size_t i = 0; i < features_.size(); ++i) {
      features_[i] = static_cast<uint8_t>((i * i + 1) * number | 0x40);
    }
    Face made(fuzz::view(features_));
    made.model = fuzz::engine().model().template_hash();
    made.quality.recognition = made.quality.enrolment = Status::Ok;
    return made;
  }

  Status enroll(const char* key, uint8_t number) {
    EnrollOptions options;
    options.force = true;
    return gallery.enroll(key, face(number), 0, options);
  }

  Buffer exported(bool removals_only = false) {
    Buffer out;
    const auto append = [](void* context, const uint8_t* data, size_t size) {
      auto& buffer = *static_cast<Buffer*>(context);
      return buffer.insert(buffer.end(), data, data + size), true;
    };
    Transfer transfer;
    ExportOptions options;
    options.removals_only = removals_only;
    static_cast<void>(gallery.export_records({&out, append}, transfer, options));
    return out;
  }

  void use() {
    const Buffer before = flash;
    PersonInfo info;
    for (uint32_t at = 0; at < gallery.positions(); ++at)
      static_cast<void>(gallery.person(at, info));
    const Decision decision = gallery.verify("ada", face(1), kRate);
    EXPECT(!decision.accepted() || decision.person.view() == "ada");
    static_cast<void>(gallery.identify(face(2), kRate));
    exported();
    EXPECT(flash == before);
    if (gallery.damage().any()) static_cast<void>(gallery.repair());
    const bool removed = gallery.remove("ada") == Status::Ok;
    const bool enrolled = enroll("eve", 9) == Status::Ok;
    if (open() != Status::Ok) return EXPECT(!removed && !enrolled);
    EXPECT(!removed || !gallery.verify("ada", face(1), kRate).accepted());
    EXPECT(!enrolled || gallery.person("eve", info) == Status::Ok);
  }

  Buffer flash;
  Gallery gallery;

 private:
  Storage storage() {
    Storage storage = ram_storage<kBlock>(fuzz::view(flash));
    storage.program_bytes = 4;
    return storage;
  }

  GalleryOptions options_;
  Buffer memory_, features_ = Buffer(fuzz::engine().model().template_bytes());
};

// Puts a file's checksums right, from docs/gallery-format.md.
class Repairer {
 public:
  Repairer(Buffer& file, int choices)
      : file_(file), choices_(choices), tag_((choices & kSealed) != 0 ? kSealBytes : 0) {}

  void repair_image() {
    using journal::Label;
    if (!checksum(0, sizeof(Label) - 4) || !checksum(sizeof(Label), sizeof(Label) - 4)) return;
    const journal::Layout layout{load<Label>(file_.data())};
    if (!layout.valid()) return;
    for (uint32_t place = 0; place < layout.segments_in(file_.size()); ++place) {
      const size_t start = layout.start(place);
      constexpr size_t kHeader = sizeof(journal::SegmentHeader);
      if (journal::is_blank({&file_[start], kHeader})) continue;
      checksum(start, kHeader - 4, place), checksum(start + kHeader, kHeader - 4, place);
      uint32_t floor = layout.segment_bytes;  // where the bodies begin
      for (uint32_t slot = 0; layout.slot_offset(slot + 1) <= floor; ++slot) {
        const size_t at = start + layout.slot_offset(slot);
        if (!repair_slot(layout, start, at)) break;
        floor = std::min(floor, load<journal::EntryFrame>(&file_[at]).body_offset);
      }
    }
  }

  void repair_export() {
    size_t at = sizeof(records::ExportHeader);
    Bytes link{file_.data(), at};
    if (!checksum(0, at - 4)) return;
    const auto envelope = [&](Bytes bound, size_t size) {
      at += size + tag_ + 4;
      return checksum(at - size - tag_ - 4, size + tag_, crc32(bound));
    };
    const auto linked = [&](size_t size) {
      if (!envelope(link, size)) return false;
      link = {&file_[at - tag_ - 4], tag_ + 4};
      return true;
    };
    for (linked(0); at + sizeof(Head) <= file_.size();) {
      const Head head = repair_head(at);
      if (!linked(sizeof head)) return;
      for (const uint8_t part : {records::kMap, records::kCrop, records::kSite}) {
        if ((head.parts & part) != 0 &&
            !envelope(records::Binding(head, part).bytes, part_bytes(part))) {
          return;
        }
      }
    }
  }

 private:
  static size_t part_bytes(uint8_t part) {
    if (part == records::kMap) return fuzz::engine().model().map_bytes();
    return part == records::kCrop ? kCropBytes : sizeof(Site);
  }

  bool checksum(size_t at, size_t size, uint32_t start = 0) {
    if (at + size + 4 > file_.size()) return false;
    store(&file_[at + size], crc32({&file_[at], size}, start));
    return true;
  }

  Head repair_head(size_t at) {
    auto head = load<Head>(&file_[at]);
    if ((choices_ & kKeepIds) == 0 && head.count != 0 && head.key_bytes <= kKeyBytes &&
        head.data_bytes <= kDataBytes) {
      head.id = records::id_of(head.key_text());
      if (head.count == 1) head.content = head.fingerprint();
      store(&file_[at], head);
    }
    return head;
  }

  bool repair_slot(const journal::Layout& layout, size_t segment, size_t at) {
    if (layout.head_bytes < sizeof(Head) || journal::is_blank({&file_[at], layout.slot_bytes()})) {
      return false;
    }
    const size_t head_at = at + sizeof(journal::EntryFrame);
    const Head head = repair_head(head_at);
    if ((choices_ & kKeepSlots) == 0) checksum(at, layout.checked_bytes());
    size_t body = segment + load<journal::EntryFrame>(&file_[at]).body_offset;
    for (const uint8_t part : {records::kMap, records::kCrop, records::kSite}) {
      if ((head.parts & part) == 0 || (choices_ & kKeepParts) != 0) continue;
      const uint32_t bound = crc32({&part, 1}, crc32({&file_[head_at], offsetof(Head, key)}));
      checksum(body, part_bytes(part) + tag_, bound);
      body += layout.padded(part_bytes(part) + tag_ + 4);
    }
    return true;
  }

  Buffer& file_;
  int choices_;
  size_t tag_;
};

Buffer repaired(Buffer file, int choices) {
  Repairer repairer(file, choices);
  (choices & kExport) != 0 ? repairer.repair_export() : repairer.repair_image();
  return file;
}

void add_seed(Buffer file, int choices) {
  static int count = 0;
  EXPECT(repaired(file, choices) == file);
  file.insert(file.begin(), 4, static_cast<uint8_t>(choices));
  std::ofstream("corpus/seed" + std::to_string(count++), std::ios::binary)
      .write(reinterpret_cast<const char*>(file.data()), static_cast<std::streamsize>(file.size()));
}

}  // namespace

// Adds an image and an export of each kind to the corpus.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*words*/) {
  for (int choices = 0; choices < kKeepIds; ++choices) {
    Door door(Door::blank(choices), choices);
    const bool codes_only = (choices & kCodesOnly) != 0;
    EXPECT(door.create() == Status::Ok && door.enroll("ada", 1) == Status::Ok);
    EXPECT(door.enroll("gone", 3) == Status::Ok && door.gallery.remove("gone") == Status::Ok);
    EXPECT(door.enroll("bob", 2) == Status::Ok &&
           (!codes_only || door.enroll("bob", 4) == Status::Ok));
    Site site = door.gallery.site();
    site.people = Gallery::kSmallestFrozenSite;
    EXPECT(door.gallery.freeze(&site) == Status::Ok);
    add_seed((choices & kExport) != 0 ? door.exported() : door.flash, choices);
    if ((choices & kExport) != 0 && !codes_only) add_seed(door.exported(true), choices);
  }
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  if (size != 0 && seed % 32 == 0) data[0] ^= static_cast<uint8_t>(kKeepIds << seed / 32 % 3);
  return fuzz::mutate(data, size, most, seed);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size <= 4) return 0;
  const int choices = data[0];
  Buffer file = repaired({data + 4, data + size}, choices);
  if ((choices & kExport) == 0) {
    Door door(file, choices);
    const Status status = door.open();
    EXPECT(door.flash == file);
    if (status == Status::Ok) door.use();
    return 0;
  }
  Door door(Door::blank(choices), choices);
  EXPECT(door.create() == Status::Ok && door.enroll("ada", 5) == Status::Ok);
  const uint64_t digest = door.gallery.digest();
  Bytes rest = fuzz::view(file);
  Transfer transfer;
  const Status status = door.gallery.import_records(source_of(rest), transfer);
  const uint64_t after = door.gallery.digest();
  EXPECT(status == Status::Ok || after == digest);
  EXPECT(door.open() == Status::Ok && door.gallery.digest() == after);
  if (status == Status::Ok) door.use();
  return 0;
}
