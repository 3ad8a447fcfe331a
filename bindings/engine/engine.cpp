// Models, faces and scores.
#include <pybind11/stl.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <unordered_set>

#include "engine/pictures.hpp"
#include "engine/types.hpp"

namespace pmlt::binding {
namespace {

using Faces = std::vector<const OwnedFace*>;

// Reads a slice, or the RGB view of a BGR array, in place. Any other layout is replaced by a copy.
Frame in_place(py::array_t<uint8_t>& picture) {
  const bool colour = picture.ndim() == 3 && picture.shape(2) == 3;
  const bool reversed = colour && picture.strides(2) == -1;
  const py::ssize_t pixel = colour ? 3 : 1;
  if ((picture.ndim() != 2 && !reversed && !(colour && picture.strides(2) == 1)) ||
      picture.size() == 0 || std::max(picture.shape(0), picture.shape(1)) > Frame::kLongestSide ||
      picture.strides(1) != pixel || picture.strides(0) < pixel * picture.shape(1)) {
    const Array<uint8_t> packed(picture);
    picture = packed;
    return to_frame(packed);
  }
  const py::ssize_t size = (picture.shape(0) - 1) * picture.strides(0) + picture.shape(1) * pixel;
  Frame frame{{picture.data() - (reversed ? 2 : 0), static_cast<size_t>(size)},
              static_cast<int>(picture.shape(1)),
              static_cast<int>(picture.shape(0))};
  if (colour) frame.format = reversed ? PixelFormat::Bgr : PixelFormat::Rgb;
  if (frame.height > 1) frame.stride = static_cast<size_t>(picture.strides(0));
  return frame;
}

// Gives the status beside the face, which still says what was measured after a refusal.
py::tuple extract(const OwnedModel& owner, py::array_t<uint8_t> picture,
                  const std::optional<Array<double>>& points, int smallest_face,
                  bool check_quality) {
  const Frame frame = in_place(picture);
  const Landmarks landmarks = points ? to_landmarks(*points) : Landmarks{};
  ExtractOptions options;
  options.landmarks = points ? &landmarks : nullptr;
  options.locate.smallest_face = smallest_face;
  options.check_quality = check_quality;
  auto out = std::make_unique<OwnedFace>(owner.model.template_bytes());
  Status status = Status::Ok;
  {
    const py::gil_scoped_release unlocked;
    Engine engine = owner.engine();
    status = engine.extract(frame, out->face, options);
    if (status == Status::Ok) out->crop.assign(engine.crop(), engine.crop() + kCropBytes);
  }
  return py::make_tuple(std::move(out),
                        status == Status::Ok ? py::object(py::none()) : to_error(status));
}

py::list locate(const OwnedModel& owner, py::array_t<uint8_t> picture, int smallest_face) {
  constexpr size_t kMostFaces = 256;
  const Frame frame = in_place(picture);
  LocateOptions options;
  options.smallest_face = smallest_face;
  std::vector<Detection> faces(kMostFaces);
  size_t count = 0;
  {
    const py::gil_scoped_release unlocked;
    check(owner.engine().locate(frame, {faces.data(), faces.size()}, count, options));
  }
  py::list list;
  for (const Detection& face : Span<Detection>(faces.data(), count)) {
    list.append(py::make_tuple(to_python(face.landmarks), face.size / 256.0, face.confidence));
  }
  return list;
}

std::vector<Template> templates(const Engine& engine, const Faces& faces, bool code_only) {
  std::vector<Template> out;
  out.reserve(faces.size());
  for (const OwnedFace* owned : faces) {
    require(owned != nullptr);
    check(engine.check(owned->face));
    out.push_back(owned->face.features());
    if (code_only) out.back().map = nullptr;
  }
  return out;
}

Array<int32_t> scores(const OwnedModel& owner, const Faces& probes, const Faces& references,
                      const Faces& people, bool code_only, bool normalised) {
  Engine engine = owner.engine();
  const std::vector<Template> rows = templates(engine, probes, false);
  const std::vector<Template> columns = templates(engine, references, code_only);
  Site site;
  for (const Template& person : templates(engine, people, true)) site.add(person.code);
  const std::unordered_set<const OwnedFace*> members(people.begin(), people.end());
  for (const OwnedFace* reference : references) site.apart |= members.count(reference) == 0;
  Array<int32_t> table({rows.size(), columns.size()});
  if (columns.empty()) return table;
  int32_t* out = table.mutable_data();
  {
    const py::gil_scoped_release unlocked;
    for (const Template& probe : rows) {
      if (normalised) {
        engine.scores(probe, {columns.data(), columns.size()}, site, out);
      } else {
        engine.raw_scores(probe, {columns.data(), columns.size()}, site, out);
      }
      out += columns.size();
    }
  }
  return table;
}

py::tuple threshold(const OwnedModel& owner, uint32_t attempts, uint64_t comparisons) {
  Threshold out;
  check(owner.model.calibration().threshold(Rate::one_in(attempts), comparisons, out));
  return py::make_tuple(out.score, out.extrapolated);
}

template <class T>
py::bytes raw(const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class T>
T from_raw(const py::bytes& bytes) {
  require(view(bytes).size == sizeof(T));
  return load<T>(view(bytes).data);
}

py::bytes copy(const std::vector<uint8_t>& bytes) {
  return to_python({bytes.data(), bytes.size()});
}

// Pickles carry faces between processes of one release. They are no format for storage.
py::tuple pickle(const OwnedFace& owned) {
  return py::make_tuple(copy(owned.storage), copy(owned.crop), owned.face.model,
                        raw(owned.face.quality), raw(owned.face.landmarks));
}

std::unique_ptr<OwnedFace> unpickle(const py::tuple& state) {
  const py::bytes features = state[0], crop = state[1];
  auto owned = std::make_unique<OwnedFace>(view(features).size);
  std::copy(view(features).begin(), view(features).end(), owned->storage.begin());
  owned->crop.assign(view(crop).begin(), view(crop).end());
  owned->face.model = state[2].cast<uint64_t>();
  owned->face.quality = from_raw<Quality>(state[3]);
  owned->face.landmarks = from_raw<Landmarks>(state[4]);
  return owned;
}

// The fields of pmlt.Quality.
py::dict quality(const OwnedFace& owned) {
  const Quality& measured = owned.face.quality;
  py::dict fields;
  fields["recognition"] = reason(measured.recognition);
  fields["enrolment"] = reason(measured.enrolment);
  fields["overall"] = measured.overall;
  fields["eye_distance"] = measured.eye_distance / 256.0;
  fields["highlights"] = measured.highlights;
  fields["shadows"] = measured.shadows;
  fields["blur"] = measured.blur / 256.0;
  fields["turn"] = measured.turn;
  fields["confidence"] = measured.confidence;
  fields["typicality"] = measured.typicality / 256.0;
  return fields;
}

const Part part([](py::module_& module) {
  module.attr("SCORE_ONE") = kScoreOne;
  module.attr("CROP_SIDE") = kCropSide;
  py::class_<OwnedFace>(module, "OwnedFace", py::module_local())
      .def("template", [](const OwnedFace& owned) { return copy(owned.storage); })
      .def("crop", [](const OwnedFace& owned) { return copy(owned.crop); })
      .def("landmarks", [](const OwnedFace& owned) { return to_python(owned.face.landmarks); })
      .def("quality", &quality)
      .def("drop_crop", [](OwnedFace& owned) { owned.crop = std::vector<uint8_t>(); })
      .def(py::pickle(&pickle, &unpickle));
  py::class_<OwnedModel>(module, "OwnedModel", py::module_local())
      .def(py::init<py::bytes>())
      .def("template_hash", [](const OwnedModel& owner) { return owner.model.template_hash(); })
      .def("template_bytes", [](const OwnedModel& owner) { return owner.model.template_bytes(); })
      .def("workspace_bytes", [](const OwnedModel& owner) { return owner.model.workspace_bytes(); })
      .def("extract", &extract)
      .def("locate", &locate)
      .def("scores", &scores)
      .def("threshold", &threshold);
});

}  // namespace
}  // namespace pmlt::binding
