// The int8 layers of a model: dense and depthwise convolutions over [row][column][channel].
#pragma once

#include "pmlt/core/arena.hpp"
#include "pmlt/model/reader.hpp"
#include "pmlt/simd/select.hpp"

namespace pmlt::layers {

// A block of activations at a fixed place in the network's memory.
struct Tensor {
  int offset = 0;
  int height = 0;
  int width = 0;
  int channels = 0;

  int bytes() const { return height * width * channels; }
  int end() const { return offset + bytes(); }
  bool overlaps(const Tensor& other) const { return offset < other.end() && other.offset < end(); }
  bool operator==(const Tensor& other) const {
    return offset == other.offset && height == other.height && width == other.width &&
           channels == other.channels;
  }
};

enum class Kind : uint8_t {
  Dense,
  Depthwise,
  Enlarge,  // Repeats each pixel `stride` times in both directions.
};

struct Layer {
  static constexpr int kMostDepth = 1024;

  Kind kind = Kind::Dense;
  int kernel = 1;
  int stride = 1;
  int padding = 0;    // zeros above and to the left, and wherever else a window needs them
  bool adds = false;  // Dense only: the result is added to what the output already holds.
  Tensor input, output;
  simd::Filter filter{};

  static Tensor read_tensor(Reader& reader, int memory) {
    Tensor tensor;
    tensor.offset = reader.number(0, memory);
    tensor.height = reader.number(1, 512);
    tensor.width = reader.number(1, 512);
    tensor.channels = reader.number(1, kMostDepth);
    reader.require(tensor.offset % 4 == 0 && tensor.end() <= memory);
    return tensor;
  }

  static Layer read(Reader& reader, int memory) {
    Layer layer;
    layer.kind = static_cast<Kind>(reader.number(0, 2));
    layer.kernel = reader.number(1, 8);
    layer.stride = reader.number(1, 8);
    layer.padding = reader.number(0, layer.kernel - 1);
    layer.adds = reader.number(0, layer.kind == Kind::Dense ? 1 : 0) != 0;
    layer.input = read_tensor(reader, memory);
    layer.output = read_tensor(reader, memory);
    if (layer.kind == Kind::Enlarge) return layer;
    simd::Filter& filter = layer.filter;
    filter.outputs = layer.output.channels;
    filter.depth = layer.kernel * layer.kernel;
    if (layer.kind == Kind::Dense) filter.depth = (filter.depth * layer.input.channels + 3) / 4 * 4;
    const auto outputs = static_cast<size_t>(filter.outputs);
    filter.biases = reader.array<int32_t>(outputs);
    filter.multipliers = reader.array<int16_t>(outputs);
    filter.weights = reader.array<int8_t>(outputs * static_cast<size_t>(filter.depth));
    return layer;
  }

  bool valid() const {
    if (input.overlaps(output)) return false;
    if (kind != Kind::Dense && input.channels != output.channels) return false;
    if (kind == Kind::Enlarge) {
      return output.height == input.height * stride && output.width == input.width * stride;
    }
    // Every window touches the input.
    return (output.height - 1) * stride - padding < input.height &&
           (output.width - 1) * stride - padding < input.width && filter.outputs % 8 == 0 &&
           filter.depth <= kMostDepth && cannot_overflow();
  }

  // Whether dense windows must be copied into rows first.
  bool gathers() const {
    return kind == Kind::Dense &&
           (kernel != 1 || stride != 1 || input.channels % 4 != 0 || input.width != output.width);
  }

  int64_t multiply_adds() const { return int64_t{output.bytes()} * filter.depth; }

 private:
  bool cannot_overflow() const {
    for (int c = 0; c < filter.outputs; ++c) {
      int64_t reach = 0;
      for (int k = 0; k < filter.depth; ++k) {
        const int at = kind == Kind::Dense
                           ? c / 8 * 8 * filter.depth + k / 4 * 32 + c % 8 * 4 + k % 4
                           : k * filter.outputs + c;
        if (filter.weights[at] == INT8_MIN) return false;
        reach += filter.weights[at] < 0 ? -filter.weights[at] : filter.weights[at];
      }
      const int64_t bias = filter.biases[c];
      reach = reach * simd::kHighestActivation * filter.multipliers[c] + (bias < 0 ? -bias : bias);
      if (filter.multipliers[c] < 0 || reach > INT32_MAX) return false;
    }
    return true;
  }
};

namespace detail {

// The part of a window that lies inside the input, along one axis.
struct Reach {
  int origin, first, last;

