// The device's side of `pmlt check --device`. pmlt/device/check.py writes the files that it reads,
// and holds each line that it prints against the PC's.
#include "emulator.hpp"
#include "pmlt/self_test.hpp"

namespace {

using emulator::File;
using emulator::print;
using namespace pmlt;

// The start of the file of pictures.
struct Limits {
  uint32_t references, pixels;
};

class Checker {
 public:
  explicit Checker(Limits limits)
      : pixels_(take(limits.pixels)),
        most_(limits.references),
        references_(memory_.take<Template>(most_)),
        codes_(memory_.take<Template>(most_)),
        scores_(memory_.take<Score>(most_)) {}

  Status open(const File& file) {
    uint8_t* bytes = memory_.take(file.size());
    if (!file.read(bytes, file.size())) return Status::ModelTruncated;
    PMLT_TRY(model_.open({bytes, file.size()}));
    PMLT_TRY(engine_.open(model_, take(model_.workspace_bytes())));
    next_ = take(model_.template_bytes());
    return Status::Ok;
  }

  Status test_itself() { return self_test(engine_, pixels_); }

  bool check_picture(const File& file) {
    emulator::Picture picture;
    if (!picture.read(file, pixels_)) return false;
    Face face(next_);
    extract(picture.frame, face, {});
    if (picture.supplied_landmarks() != nullptr) {
      ExtractOptions options;
      options.landmarks = &picture.landmarks;
      options.check_quality = false;
      extract(picture.frame, face, options);
    }
    if (face.model != 0) score(face.features());
    print("\n");
    return true;
  }

 private:
  MutableBytes take(size_t size) { return {memory_.take(size), size}; }

  void extract(const Frame& frame, Face& face, const ExtractOptions& options) {
    const Status status = engine_.extract(frame, face, options);
    print(" "), print(reason(status));
    if (status != Status::Ok) return;
    print(" "), print(face.quality.overall), print(" "), print(crc32(face.storage));
  }

  // The first faces are the references, and make up the site.
  void score(Template probe) {
    if (count_ < most_) {
      site_.add(probe.code);
      codes_[count_] = {probe.code, nullptr};
      references_[count_++] = probe;
      next_ = take(next_.size);
    }
    for (const Template* references : {references_, codes_}) {
      engine_.scores(probe, {references, count_}, site_, scores_);
      for (size_t i = 0; i < count_; ++i) print(" "), print(scores_[i]);
    }
  }

  Arena memory_{emulator::external_memory().data};
  Model model_;
  Engine engine_;
  MutableBytes pixels_, next_;
  Site site_;
  size_t most_, count_ = 0;
  Template *references_, *codes_;
  Score* scores_;
};

}  // namespace

int run() {
  const File pictures("pictures", File::Read);
  Limits limits{};
  if (!pictures.read(&limits, sizeof limits)) return 1;
  Checker checker(limits);
  const Status status = checker.open(File("model", File::Read));
  if (status != Status::Ok) return print(message(status)), 1;
  print(simd::best::kName), print("\n");
  print(reason(checker.test_itself())), print("\n");
  while (checker.check_picture(pictures)) {
  }
  return 0;
}
