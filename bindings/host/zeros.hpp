// Arrays for sums.
#pragma once

#include <algorithm>

#include "binding.hpp"

namespace pmlt::binding {

inline Array<double> zeros(const std::vector<py::ssize_t>& shape) {
  Array<double> array(shape);
  std::fill_n(array.mutable_data(), array.size(), 0.0);
  return array;
}

}  // namespace pmlt::binding
