// Single passes of the two turbo models, for pmlt.turbo. The caller owns the prior.
#include "host/zeros.hpp"
#include "pmlt/host/expectations.hpp"

namespace pmlt::binding {
namespace {

using turbo::Axis;

// Of a [row][column][state or channel] array.
turbo::Grid grid_of(const Array<double>& array) {
  require(array.ndim() == 3 && array.size() > 0);
  const py::ssize_t side = std::max(array.shape(0), array.shape(1)) + 8;
  require(side * side * array.shape(2) < 1 << 28);  // The recursions index with an int.
  return {static_cast<int>(array.shape(0)), static_cast<int>(array.shape(1))};
}

// Keeps its tables between passes.
class Hmm {
 public:
  // `steps` is [axis or edge][from][to].
  Hmm(const Array<double>& emissions, const Array<double>& steps, bool tied)
      : grid_(grid_of(emissions)),
        states_{static_cast<int>(emissions.shape(2))},
        scratch_(checked_bytes(steps, tied)),
        arena_(scratch_.arena()),
        hmm_(grid_, states_, {steps.data(), tied}, arena_) {
    hmm_.begin(emissions.data());
  }

  // The log-likelihood and the posteriors.
  py::tuple pass(bool vertical, const Array<double>& prior) {
    const int states = states_.count, size = grid_.positions() * states;
    require(prior.size() == size);
    Array<double> posteriors({grid_.rows, grid_.columns, states});
    const double* in = prior.data();
    double* out = posteriors.mutable_data();
    double likelihood = 0;
    {
      const py::gil_scoped_release unlocked;
      for (int i = 0; i < size; ++i) {
        hmm_.posterior(i / states, i % states) = std::max(in[i], host::Real::kLeast);
      }
      axis_ = static_cast<Axis>(vertical);
      likelihood = hmm_.pass(axis_);
      for (int i = 0; i < size; ++i) out[i] = hmm_.posterior(i / states, i % states);
    }
    return py::make_tuple(likelihood, posteriors);
  }

  // [edge][from][to], of the last pass. The other axis's edges get zeros.
  Array<double> steps() const {
    Array<double> counts = zeros({grid_.edges(), states_.count, states_.count});
    host::count_steps(hmm_, grid_, axis_, states_.steps(), counts.mutable_data());
    return counts;
  }

 private:
  size_t checked_bytes(const Array<double>& steps, bool tied) const {
    const int64_t side = std::max(grid_.rows, grid_.columns) + 8;
    require(states_.count <= 1024 && side * (tied ? 1 : side) * states_.steps() < 1 << 28 &&
            steps.size() == py::ssize_t{tied ? 2 : grid_.edges()} * states_.steps());
    return turbo::Hmm<host::Real>::scratch_bytes(grid_, states_, tied);
  }

  turbo::Grid grid_;
  turbo::Complete states_;
  host::Scratch scratch_;
  Arena arena_;
  turbo::Hmm<host::Real> hmm_;
  Axis axis_ = turbo::kHorizontal;
};

// `precisions` and `informations` are of the evidence times the prior. Gives the posteriors and the
// forward messages, each as precisions and informations, and [edge][channel] squared steps.
py::tuple smooth(bool vertical, const Array<double>& precisions, const Array<double>& informations,
                 const Array<double>& variances, const Array<double>& gains) {
  using Ssm = turbo::Ssm<host::RealWalk>;
  const turbo::Grid grid = grid_of(precisions);
  const auto channels = static_cast<int>(precisions.shape(2));
  const py::ssize_t size = precisions.size();
  require(informations.size() == size && variances.size() == grid.edges() * channels &&
          gains.size() == variances.size());
  Array<double> beliefs({4, grid.rows, grid.columns, channels});
  Array<double> squares = zeros({grid.edges(), channels});
  {
    const py::gil_scoped_release unlocked;
    host::Scratch scratch(Ssm::scratch_bytes(grid, channels));
    Arena arena = scratch.arena();
    const host::RealWalk walk{variances.data(), gains.data()};
    Ssm ssm(grid, channels, walk, arena);
    std::copy_n(precisions.data(), size, ssm.evidence().precisions);
    std::copy_n(informations.data(), size, ssm.evidence().informations);
    ssm.begin();
    ssm.pass(static_cast<Axis>(vertical));
    host::square_steps(ssm, walk, grid, static_cast<Axis>(vertical), channels,
                       squares.mutable_data());
    double* out = beliefs.mutable_data();
    for (const Ssm::Field& field : {ssm.posteriors(), ssm.messages(false)}) {
      out = std::copy_n(field.informations, size, std::copy_n(field.precisions, size, out));
    }
  }
  return py::make_tuple(beliefs, squares);
}

const Part part([](py::module_& module) {
  py::class_<Hmm>(module, "Hmm", py::module_local())
      .def(py::init<const Array<double>&, const Array<double>&, bool>())
      .def("run_pass", &Hmm::pass)
      .def("steps", &Hmm::steps);
  module.def("smooth", &smooth);
});

}  // namespace
}  // namespace pmlt::binding
