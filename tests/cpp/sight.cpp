// Serves tests/locate: frames, resampling, alignment, the locator and the quality check. Every
// buffer has exactly its stated size, so that the sanitizers see the first byte of an overrun.
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

#include "pmlt/quality/quality.hpp"

namespace {

using pmlt::Arena;
using pmlt::Status;

enum Operation : uint8_t { kOpen, kRead, kResample, kFit, kLocate, kAssess, kLikelihood };

struct Request {
  int64_t operation, size;
  int64_t width, height, format, stride, bits, turns, mirrored;
  int64_t values[11];
};

class Scratch {
 public:
  explicit Scratch(size_t size)
      : memory_(static_cast<uint8_t*>(std::aligned_alloc(Arena::kAlignment, size)), std::free) {}
  Arena arena() const { return Arena(memory_.get()); }

 private:
  std::unique_ptr<uint8_t, void (*)(void*)> memory_;
};

class Server {
 public:
  std::vector<int32_t> reply;

  Status serve(const Request& request, const std::vector<uint8_t>& data) {
    const int64_t* values = request.values;
    if (request.operation == kOpen) return open(data);
    if (request.operation == kLikelihood) return likelihood(data, static_cast<size_t>(values[0]));
    const pmlt::Frame frame{
        {data.data(), data.size()},          static_cast<int>(request.width),
        static_cast<int>(request.height),    static_cast<pmlt::PixelFormat>(request.format),
        static_cast<size_t>(request.stride), static_cast<int>(request.bits),
        static_cast<int>(request.turns),     request.mirrored != 0};
    PMLT_TRY(frame.check());
    if (request.operation == kRead) {
      std::vector<uint8_t> row(static_cast<size_t>(frame.upright_width()));
      for (int y = 0; y < frame.upright_height(); ++y) {
        pmlt::read_row(frame, 0, y, frame.upright_width(), row.data());
        reply.insert(reply.end(), row.begin(), row.end());
      }
    } else if (request.operation == kResample) {
      const auto pixels = cut(frame, {values[0], values[1], values[2], values[3]},
                              static_cast<int>(values[4]), static_cast<int>(values[5]));
      reply.assign(pixels.begin(), pixels.end());
    } else if (request.operation == kLocate) {
      locate(frame, static_cast<int>(values[0]), static_cast<size_t>(values[1]));
    } else {
      return align(frame, values, request.operation == kAssess);
    }
    return Status::Ok;
  }

 private:
  Status open(const std::vector<uint8_t>& data) {
    file_ = data;
    pmlt::Container container;
    PMLT_TRY(container.open({file_.data(), file_.size()}));
    PMLT_TRY(aligner_.open(container.section("CROP")));
    PMLT_TRY(locator_.open(container));
    return quality_.open(container);
  }

  // The mixture takes the first `size` bytes, and the features the rest.
  Status likelihood(const std::vector<uint8_t>& data, size_t size) {
    pmlt::Reader reader({data.data(), size});
    pmlt::quality::Background background;
    background.open(reader);
    PMLT_TRY(reader.finish());
    reply = {background.log_likelihood(data.data() + size)};
    return Status::Ok;
  }

  static std::vector<uint8_t> cut(const pmlt::Frame& frame, const pmlt::Similarity& map, int width,
                                  int height) {
    std::vector<uint8_t> pixels(static_cast<size_t>(width) * static_cast<size_t>(height));
    const Scratch scratch(map.b == 0 ? pmlt::upright_resample_scratch_bytes(width, height)
                                     : pmlt::resample_scratch_bytes(width, height));
    pmlt::resample(frame, map, width, height, pixels.data(), scratch.arena());
    return pixels;
  }

  void locate(const pmlt::Frame& frame, int smallest_face, size_t room) {
    std::vector<pmlt::Detection> faces(room);
    const Scratch scratch(locator_.scratch_bytes());
    faces.resize(locator_.locate(frame, {smallest_face}, {faces.data(), room}, scratch.arena()));
    for (const pmlt::Detection& face : faces) {
      for (const pmlt::Point point : face.landmarks.points) {
        reply.insert(reply.end(), {point.x, point.y});
      }
      reply.insert(reply.end(), {face.size, face.confidence});
    }
  }

  Status align(const pmlt::Frame& frame, const int64_t* values, bool assess) {
    pmlt::Landmarks landmarks;
    landmarks.count = static_cast<int>(*values++);
    for (pmlt::Point& point : landmarks.points) {
      point.x = static_cast<int32_t>(*values++);
      point.y = static_cast<int32_t>(*values++);
    }
    pmlt::Similarity map;
    PMLT_TRY(aligner_.fit(frame, landmarks, map));
    if (!assess) {
      for (const pmlt::Point corner : {pmlt::Point{0, 0}, pmlt::Point{127 << 8, 127 << 8}}) {
        const pmlt::Point there = map(corner), back = map.source_of(there);
        reply.insert(reply.end(), {there.x, there.y, back.x, back.y});
      }
      return Status::Ok;
    }
    const auto crop = cut(frame, map, pmlt::kCropSide, pmlt::kCropSide);
    const Scratch scratch(quality_.scratch_bytes(locator_));
    return quality_.assess({frame, landmarks, map, crop.data()}, locator_, scratch.arena())
        .recognition;
  }

  std::vector<uint8_t> file_;
  pmlt::Aligner aligner_;
  pmlt::Locator locator_;
  pmlt::QualityCheck quality_;
};

}  // namespace

// Each request and its bytes get the status, a count, and that many numbers.
int main() {
  Server server;
  for (Request request{}; std::fread(&request, sizeof request, 1, stdin) == 1;) {
    std::vector<uint8_t> data(static_cast<size_t>(request.size));
    if (!data.empty() && std::fread(data.data(), data.size(), 1, stdin) != 1) return 1;
    server.reply.clear();
    const auto status = static_cast<int32_t>(server.serve(request, data));
    server.reply.insert(server.reply.begin(), {status, static_cast<int32_t>(server.reply.size())});
    std::fwrite(server.reply.data(), sizeof status, server.reply.size(), stdout);
    std::fflush(stdout);
  }
}
