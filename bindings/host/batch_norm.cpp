// Batch normalisation fused with ReLU over bfloat16 rows, for training on a CPU. PyTorch's own
// operators for this take a third of a training step.
#include <algorithm>

#include "binding.hpp"

namespace pmlt::binding {
namespace {

using Half = uint16_t;  // the upper half of a float
using Rows = py::array_t<Half, py::array::c_style>;

constexpr py::ssize_t kMostChannels = 1024;

float widen(Half value) {
  const uint32_t bits = uint32_t{value} << 16;
  return load<float>(&bits);
}

Half narrow(float value) { return static_cast<Half>((load<uint32_t>(&value) + 0x8000) >> 16); }

// Sums of a and of a b for each channel, where `terms` gives a and b for one element.
template <class Terms>
Array<double> sum_rows(const Rows& shape, Terms terms) {
  const py::ssize_t rows = shape.shape(0), channels = shape.shape(1);
  Array<double> totals({py::ssize_t{2}, channels});
  double* total = totals.mutable_data();
  std::fill_n(total, 2 * channels, 0.0);
  for (py::ssize_t first = 0; first < rows; first += 256) {  // Short runs keep floats accurate.
    float plain[kMostChannels], products[kMostChannels];
    std::fill_n(plain, channels, 0.0F);
    std::fill_n(products, channels, 0.0F);
    const py::ssize_t end = std::min(first + 256, rows) * channels;
    for (py::ssize_t at = first * channels; at < end; at += channels) {
      for (py::ssize_t c = 0; c < channels; ++c) {
        const auto [a, b] = terms(at + c, c);
        plain[c] += a;
        products[c] += a * b;
      }
    }
    for (py::ssize_t c = 0; c < channels; ++c) {
      total[c] += plain[c];
      total[channels + c] += products[c];
    }
  }
  return totals;
}

template <class Value>
void fill_rows(Rows& out, Value value) {
  const py::ssize_t channels = out.shape(1), size = out.size();
  Half* __restrict data = out.mutable_data();
  for (py::ssize_t at = 0; at < size; at += channels) {
    for (py::ssize_t c = 0; c < channels; ++c) data[at + c] = narrow(value(at + c, c));
  }
}

// `table` has a row of floats for each of its roles, a column for each channel.
void require_shapes(const Rows& x, const Rows& other, const Array<float>& table, int roles) {
  require(x.ndim() == 2 && x.shape(1) <= kMostChannels && other.ndim() == 2 &&
          other.size() == x.size() && other.shape(1) == x.shape(1) &&
          table.size() == roles * x.shape(1));
}

// y = max(x gain + offset, floor), from a table whose first rows are the gains and the offsets.
struct Line {
  const Half* x;
  const float* table;
  py::ssize_t channels;
  float floor;

  float operator()(py::ssize_t at, py::ssize_t c) const {
    return widen(x[at]) * table[c] + table[channels + c];
  }
  float passed(const Half* gradient, py::ssize_t at, py::ssize_t c) const {
    const float value = widen(gradient[at]);
    return (*this)(at, c) > floor ? value : 0.0F;
  }
};

Array<double> moments(const Rows& x) {
  require(x.ndim() == 2 && x.shape(1) <= kMostChannels);
  return sum_rows(x, [data = x.data()](py::ssize_t at, py::ssize_t) {
    return std::pair{widen(data[at]), widen(data[at])};
  });
}

void apply(const Rows& x, const Array<float>& table, float floor, Rows out) {
  require_shapes(x, out, table, 2);
  const Line line{x.data(), table.data(), x.shape(1), floor};
  fill_rows(out,
            [line](py::ssize_t at, py::ssize_t c) { return std::max(line(at, c), line.floor); });
}

Array<double> gradient_moments(const Rows& x, const Rows& gradient, const Array<float>& table,
                               float floor) {
  require_shapes(x, gradient, table, 2);
  const Line line{x.data(), table.data(), x.shape(1), floor};
  return sum_rows(x, [line, given = gradient.data()](py::ssize_t at, py::ssize_t c) {
    return std::pair{line.passed(given, at, c), widen(line.x[at])};
  });
}

// The table's last two rows are a slope and a constant, for the gradient through the statistics.
void propagate(const Rows& x, const Rows& gradient, const Array<float>& table, float floor,
               Rows out) {
  require_shapes(x, gradient, table, 4);
  require_shapes(x, out, table, 4);
  const Line line{x.data(), table.data(), x.shape(1), floor};
  const Line statistics{x.data(), table.data() + 2 * x.shape(1), x.shape(1), floor};
  fill_rows(out, [=, given = gradient.data()](py::ssize_t at, py::ssize_t c) {
    return line.passed(given, at, c) * line.table[c] + statistics(at, c);
  });
}

const Part part([](py::module_& module) {
  py::module_ norm = module.def_submodule("batch_norm");
  norm.def("moments", &moments);
  norm.def("apply", &apply);
  norm.def("gradient_moments", &gradient_moments);
  norm.def("propagate", &propagate);
});

}  // namespace
}  // namespace pmlt::binding
