// A door on Linux. It reads raw frames, gives each visit one attempt, and prints a line of JSON for
// each event. It cannot tell a face from a photograph: see the threats in docs/integration.md.
//
//   ffmpeg -i /dev/video0 -vf scale=-2:480,crop=640:480 -pix_fmt gray -f rawvideo - |
//     terminal staff.gallery --size 640x480 --one-in 10000
#include <iostream>
#include <optional>
#include <utility>

#include "pmlt/posix/shared_gallery.hpp"
#include "settings.hpp"

namespace {

using pmlt::Status;

std::string json_text(std::string_view text) {
  std::string out = "\"";
  for (const char letter : text) {
    const auto byte = static_cast<uint8_t>(letter);
    char escaped[7];
    std::snprintf(escaped, sizeof escaped, "\\u%04x", byte);
    const bool plain = byte >= ' ' && byte != '"' && byte != '\\' && byte != 127;
    out += plain ? std::string(1, letter) : escaped;
  }
  return out + '"';
}

// From the first frame with a face until the face has been gone for a while.
class Visits {
 public:
  Visits(const Settings& settings, pmlt::posix::SharedGallery& gallery)
      : settings_(settings), gallery_(gallery) {}

  void see(Status status, const pmlt::Face& face) {
    ++frame_;
    if (status == Status::NoFace || status == Status::NotAFace) {
      if (attempt_ && ++absent_ >= settings_.gap) end();
      return;
    }
    absent_ = 0;
    if (!attempt_) {
      attempt_.emplace(pmlt::Rate::one_in(settings_.one_in), settings_.attempt);
      hint_ = Status::Ok;
      event("arrived");
    }
    if (attempt_->done()) return;  // Staying put earns no second attempt.
    if (status == Status::Ok) {
      static_cast<void>(gallery_.add(*attempt_, face));
      if (attempt_->done()) announce(attempt_->decision());
    } else if (std::exchange(hint_, status) != status) {
      event("hint", ",\"reason\":" + json_text(reason(status)));
    }
  }

  void end() {
    if (!attempt_) return;
    if (!attempt_->done() && attempt_->frames_used() != 0) announce(attempt_->decision());
    event("left");
    attempt_.reset();
  }

  void event(const char* name, const std::string& fields = {}) const {
    std::cout << "{\"event\":\"" << name << "\",\"frame\":" << frame_ << fields << "}\n"
              << std::flush;
  }

 private:
  void announce(const pmlt::Decision& decision) const {
    const auto decades = [](pmlt::Score score) {
      return std::to_string(score / double{pmlt::kScoreOne});
    };
    const std::string outcome = decision ? ",\"person\":" + json_text(decision.person.view())
                                         : ",\"reason\":" + json_text(reason(decision.reason));
    event(decision ? "accepted" : "rejected",
          outcome + ",\"score\":" + decades(decision.score) +
              ",\"threshold\":" + decades(decision.threshold.score));
  }

  const Settings& settings_;
  pmlt::posix::SharedGallery& gallery_;
  std::optional<pmlt::Attempt> attempt_;
  Status hint_ = Status::Ok;
  uint64_t frame_ = 0;  // The first is 1.
  uint32_t absent_ = 0;
};

Status serve(Settings& settings) {
  pmlt::posix::File file;
  if (const Status status = file.open(settings.gallery); status != Status::Ok) {
    if (file.error() == 0) return status;
    throw std::invalid_argument(settings.gallery + ": " + std::strerror(file.error()));
  }
  const pmlt::Verifier verifier{
      verify_ed25519, {settings.trusted.data(), settings.trusted.size()}, settings.oldest_revision};
  pmlt::Model model;
  const pmlt::Bytes given{settings.model.data(), settings.model.size()};
  PMLT_TRY(model.open(given.empty() ? file.model() : given,
                      settings.trusted.empty() ? nullptr : &verifier));
  std::vector<uint8_t> workspace(model.workspace_bytes());
  pmlt::Engine engine;
  PMLT_TRY(engine.open(model, {workspace.data(), workspace.size()}));
  std::vector<uint8_t> scratch(pmlt::self_test_bytes(model.template_bytes()));
  PMLT_TRY(pmlt::self_test(engine, {scratch.data(), scratch.size()}));
  pmlt::GalleryOptions options;
  if (settings.sealed) options.sealer = xchacha20_poly1305(settings.secret);
  pmlt::posix::SharedGallery gallery(file, model, options);
  PMLT_TRY(gallery.open());

  std::vector<uint8_t> pixels(settings.frame_bytes());
  pmlt::Frame frame = settings.frame;
  frame.pixels = {pixels.data(), pixels.size()};
  pmlt::Face face({scratch.data(), model.template_bytes()});
  Visits visits(settings, gallery);
  visits.event("ready");
  size_t got = 0;
  while ((got = std::fread(pixels.data(), 1, pixels.size(), stdin)) == pixels.size()) {
    const Status status = engine.extract(frame, face);
    if (status == Status::BadFrame || status == Status::NoLocator) return status;
    visits.see(status, face);
  }
  visits.end();
  if (got != 0)
    throw std::invalid_argument("the last frame is cut short: check --size and --format");
  return Status::Ok;
}

}  // namespace

int main(int count, char** words) try {
  if (sodium_init() < 0) return 4;
  Settings settings({words + 1, words + count});
  const Status status = serve(settings);
  if (status == Status::Ok) return 0;
  std::cerr << "terminal: " << message(status) << '\n';
  return static_cast<int>(status) / 100 == 4 ? 4 : 2;
} catch (const std::invalid_argument& error) {
  std::cerr << "terminal: " << error.what() << '\n' << kUsage;
  return 2;
}
