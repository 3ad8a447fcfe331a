// Any file either is refused, or runs every stage inside the workspace that it asked for.
#include "fuzz.hpp"
#include "pmlt/self_test.hpp"

using namespace pmlt;

namespace {

// A template can hold any bytes, so these come from the end of the file.
void score_any_bytes(Engine& engine, const fuzz::Buffer& file, fuzz::Buffer& workspace) {
  const Model& model = engine.model();
  fuzz::Buffer first(model.template_bytes()), second(first.size());
  for (size_t i = 0; i < first.size(); ++i) {
    first[i] = file[file.size() - 1 - i % file.size()];
    second[i] = first[i] % 2 != 0 ? 0xFF : 0x00;
  }
  const Template probe = Face(fuzz::view(first)).features();
  const Template references[] = {Face(fuzz::view(second)).features(), {second.data(), nullptr}};
  Site site;
  site.add(first.data()), site.add(second.data());
  Score score = 0;
  for (const Template& reference : references) engine.scores(probe, {&reference, 1}, site, &score);
  std::vector<Correspondence> grid(16 * 16);
  model.with_recipe([&](const auto& recipe) {
    return recipe.explain(probe, references[0], grid.data(), Arena(workspace.data()));
  });
}

}  // namespace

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
  score_any_bytes(engine, file, memory);
  return 0;
}
