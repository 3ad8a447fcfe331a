// The locator's own input, for training, and its work, for benchmarks.
#include "engine/pictures.hpp"
#include "engine/types.hpp"

namespace pmlt::binding {
namespace {

Array<uint8_t> even_light(const Array<uint8_t>& pictures) {
  require(pictures.ndim() == 3);
  for (const py::ssize_t side : {pictures.shape(1), pictures.shape(2)}) {
    require(side > 0 && side <= 4096 && side % locate::kCell == 0);
  }
  const auto height = static_cast<int>(pictures.shape(1));
  const auto width = static_cast<int>(pictures.shape(2));
  Array<uint8_t> out({pictures.shape(0), pictures.shape(1), pictures.shape(2)}, pictures.data());
  const size_t scratch = locate::even_light_scratch_bytes(width, height) + Arena::kAlignment;
  for (py::ssize_t n = 0; n < out.shape(0); ++n) {
    locate::even_light(out.mutable_data(n), width, height, Arena(workspace(scratch).data));
  }
  return out;
}

// Of the search that extract() makes.
int64_t multiply_adds(const OwnedModel& owner, const Array<uint8_t>& picture) {
  const Locator& locator = owner.model.locator();
  check(locator.present() ? Status::Ok : Status::NoLocator);
  int64_t count = 0;
  locator.locate(to_frame(picture), {0, true}, {},
                 Arena(workspace(owner.model.workspace_bytes()).data), &count);
  return count;
}

const Part part([](py::module_& module) {
  module.def("even_light", &even_light);
  module.def("locator_multiply_adds", &multiply_adds);
});

}  // namespace
}  // namespace pmlt::binding
