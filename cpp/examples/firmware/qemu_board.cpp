// The board under QEMU, where files stand in for the hardware:
//
//   model.bin     the model's partition
//   gallery.bin   the gallery's NOR flash, which is written through and so survives a restart
//   visits        requests and frames; pmlt/device/firmware.py writes it
//   records       what an Import reads
#include "board.hpp"
#include "emulator.hpp"

namespace board {
namespace {

using emulator::File;
using emulator::print;

constexpr uint32_t kBlockBytes = 4096;
constexpr size_t kCameraBytes = size_t{640} * 480;

uint8_t* const flash = emulator::external_memory().data;
uint8_t* const camera = flash + kGalleryFlashBytes;
uint8_t* const model_partition = camera + kCameraBytes;

const File flash_file("gallery.bin", File::Update);
const File visits("visits", File::Read);
const File records_file("records", File::Read);

struct Visit {
  uint8_t kind, live, frames, key_bytes;
  char key[pmlt::kKeyBytes];
} visit;

emulator::Picture picture;
emulator::Stopwatch since_input;

bool write_through(uint64_t offset, size_t size) {
  return flash_file.seek(static_cast<size_t>(offset)) && flash_file.write(flash + offset, size);
}

void finish_line(int64_t instructions) {
  print(" instructions="), print(instructions);
  print(" stack="), print(static_cast<int64_t>(emulator::stack_bytes())), print("\n");
}

}  // namespace

pmlt::Bytes model() {
  const File file("model.bin", File::Read);
  const auto room = static_cast<size_t>(emulator::external_memory().end() - model_partition);
  const size_t size = std::min(file.size(), room);
  return {model_partition, file.read(model_partition, size) ? size : 0};
}

// This board has no cryptography. A real one must return both.
const pmlt::Verifier* verifier() { return nullptr; }
pmlt::Sealer sealer() { return {}; }

pmlt::Storage gallery_flash() {
  if (!flash_file.seek(0) || !flash_file.read(flash, kGalleryFlashBytes)) return {};
  pmlt::Storage storage{nullptr, kGalleryFlashBytes, kBlockBytes, /*program_bytes=*/4};
  storage.read = [](void* /*context*/, uint64_t offset, uint8_t* out, size_t size) {
    std::memcpy(out, flash + offset, size);
    return true;
  };
  storage.program = [](void* /*context*/, uint64_t offset, const uint8_t* data, size_t size) {
    if (!pmlt::journal::is_blank({flash + offset, size})) return false;
    std::memcpy(flash + offset, data, size);
    return write_through(offset, size);
  };
  storage.erase = [](void* /*context*/, uint64_t offset) {
    std::memset(flash + offset, 0xFF, kBlockBytes);
    return write_through(offset, kBlockBytes);
  };
  return storage;
}

pmlt::MutableBytes idle_memory() { return {camera, kCameraBytes}; }

bool wait(Request& request) {
  for (Capture unused; capture(unused);) {
  }
  if (!visits.read(&visit, sizeof visit)) return false;
  request = {static_cast<Request::Kind>(visit.kind), pmlt::Text({visit.key, visit.key_bytes})};
  since_input = {};
  return true;
}

bool capture(Capture& capture) {
  if (visit.frames == 0 || !picture.read(visits, {camera, kCameraBytes})) return false;
  --visit.frames;
  capture = {picture.frame, picture.supplied_landmarks(), visit.live != 0};
  since_input = {};
  return true;
}

pmlt::Source records() {
  records_file.seek(0);
  return {nullptr, [](void* /*context*/, uint8_t* out, size_t size) {
            return records_file.read(out, size);
          }};
}

void unlock() { print("unlock\n"); }

void show(const pmlt::Decision& decision) {
  const int64_t instructions = since_input.instructions();
  print("decision reason="), print(reason(decision.reason)), print(" person=");
  for (const char letter : decision.person.view()) {  // in hexadecimal: a key can be any text
    constexpr char kDigits[] = "0123456789abcdef";
    const char digits[] = {kDigits[(letter >> 4) & 15], kDigits[letter & 15], 0};
    print(digits);
  }
  print(" score="), print(decision.score);
  finish_line(instructions);
}

void show(const char* action, pmlt::Status status) {
  const int64_t instructions = since_input.instructions();
  print(action), print(" reason="), print(reason(status));
  finish_line(instructions);
}

}  // namespace board
