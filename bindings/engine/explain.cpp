// Which parts of two faces were matched, and what each said.
#include "engine/types.hpp"

namespace pmlt::binding {
namespace {

// side x side x (probe x, y, reference x, y in crop pixels, evidence in nats).
Array<double> explain(const OwnedModel& owner, const OwnedFace& probe, const OwnedFace& reference) {
  Engine engine = owner.engine();
  check(engine.check(probe.face));
  check(engine.check(reference.face));
  Correspondence parts[kMostCorrespondences];
  const int side = engine.explain(probe.face.features(), reference.face.features(), parts);
  Array<double> table({side, side, 5});
  double* out = table.mutable_data();
  for (const Correspondence& part :
       Span<Correspondence>(parts, static_cast<size_t>(side) * static_cast<size_t>(side))) {
    for (const Point point : {part.probe, part.reference}) {
      *out++ = point.x / 256.0;
      *out++ = point.y / 256.0;
    }
    *out++ = part.evidence / 128.0;
  }
  return table;
}

const Part part([](py::module_& module) { module.def("explain", &explain); });

}  // namespace
}  // namespace pmlt::binding
