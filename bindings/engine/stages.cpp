// Single stages, for training on the engine's own features and for tests.
#include "engine/pictures.hpp"
#include "pmlt/frame/align.hpp"
#include "pmlt/layers/network.hpp"
#include "pmlt/terminal/features.hpp"

namespace pmlt::binding {
namespace {

Arena scratch(size_t size) { return Arena(workspace(size + Arena::kAlignment).data); }

Array<uint8_t> align(const py::bytes& section, const Array<uint8_t>& picture,
                     const Array<double>& points) {
  Aligner aligner;
  check(aligner.open(view(section)));
  const Frame frame = to_frame(picture);
  Similarity map;
  check(aligner.fit(frame, to_landmarks(points), map));
  Array<uint8_t> crop({kCropSide, kCropSide});
  uint8_t* out = crop.mutable_data();
  {
    const py::gil_scoped_release unlocked;
    resample(frame, map, kCropSide, kCropSide, out, scratch(Aligner::kScratchBytes));
  }
  return crop;
}

Array<uint8_t> cut(const Array<uint8_t>& picture, double a, double b, double x, double y, int width,
                   int height) {
  require(std::hypot(a, b) <= 256 && std::hypot(x, y) <= 1 << 17 && width > 0 && width <= 2048 &&
          height > 0 && height <= 2048);
  const auto fixed = [](double value) { return std::llround(value * 65536); };
  Array<uint8_t> out({height, width});
  resample(to_frame(picture), {fixed(a), fixed(b), fixed(x), fixed(y)}, width, height,
           out.mutable_data(), scratch(resample_scratch_bytes(width, height)));
  return out;
}

gabor::Bank open_bank(const py::bytes& section, const Array<uint8_t>& crops) {
  require(crops.ndim() == 3 && crops.shape(1) == kCropSide && crops.shape(2) == kCropSide);
  gabor::Bank bank;
  check(bank.open(view(section)));
  return bank;
}

// Training must go on past a blank crop, so it gets zeros.
void respond(const gabor::Bank& bank, const uint8_t* crop, int16_t* out, Arena arena) {
  if (bank.apply(crop, out, arena) != Status::Ok)
    std::fill_n(out, bank.filters() * gabor::kCells, 0);
}

Array<int16_t> magnitudes(const py::bytes& section, const Array<uint8_t>& crops) {
  const gabor::Bank bank = open_bank(section, crops);
  Array<int16_t> out(
      std::vector<py::ssize_t>{crops.shape(0), bank.filters(), gabor::kGrid, gabor::kGrid});
  {
    const py::gil_scoped_release unlocked;
    for (py::ssize_t n = 0; n < crops.shape(0); ++n) {
      respond(bank, crops.data(n), out.mutable_data(n), scratch(gabor::Bank::kScratchBytes));
    }
  }
  return out;
}

Array<uint8_t> terminal_features(const py::bytes& section, const Array<uint8_t>& crops) {
  const gabor::Bank bank = open_bank(section, crops);
  require(bank.filters() == terminal::kFilters);
  Array<uint8_t> out(
      std::vector<py::ssize_t>{crops.shape(0), gabor::kGrid, gabor::kGrid, terminal::kChannels});
  {
    const py::gil_scoped_release unlocked;
    Arena arena = scratch(bank.output_bytes() + gabor::Bank::kScratchBytes);
    auto* responses = arena.take<int16_t>(bank.output_bytes() / 2);
    for (py::ssize_t n = 0; n < crops.shape(0); ++n) {
      respond(bank, crops.data(n), responses, arena);
      terminal::make_features(crops.data(n), bank.levels(), responses, out.mutable_data(n), arena);
    }
  }
  return out;
}

py::list run_network(const py::bytes& section, const Array<uint8_t>& inputs) {
  Reader reader(view(section));
  layers::Network network;
  network.open(reader);
  check(reader.finish());
  const layers::Tensor& input = network.input();
  require(inputs.ndim() == 4 && inputs.size() == inputs.shape(0) * input.bytes() &&
          std::all_of(inputs.data(), inputs.data() + inputs.size(),
                      [](uint8_t value) { return value <= simd::kHighestActivation; }));
  std::vector<Array<uint8_t>> outputs;
  py::list list;
  for (int i = 0; i < network.outputs(); ++i) {
    const layers::Tensor& shape = network.output(i);
    list.append(outputs.emplace_back(
        std::vector<py::ssize_t>{inputs.shape(0), shape.height, shape.width, shape.channels}));
  }
  uint8_t* memory = scratch(network.memory_bytes()).take(network.memory_bytes());
  for (py::ssize_t n = 0; n < inputs.shape(0); ++n) {
    std::copy_n(inputs.data(n), input.bytes(), memory + input.offset);
    network.run(memory);
    int i = 0;
    for (auto& output : outputs) {
      const layers::Tensor& shape = network.output(i++);
      std::copy_n(memory + shape.offset, shape.bytes(), output.mutable_data(n));
    }
  }
  return list;
}

const Part part([](py::module_& module) {
  module.attr("KERNELS") = simd::best::kName;
  module.def("align", &align);
  module.def("resample", &cut);
  module.def("gabor_magnitudes", &magnitudes);
  module.def("terminal_features", &terminal_features);
  module.def("run_network", &run_network);
});

}  // namespace
}  // namespace pmlt::binding