  Reach(const Layer& layer, int position, int side)
      : origin(position * layer.stride - layer.padding),
        first(std::max(0, -origin)),
        last(std::min(layer.kernel, side - origin)) {}
};

inline void gather(const Layer& layer, const uint8_t* input, int y, uint8_t* rows) {
  const int channels = layer.input.channels;
  const int depth = layer.filter.depth;
  const Reach down(layer, y, layer.input.height);
  for (int x = 0; x < layer.output.width; ++x, rows += depth) {
    const Reach across(layer, x, layer.input.width);
    const int run = (across.last - across.first) * channels;
    if (run * (down.last - down.first) != depth) std::fill_n(rows, depth, uint8_t{0});
    for (int i = down.first; i < down.last; ++i) {
      const int from = (down.origin + i) * layer.input.width + across.origin + across.first;
      const uint8_t* source = input + from * channels;
      uint8_t* target = rows + (i * layer.kernel + across.first) * channels;
      int done = 0;
      for (; done + 4 <= run; done += 4) store(target + done, load<uint32_t>(source + done));
      for (; done < run; ++done) target[done] = source[done];
    }
  }
}

inline void run_dense(const Layer& layer, const uint8_t* input, uint8_t* out, uint8_t* rows) {
  const Tensor& shape = layer.output;
  if (!layer.gathers()) {
    simd::best::dense(layer.filter, input, shape.height * shape.width, layer.adds ? out : nullptr,
                      out);
    return;
  }
  for (int y = 0; y < shape.height; ++y, out += shape.width * shape.channels) {
    gather(layer, input, y, rows);
    simd::best::dense(layer.filter, rows, shape.width, layer.adds ? out : nullptr, out);
  }
}

inline void run_depthwise(const Layer& layer, const uint8_t* input, uint8_t* out) {
  const int channels = layer.input.channels;
  simd::Tap taps[simd::kMostTaps];
  for (int y = 0; y < layer.output.height; ++y) {
    const Reach down(layer, y, layer.input.height);
    for (int x = 0; x < layer.output.width;) {
      const Reach across(layer, x, layer.input.width);
      int pixels = 1;
      if (across.last - across.first == layer.kernel) {
        pixels += (layer.input.width - across.origin - layer.kernel) / layer.stride;
        pixels = std::min(pixels, layer.output.width - x);
      }
      int count = 0;
      for (int i = down.first; i < down.last; ++i) {
        for (int j = across.first; j < across.last; ++j) {
          taps[count++] = {
              input + ((down.origin + i) * layer.input.width + across.origin + j) * channels,
              layer.filter.weights + (i * layer.kernel + j) * channels};
        }
      }
      simd::best::depthwise(layer.filter, {taps, count, layer.stride * channels}, pixels, out);
      out += pixels * channels;
      x += pixels;
    }
  }
}

inline void run_enlarge(const Layer& layer, const uint8_t* input, uint8_t* out) {
  const int channels = layer.input.channels;
  for (int y = 0; y < layer.output.height; ++y) {
    for (int x = 0; x < layer.output.width; ++x, out += channels) {
      const int from = y / layer.stride * layer.input.width + x / layer.stride;
      std::copy_n(input + from * channels, channels, out);
    }
  }
}

}  // namespace detail

class Network {
 public:
  static constexpr int kMostOutputs = 4;

  // Reads a network from wherever the reader stands. The reader records any failure.
  void open(Reader& reader) {
    *this = {};
    memory_ = reader.number(4, 1 << 22);
    count_ = reader.number(1, kMostLayers);
    outputs_ = reader.number(1, kMostOutputs);
    input_ = Layer::read_tensor(reader, memory_);
    for (int i = 0; i < outputs_; ++i) output_[i] = Layer::read_tensor(reader, memory_);
    layers_ = reader.rest();

    // Only whole, written tensors are read, so no stale byte above 127 reaches a kernel.
    Tensor live[kMostLive] = {input_};
    const auto is_live = [&live](const Tensor& tensor) {
      return std::find(live, live + kMostLive, tensor) != live + kMostLive;
    };
    for (int i = 0; i < count_; ++i) {
      const Layer layer = Layer::read(reader, memory_);
      if (!reader.require(reader.ok() && layer.valid() && is_live(layer.input) &&
                          (!layer.adds || is_live(layer.output)))) {
        return;
      }
      std::replace_if(
          live, live + kMostLive, [&](const Tensor& old) { return old.overlaps(layer.output); },
          Tensor{});
      Tensor* slot = std::find(live, live + kMostLive, Tensor{});
      if (!reader.require(slot != live + kMostLive)) return;
      *slot = layer.output;
      multiply_adds_ += layer.multiply_adds();
      if (layer.gathers()) rows_ = std::max(rows_, layer.output.width * layer.filter.depth);
    }
    reader.require(std::all_of(output_, output_ + outputs_, is_live) &&
                   multiply_adds_ <= kMostMultiplyAdds);
  }

  const Tensor& input() const { return input_; }
  int outputs() const { return outputs_; }
  const Tensor& output(int index) const { return output_[index]; }
  int64_t multiply_adds() const { return multiply_adds_; }

  size_t memory_bytes() const {
    return Arena::bytes(static_cast<size_t>(memory_) + static_cast<size_t>(rows_));
  }

  // `memory` has memory_bytes() and is aligned to 4. The caller has put values from 0 to 127 at
  // input().offset, and finds the results at each output's offset.
  void run(uint8_t* memory) const {
    each_layer([&](const Layer& layer) { run(layer, memory); });
  }

  template <class Visit>
  void each_layer(Visit visit) const {
    Reader reader(layers_);
    for (int i = 0; i < count_; ++i) visit(Layer::read(reader, memory_));
  }

  // One of this network's layers, whose tensors may have been made smaller.
  void run(const Layer& layer, uint8_t* memory) const {
    const uint8_t* input = memory + layer.input.offset;
    uint8_t* out = memory + layer.output.offset;
    if (layer.kind == Kind::Dense) detail::run_dense(layer, input, out, memory + memory_);
    if (layer.kind == Kind::Depthwise) detail::run_depthwise(layer, input, out);
    if (layer.kind == Kind::Enlarge) detail::run_enlarge(layer, input, out);
  }

 private:
  static constexpr int kMostLayers = 128;
  static constexpr int kMostLive = 32;
  static constexpr int64_t kMostMultiplyAdds = 1'000'000'000;

  Bytes layers_;
  int memory_ = 0;
  int rows_ = 0;
  int count_ = 0;
  int outputs_ = 0;
  int64_t multiply_adds_ = 0;
  Tensor input_;
  Tensor output_[kMostOutputs];
};

}  // namespace pmlt::layers
