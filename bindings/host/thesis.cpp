// Float scores and EM statistics of the thesis's face model.
#include "host/zeros.hpp"
#include "pmlt/host/statistics.hpp"

namespace pmlt::binding {
namespace {

// A view of pmlt.thesis.mapping.Mapping.tables().
class Tables {
 public:
  explicit Tables(const py::dict& tables) {
    const auto number = [&](const char* name, int lowest, int highest) {
      const int value = tables[name].cast<int>();
      require(value >= lowest && value <= highest);
      return value;
    };
    layout = {number("across", 1, 32),
              number("spacing", 1, 32),
              {number("radius", 0, 4), number("reach", 0, 8)},
              number("channels", 1, 256)};
    mapping.passes = number("passes", 1, 1000);
    mapping.light_rounds = number("light_rounds", 0, 1000);
    mapping.light_passes = number("light_passes", 2, 1000);
    host::Mixtures& mixtures = mapping.mixtures;
    mixtures.gaussians = number("gaussians", thesis::kBlock, 256);
    require(mixtures.gaussians % thesis::kBlock == 0);
    const int count = layout.positions() * mixtures.gaussians, edges = layout.grid().edges();
    mixtures.scales = array<float>(tables["scales"], count * layout.channels);
    mixtures.slopes = array<float>(tables["slopes"], count * layout.channels);
    mixtures.offsets = array<float>(tables["offsets"], count * layout.channels);
    mixtures.peaks = array<float>(tables["peaks"], count);
    mixtures.kept = array<bool>(tables["kept"], layout.positions() * layout.shifts.states());
    mixtures.constant = tables["constant"].cast<double>();
    mixtures.light = {array<double>(tables["light"], edges * layout.channels),
                      array<double>(tables["light_gains"], edges * layout.channels)};
    mapping.steps = {array<double>(tables["steps"], edges * layout.shifts.steps()), false};
  }

  thesis::Layout layout;
  host::Mapping mapping;

 private:
  template <class T>
  const T* array(const py::object& value, int size) {
    const auto converted = value.cast<Array<T>>();
    require(converted.size() == size);
    held_.append(converted);
    return converted.data();
  }

  py::list held_;
};

// Maps in uint8 or float32, read as floats one at a time.
class Maps {
 public:
  Maps(const py::array& maps, size_t size) : size_(size), buffer_(size) {
    bytes_ = maps.dtype().is(py::dtype::of<uint8_t>());
    maps_ = bytes_ ? py::array(Array<uint8_t>(maps)) : py::array(Array<float>(maps));
    require(maps_.ndim() == 4 && maps_.size() == maps_.shape(0) * static_cast<py::ssize_t>(size));
  }

  py::ssize_t count() const { return maps_.shape(0); }

  const float* operator[](int64_t index) {
    require(index >= 0 && index < count());
    if (!bytes_) return static_cast<const float*>(maps_.data(index));
    if (index != held_)
      std::copy_n(static_cast<const uint8_t*>(maps_.data(index)), size_, buffer_.data());
    held_ = index;
    return buffer_.data();
  }

 private:
  py::array maps_;
  bool bytes_;
  size_t size_;
  std::vector<float> buffer_;
  int64_t held_ = -1;
};

// The log-likelihood that work(expectation, probe, reference, n) gives for each pair.
template <class Work>
Array<double> for_each_pair(const Tables& tables, const py::array& probe_maps,
                            const py::array& reference_maps, const Array<int64_t>& pairs,
                            Work work) {
  require(pairs.ndim() == 2 && pairs.shape(1) == 2);
  Maps probes(probe_maps, tables.layout.map_size());
  Maps references(reference_maps, tables.layout.map_size());
  Array<double> likelihoods(pairs.shape(0));
  {
    const py::gil_scoped_release unlocked;
    host::Expectation expectation(tables.layout, tables.mapping);
    for (py::ssize_t n = 0; n < pairs.shape(0); ++n) {
      const float *probe = probes[pairs.at(n, 0)], *reference = references[pairs.at(n, 1)];
      likelihoods.mutable_at(n) = work(expectation, probe, reference, n);
    }
  }
  return likelihoods;
}

Array<double> log_likelihoods(const py::dict& tables, const py::array& probes,
                              const py::array& references, const Array<int64_t>& pairs) {
  return for_each_pair(
      Tables(tables), probes, references, pairs,
      [](host::Expectation& expectation, const float* probe, const float* reference, py::ssize_t) {
        return expectation.log_likelihood(probe, reference);
      });
}

py::dict mapping_sums(const py::dict& given, const py::array& probes, const py::array& references,
                      const Array<int64_t>& pairs) {
  const Tables tables(given);
  const thesis::Layout& layout = tables.layout;
  const int positions = layout.positions(), gaussians = tables.mapping.mixtures.gaussians;
  py::dict out;
  const auto add = [&](const char* name, const std::vector<py::ssize_t>& shape) {
    Array<double> sum = zeros(shape);
    out[name] = sum;
    return sum.mutable_data();
  };
  const host::MappingSums sums{add("shifts", {positions, layout.shifts.states()}),
                               add("steps", {layout.grid().edges(), layout.shifts.steps()}),
                               add("light", {layout.grid().edges(), layout.channels}),
                               add("counts", {positions, gaussians}),
                               add("moments", {positions, gaussians, 5, layout.channels})};
  out["log_likelihood"] =
      for_each_pair(tables, probes, references, pairs,
                    [&](host::Expectation& expectation, const float* probe, const float* reference,
                        py::ssize_t) { return expectation.add(probe, reference, sums); })
          .attr("sum")();
  return out;
}

py::tuple centroid_sums(const py::dict& given, const py::array& probes, const py::array& centroids,
                        const Array<int64_t>& pairs, const Array<double>& weights) {
  const Tables tables(given);
  require(centroids.ndim() == 4 && 2 * weights.size() == pairs.size());
  const std::vector<py::ssize_t> shape(centroids.shape(), centroids.shape() + 4);
  Array<double> precisions = zeros(shape), informations = zeros(shape);
  for_each_pair(tables, probes, centroids, pairs,
                [&](host::Expectation& expectation, const float* probe, const float* centroid,
                    py::ssize_t n) {
                  const int64_t c = pairs.at(n, 1);
                  return expectation.add(
                      probe, centroid, weights.data()[n],
                      {precisions.mutable_data(c), informations.mutable_data(c)});
                });
  return py::make_tuple(precisions, informations);
}

const Part part([](py::module_& module) {
  module.def("log_likelihoods", &log_likelihoods);
  module.def("mapping_sums", &mapping_sums);
  module.def("centroid_sums", &centroid_sums);
});

}  // namespace
}  // namespace pmlt::binding
