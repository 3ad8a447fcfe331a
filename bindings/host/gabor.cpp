// The float Gabor bank.
#include "pmlt/host/gabor.hpp"

#include "binding.hpp"

namespace pmlt::binding {
namespace {

Array<float> magnitudes(const Array<uint8_t>& crops, const Array<double>& levels,
                        const Array<double>& fade, const Array<int64_t>& corners,
                        const Array<double>& responses) {
  const py::ssize_t filters = corners.size() / 2;
  require(crops.ndim() == 3 && crops.shape(1) == kCropSide && crops.shape(2) == kCropSide &&
          levels.size() == 256 && fade.size() == kCropSide && filters > 0 &&
          responses.size() == filters * gabor::kCells);
  Array<float> out(std::vector<py::ssize_t>{crops.shape(0), filters, gabor::kGrid, gabor::kGrid});
  {
    const py::gil_scoped_release unlocked;
    host::Bank bank(
        {static_cast<int>(filters), levels.data(), fade.data(), corners.data(), responses.data()});
    for (py::ssize_t n = 0; n < crops.shape(0); ++n) bank.apply(crops.data(n), out.mutable_data(n));
  }
  return out;
}

const Part part([](py::module_& module) {
#ifdef PMLT_FFTW
  module.attr("FFT") = "fftw";
#else
  module.attr("FFT") = "eigen";
#endif
  module.def("gabor_magnitudes", &magnitudes);
});

}  // namespace
}  // namespace pmlt::binding
