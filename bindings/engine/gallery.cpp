// Galleries: their files, decisions and changes. Keys and data cross as bytes.
#include "engine/gallery.hpp"

#include <optional>

namespace pmlt::binding {
namespace {

using Faces = std::vector<const OwnedFace*>;

const Face& face_of(const OwnedFace* owned) {
  require(owned != nullptr);
  return owned->face;
}

py::bytes to_bytes(const Text& text) { return {text.bytes, text.size}; }

// The fields of pmlt.Decision. A bad call or failed storage raises instead.
py::tuple to_tuple(const Decision& decision, const posix::Backing* backing = nullptr) {
  const int group = static_cast<int>(decision.reason) / 100;
  if (backing != nullptr && group != 3 && group > 1 && decision.reason != Status::RecordDamaged) {
    check(decision.reason, *backing);
  }
  const auto real = [](Score score) {
    if (score <= kLowestScore) return -HUGE_VAL;
    return score == INT32_MAX ? HUGE_VAL : static_cast<double>(score) / kScoreOne;
  };
  return py::make_tuple(reason(decision.reason), message(decision.reason),
                        to_bytes(decision.person), to_bytes(decision.data), real(decision.score),
                        real(decision.threshold.score), decision.threshold.extrapolated,
                        decision.quality.overall, decision.damaged);
}

template <class Decide>
py::tuple decide(OwnedGallery& owner, Decide make) {
  Decision decision;
  owner.run([&] {
    decision = make();
    return Status::Ok;
  });
  return to_tuple(decision, &owner.backing);
}

struct Listed {
  PersonInfo info;
  uint32_t position;
};

// In the order of their keys. Someone whose key cannot be read is only counted as damage.
Status list(const Gallery& gallery, std::vector<Listed>& people) {
  people.clear();
  for (uint32_t position = 0; position < gallery.positions(); ++position) {
    PersonInfo info;
    const Status status = gallery.person(position, info);
    if (status == Status::UnknownPerson || status == Status::RecordDamaged) continue;
    PMLT_TRY(status);
    people.push_back({info, position});
  }
  std::sort(people.begin(), people.end(),
            [](const Listed& a, const Listed& b) { return a.info.key.view() < b.info.key.view(); });
  return Status::Ok;
}

py::tuple to_tuple(const PersonInfo& info) {
  return py::make_tuple(to_bytes(info.key), to_bytes(info.data), info.pictures, info.damaged,
                        info.version);
}

// The revision, and the people unless that is still the `known` one.
py::tuple people(OwnedGallery& owner, uint64_t known) {
  std::vector<Listed> listed;
  uint64_t revision = 0;
  owner.read([&](const Gallery& gallery) {
    revision = owner.shared.revision();
    return revision != known ? list(gallery, listed) : Status::Ok;
  });
  py::list rows;
  for (const Listed& person : listed) rows.append(to_tuple(person.info));
  return py::make_tuple(revision, rows);
}

py::tuple person(OwnedGallery& owner, const std::string& key) {
  PersonInfo info;
  owner.read([&](const Gallery& gallery) { return gallery.person(key, info); });
  return to_tuple(info);
}

bool was_removed(OwnedGallery& owner, const std::string& key) {
  bool removed = false;
  owner.read([&](const Gallery& gallery) {
    removed = gallery.was_removed(key);
    return Status::Ok;
  });
  return removed;
}

py::list pictures(OwnedGallery& owner, const std::string& key, bool with_crops) {
  std::vector<PictureInfo> infos;
  std::vector<uint8_t> crops;
  owner.hold([&](Gallery& gallery) {
    PersonInfo info;
    PMLT_TRY(gallery.person(key, info));
    infos.resize(info.pictures);
    crops.resize(with_crops ? info.pictures * kCropBytes : 0);
    for (uint32_t i = 0; i < info.pictures; ++i) {
      PMLT_TRY(gallery.picture(key, i, infos[i], with_crops ? &crops[i * kCropBytes] : nullptr));
    }
    return Status::Ok;
  });
  py::list rows;
  for (const PictureInfo& info : infos) {
    const bool cropped = with_crops && info.has_crop;
    const Bytes crop = cropped ? Bytes{&crops[rows.size() * kCropBytes], kCropBytes} : Bytes{};
    rows.append(
        py::make_tuple(info.date, info.quality, info.has_crop, info.damaged, to_python(crop)));
  }
  return rows;
}

Array<double> scores(OwnedGallery& owner, const Faces& probes) {
  std::vector<const Face*> faces;
  for (const OwnedFace* probe : probes) faces.push_back(&face_of(probe));
  auto table = std::make_unique<std::vector<double>>();
  std::vector<Listed> listed;
  owner.read([&](const Gallery& gallery) {
    PMLT_TRY(list(gallery, listed));
    std::vector<uint32_t> columns(gallery.positions(), records::kNone);
    for (uint32_t i = 0; i < listed.size(); ++i) columns[listed[i].position] = i;
    table->assign(faces.size() * listed.size(), -HUGE_VAL);
    const auto take = [&](size_t face, uint32_t position, Score score) {
      if (columns[position] == records::kNone) return;
      double& best = (*table)[face * listed.size() + columns[position]];
      best = std::max(best, static_cast<double>(score) / kScoreOne);
    };
    return owner.shared.matcher(gallery).score_all({faces.data(), faces.size()}, take);
  });
  const py::capsule keeper(table.get(),
                           [](void* held) { delete static_cast<std::vector<double>*>(held); });
  return Array<double>({faces.size(), listed.size()}, table.release()->data(), keeper);
}

// A key, faces, their dates, the data, what to replace, and the version.
using Request =
    std::tuple<std::string, Faces, std::vector<int64_t>, std::optional<std::string>, int, uint64_t>;

struct Refusal {
  size_t request;
  size_t picture;  // SIZE_MAX where no one picture is at fault
  Verdict verdict;
};

// Enrols what it can of one request. With `go_on`, that is all but the refused pictures.
Status enroll_one(Gallery& gallery, const Request& request, bool force, bool go_on, size_t number,
                  std::vector<Refusal>& refusals) {
  const auto& [key, faces, dates, data, replace, version] = request;
  std::vector<NewPicture> pictures;
  for (size_t i = 0; i < faces.size(); ++i) {
    const bool cropped = faces[i]->crop.size() == kCropBytes;
    pictures.push_back({&faces[i]->face, dates[i], cropped ? faces[i]->crop.data() : nullptr});
  }
  std::vector<Verdict> verdicts(pictures.size());
  EnrollOptions options;
  options.force = force;
  options.replace = replace;
  options.data = data;
  options.pass_over = go_on;
  options.verdicts = verdicts.data();
  options.version = version;
  const Status status = gallery.enroll(key, {pictures.data(), pictures.size()}, options);
  if (static_cast<int>(status) >= 400) return status;
  bool explained = status == Status::Ok;
  for (size_t i = 0; i < verdicts.size(); ++i) {
    if (verdicts[i].status != Status::Ok) refusals.push_back({number, i, verdicts[i]});
    explained = explained || verdicts[i].status == status;
  }
  if (!explained) refusals.push_back({number, SIZE_MAX, {status, {}}});
  return Status::Ok;
}

// One transaction. Gives the refusals.
py::list enroll(OwnedGallery& owner, const std::vector<Request>& requests, bool force, bool go_on) {
  size_t count = 0;
  for (const Request& request : requests) {
    const Faces& faces = std::get<1>(request);
    require(faces.size() == std::get<2>(request).size() &&
            std::count(faces.begin(), faces.end(), nullptr) == 0);
    count += faces.size();
  }
  std::vector<Refusal> refusals;
  const auto enroll_all = [&](Gallery& gallery) {
    refusals.clear();
    return gallery.atomically([&] {
      for (size_t i = 0; i < requests.size(); ++i) {
        PMLT_TRY(enroll_one(gallery, requests[i], force, go_on, i, refusals));
      }
      return Status::Ok;
    });
  };
  owner.change(enroll_all, count);
  py::list rows;
  for (const Refusal& refusal : refusals) {
    rows.append(py::make_tuple(refusal.request, static_cast<ptrdiff_t>(refusal.picture),
                               to_error(refusal.verdict.status),
                               to_tuple(refusal.verdict.decision)));
  }
  return rows;
}

// The faces of each person, or no one to let the site adapt again.
void freeze(OwnedGallery& owner, const OwnedModel& model, const std::vector<Faces>& people) {
  Site site;
  for (const Faces& faces : people) {
    const uint8_t* share = nullptr;
    for (const OwnedFace* owned : faces) {
      check(model.engine().check(face_of(owned)));
      share = records::share_of(share, owned->face.features().code);
    }
    require(share != nullptr);
    site.add(share);
  }
  owner.change([&](Gallery& gallery) { return gallery.freeze(people.empty() ? nullptr : &site); });
}

void freeze_enrolled(OwnedGallery& owner) {
  owner.change([](Gallery& gallery) { return gallery.freeze(&gallery.adapted_site()); });
}

py::tuple to_tuple(const Transfer& done) {
  return py::make_tuple(done.people, done.removals, done.site, done.current, done.barred,
                        done.damaged, done.conflicts, to_bytes(done.conflict));
}

py::tuple export_records(OwnedGallery& owner, const py::function& write,
                         const std::vector<std::string>& only, bool codes_only, bool crops,
                         bool removals_only, Cipher* cipher) {
  const std::vector<std::string_view> keys(only.begin(), only.end());
  const Sealer sealer = Cipher::sealer(cipher);
  const Sink sink{write.ptr(), [](void* function, const uint8_t* data, size_t size) {
                    const py::gil_scoped_acquire locked;
                    py::handle(static_cast<PyObject*>(function))(to_python({data, size}));
                    return true;
                  }};
  Transfer done;
  owner.hold([&](Gallery& gallery) {
    return gallery.export_records(
        sink, done, {{keys.data(), keys.size()}, codes_only, crops, &sealer, removals_only});
  });
  return to_tuple(done);
}

py::tuple import_records(OwnedGallery& owner, const py::buffer& records, Cipher* cipher,
                         size_t pictures) {
  const py::buffer_info memory = records.request();
  const Sealer sealer = Cipher::sealer(cipher);
  Transfer done;
  const auto apply = [&](Gallery& gallery) {
    Bytes rest{static_cast<const uint8_t*>(memory.ptr), static_cast<size_t>(memory.size)};
    return gallery.atomically([&] {
      PMLT_TRY(gallery.import_records(source_of(rest), done, &sealer));
      // What follows may be a second export, whose removals must not be passed over in silence.
      return rest.empty() ? Status::Ok : Status::ExportDamaged;
    });
  };
  owner.change(apply, pictures);
  return to_tuple(done);
}

// The fields of pmlt.gallery.Summary.
py::tuple summary(OwnedGallery& owner) {
  std::tuple<uint32_t, uint32_t, uint32_t, uint64_t, bool, bool, bool, bool, int32_t, uint32_t,
             uint32_t, uint32_t>
      fields;
  owner.read([&](const Gallery& gallery) {
    const Damage damage = gallery.damage();
    fields = {gallery.people(),      gallery.pictures(),    gallery.removed(), gallery.digest(),
              gallery.codes_only(),  gallery.keeps_crops(), gallery.sealed(),  gallery.frozen(),
              gallery.site().people, damage.unreadable,     damage.records,    gallery.room()};
    return Status::Ok;
  });
  return py::cast(fields);
}

Status inspect(Gallery& gallery) {
  for (uint32_t position = 0; position < gallery.positions(); ++position) {
    PMLT_TRY(gallery.inspect(position));
  }
  return Status::Ok;
}

void define_backings(py::module_& module) {
  using posix::Backing, posix::File, posix::Memory;
  const py::class_<Backing> base(module, "Backing", py::module_local());
  py::class_<Memory, Backing>(module, "Memory", py::module_local())
      .def(py::init<>())
      .def(py::init<size_t, uint32_t, uint32_t>())
      .def("bytes", [](const Memory& memory) { return to_python(memory.bytes()); });
  py::class_<File, Backing>(module, "File", py::module_local())
      .def(py::init<>())
      .def("open", [](File& file, const std::string& path) { check(file.open(path), file); })
      .def("create", [](File& file, const std::string& path,
                        const py::bytes& model) { check(file.create(path, view(model)), file); })
      .def("publish", [](File& file) { check(file.publish(), file); })
      .def("restore_length", [](File& file) { check(file.restore_length(), file); })
      .def("discard", &File::discard)
      .def("model", [](const File& file) { return to_python(file.model()); });
}

const Part part([](py::module_& module) {
  using Key = const std::string&;
  define_backings(module);
  module.attr("KEY_BYTES") = kKeyBytes;
  module.attr("DATA_BYTES") = kDataBytes;
  module.attr("MOST_PICTURES") = kMostPictures;
  module.attr("REPLACE_NOTHING") = EnrollOptions::kNothing;
  module.attr("REPLACE_ALL") = EnrollOptions::kAll;

  py::class_<Cipher>(module, "Cipher", py::module_local())
      .def(py::init<const py::bytes&, uintptr_t, uintptr_t, uintptr_t>());

  py::class_<Attempt>(module, "Attempt", py::module_local())
      .def(py::init([](const std::optional<std::string>& key, uint32_t one_in, uint32_t frames,
                       bool needs_liveness) {
        return key ? Attempt(*key, Rate::one_in(one_in), {frames, needs_liveness})
                   : Attempt(Rate::one_in(one_in), {frames, needs_liveness});
      }))
      .def("liveness", &Attempt::liveness)
      .def("done", &Attempt::done)
      .def("decision", [](const Attempt& attempt) { return to_tuple(attempt.decision()); });

  py::class_<OwnedGallery>(module, "OwnedGallery", py::module_local())
      .def(py::init<py::object, py::object, py::object, bool, bool>())
      .def("create", [](OwnedGallery& owner) { owner.run([&] { return owner.shared.create(); }); })
      .def("open", [](OwnedGallery& owner) { owner.run([&] { return owner.shared.open(); }); })
      .def("verify",
           [](OwnedGallery& owner, Key key, const OwnedFace& probe, uint32_t one_in) {
             return decide(
                 owner, [&] { return owner.shared.verify(key, probe.face, Rate::one_in(one_in)); });
           })
      .def("identify",
           [](OwnedGallery& owner, const OwnedFace& probe, uint32_t one_in) {
             return decide(owner,
                           [&] { return owner.shared.identify(probe.face, Rate::one_in(one_in)); });
           })
      .def("add_frame",
           [](OwnedGallery& owner, Attempt& attempt, const OwnedFace* probe) {
             return decide(owner, [&] {
               return owner.shared.add(attempt, probe != nullptr ? probe->face : Face({}));
             });
           })
      .def("remove",
           [](OwnedGallery& owner, Key key, int64_t date) {
             owner.change([&](Gallery& gallery) { return gallery.remove(key, date); });
           })
      .def("inspect", [](OwnedGallery& owner) { owner.hold(inspect); })
      .def("repair",
           [](OwnedGallery& owner) {
             owner.change([](Gallery& gallery) { return gallery.repair(); });
           })
      .def("people", &people)
      .def("person", &person)
      .def("was_removed", &was_removed)
      .def("pictures", &pictures)
      .def("scores", &scores)
      .def("enroll", &enroll)
      .def("freeze", &freeze)
      .def("freeze_enrolled", &freeze_enrolled)
      .def("export_records", &export_records)
      .def("import_records", &import_records)
      .def("summary", &summary);
});

}  // namespace
}  // namespace pmlt::binding
