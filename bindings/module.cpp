// The entry point of each compiled module.
#include "binding.hpp"

using pmlt::binding::Failure;

PYBIND11_MODULE(PMLT_MODULE, module) {
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const Failure& failure) {
      const py::object error = pmlt::binding::to_error(failure.status);
      py::set_error(py::type::handle_of(error), error);
    }
  });
  for (const auto define : pmlt::binding::Part::all()) define(module);
}
