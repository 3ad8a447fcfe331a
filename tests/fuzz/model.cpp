// Any file either is refused, or runs every stage inside the workspace that it asked for.
#include "fuzz.hpp"
#include "pmlt/self_test.hpp"

using namespace pmlt;

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  return fuzz::mutate(data, size, most, seed);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fuzz::Buffer file(data, data + size);
  if (size >= 28) {
    store(&file[20], crc32({file.data(), 20}));
    const size_t body = std::clamp<size_t>(load<uint32_t>(&file[12]), 28, size) - 4;
    store(&file[body], crc32({file.data(), body}));
  }
  Model model;
  if (model.open(fuzz::view(file)) != Status::Ok) return 0;

  const PublicKey keys[1] = {};
  const auto refuse = [](void* /*context*/, const PublicKey& /*key*/, Bytes message,
                         const uint8_t* signature) {
    EXPECT(signature + kSignatureBytes + 4 == message.data + load<uint32_t>(&message[12]));
    return false;
  };
  EXPECT(check_signature(model.container(), {refuse, keys}) != Status::Ok);

  fuzz::Buffer memory(model.workspace_bytes());
  Engine engine;
  EXPECT(engine.open(model, fuzz::view(memory)) == Status::Ok);
  fuzz::Buffer scratch(self_test_bytes(model.template_bytes()));
  static_cast<void>(self_test(engine, fuzz::view(scratch)));
  return 0;
}
