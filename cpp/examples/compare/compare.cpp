// compare MODEL A.pgm B.pgm: decides whether two pictures show one person, as `pmlt compare` does.
#include <cstdio>
#include <fstream>
#include <iterator>
#include <limits>
#include <string>
#include <vector>

#include "pmlt/pmlt.hpp"

namespace {

using Buffer = std::vector<uint8_t>;
constexpr auto kRate = pmlt::Rate::one_in(10'000);

Buffer rest_of(std::istream& file) { return {std::istreambuf_iterator<char>(file), {}}; }

// Only 8-bit binary PGM. Any other file gives a frame that the engine refuses.
pmlt::Frame read_pgm(const char* path, Buffer& pixels) {
  std::ifstream file(path, std::ios::binary);
  std::string magic;
  int width = 0, height = 0, white = 0;
  file >> magic;
  for (int* field : {&width, &height, &white}) {
    while ((file >> std::ws).peek() == '#') {
      file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    }
    file >> *field;
  }
  if (!file.ignore() || magic != "P5" || white != 255) {
    std::fprintf(stderr, "%s is not a readable 8-bit binary PGM\n", path);
    return {};
  }
  pixels = rest_of(file);
  return {{pixels.data(), pixels.size()}, width, height};
}

pmlt::Status compare(const char* model_path, const char* first, const char* second) {
  std::ifstream model_file(model_path, std::ios::binary);
  const Buffer file = model_file.peek() != EOF ? rest_of(model_file) : Buffer();
  pmlt::Model model;
  PMLT_TRY(model.open({file.data(), file.size()}));
  Buffer workspace(model.workspace_bytes());
  pmlt::Engine engine;
  PMLT_TRY(engine.open(model, {workspace.data(), workspace.size()}));

  const size_t size = model.template_bytes();
  Buffer templates(2 * size), pixels;
  pmlt::Face enrolled({templates.data(), size}), probe({templates.data() + size, size});
  PMLT_TRY(engine.extract(read_pgm(first, pixels), enrolled));
  PMLT_TRY(engine.extract(read_pgm(second, pixels), probe));

  const pmlt::Template reference = enrolled.features();
  pmlt::Site site;  // the background of a gallery of one
  site.add(reference.code);
  pmlt::Score score = pmlt::kLowestScore;
  engine.scores(probe.features(), {&reference, 1}, site, &score);
  pmlt::Threshold threshold;
  PMLT_TRY(model.calibration().threshold(kRate, 1, threshold));
  std::printf("score %.6f threshold %.6f\n", score / double{pmlt::kScoreOne},
              threshold.score / double{pmlt::kScoreOne});
  return score >= threshold.score ? pmlt::Status::Ok : pmlt::Status::NoMatch;
}

}  // namespace

int main(int count, char** words) {
  if (count != 4) {
    std::fputs("usage: compare MODEL A.pgm B.pgm\n", stderr);
    return 2;
  }
  const pmlt::Status status = compare(words[1], words[2], words[3]);
  std::puts(status == pmlt::Status::Ok ? "accepted" : pmlt::message(status));
  const int group = static_cast<int>(status) / 100;  // as the exit statuses of pmlt
  return group == 5 ? 2 : group;
}
