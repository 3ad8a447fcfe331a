// What every binding shares.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <string_view>
#include <vector>

#include "pmlt/core/bytes.hpp"
#include "pmlt/core/status.hpp"

namespace py = pybind11;

namespace pmlt::binding {

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

// Each source file adds its functions to the module with `const Part part([](py::module_& m)
// {...});`.
struct Part {
  using Define = void (*)(py::module_&);

  explicit Part(Define define) noexcept { all().push_back(define); }

  static std::vector<Define>& all() {
    static std::vector<Define> parts;
    return parts;
  }
};

// Becomes the matching pmlt.Error. It can be thrown without the GIL.
struct Failure {
  Status status;
};

inline py::object to_error(Status status) {
  return py::module_::import("pmlt.errors")
      .attr("from_status")(static_cast<int>(status), reason(status), message(status));
}

inline void check(Status status) {
  if (status != Status::Ok) throw Failure{status};
}

inline void require(bool condition) { check(condition ? Status::Ok : Status::BadArgument); }

// Valid while the bytes object lives. Its data is aligned to at least 4.
inline Bytes view(const py::bytes& bytes) {
  const auto text = static_cast<std::string_view>(bytes);
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

inline py::bytes to_python(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data), bytes.size};
}

// This thread's scratch memory, so that calls from several threads run side by side.
inline MutableBytes workspace(size_t size) {
  thread_local std::vector<uint8_t> memory;
  if (memory.size() < size) memory.resize(size);
  return {memory.data(), memory.size()};
}

}  // namespace pmlt::binding
