// A gallery together with everything that it points into.
#pragma once

#include <pybind11/stl.h>

#include <cstring>
#include <functional>
#include <memory>
#include <string>

#include "engine/cipher.hpp"
#include "engine/types.hpp"
#include "pmlt/posix/shared_gallery.hpp"

namespace pmlt::binding {

// Names the operating system's cause, if there is one.
inline void check(Status status, const posix::Backing& backing) {
  const bool from_system = status == Status::StorageFailed || status == Status::StoreFull;
  if (!from_system || backing.error() == 0) return check(status);
  const py::object error = to_error(status);
  error.attr("args") =
      py::make_tuple(std::string(message(status)) + " (" + std::strerror(backing.error()) + ")");
  py::set_error(py::type::handle_of(error), error);
  throw py::error_already_set();
}

struct OwnedGallery {
  py::object kept;  // the backing, the model and the cipher
  posix::Backing& backing;
  posix::SharedGallery shared;

  OwnedGallery(const py::object& where, const py::object& model, const py::object& cipher,
               bool codes_only, bool keep_crops)
      : kept(py::make_tuple(where, model, cipher)),
        backing(where.cast<posix::Backing&>()),
        shared(backing, model.cast<const OwnedModel&>().model,
               {{}, Cipher::sealer(cipher.cast<Cipher*>()), false, codes_only, keep_crops}) {}

  // The GIL is given up before the gallery's lock is taken, because an export's sink takes it under
  // that.
  template <class Work>
  void run(Work work) {
    Status status = Status::Ok;
    {
      const py::gil_scoped_release unlocked;
      status = work();
    }
    check(status, backing);
  }

  // One type for every visitor keeps the build short.
  using Visit = std::function<Status(Gallery&)>;
  void hold(const Visit& visit) {
    run([&] { return shared.hold(std::cref(visit)); });
  }
  void change(const Visit& visit, size_t pictures = 1) {
    run([&] { return shared.change(std::cref(visit), pictures); });
  }
  void read(const std::function<Status(const Gallery&)>& visit) {
    run([&] { return shared.read(std::cref(visit)); });
  }
};

}  // namespace pmlt::binding
