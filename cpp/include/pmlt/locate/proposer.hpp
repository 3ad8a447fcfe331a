// Scans a pyramid of small pictures for places that might hold a face.
#pragma once

#include "pmlt/layers/network.hpp"
#include "pmlt/locate/light.hpp"
#include "pmlt/locate/scene.hpp"

namespace pmlt::locate {

struct Proposal {
  Pose pose;
  int32_t logit;  // in eighths
};

// The likeliest proposals, likeliest first.
struct Proposals {
  static constexpr size_t kMost = 256;

  Proposal* list;  // room for kMost
  size_t count = 0;
  int64_t cells = 0;  // that were scanned

  void add(const Proposal& proposal) {
    if (count == kMost && list[kMost - 1].logit >= proposal.logit) return;
    count = std::min(count + 1, kMost);
    size_t at = count - 1;
    for (; at > 0 && list[at - 1].logit < proposal.logit; --at) list[at] = list[at - 1];
    list[at] = proposal;
  }
};

class Proposer {
 public:
  // The width of the smallest face that it surely finds, in pixels of the first level.
  static constexpr int kSmallestFace = 16;

  void open(Reader& reader) {
    network_.open(reader);
    if (!reader.ok()) return;
    const layers::Tensor& input = network_.input();
    const int side = input.width;
    const auto is_grid = [side](const layers::Tensor& tensor) {
      return tensor.width * kCell == side && tensor.height * kCell == side;
    };
    reader.require(input.height == side && input.channels == 1 && side >= 4 * kMargin &&
                   is_grid(network_.output(0)));
    // Only then can every tensor shrink with the picture.
    network_.each_layer([&](const layers::Layer& layer) {
      reader.require(layer.kind != layers::Kind::Enlarge && is_grid(layer.output) &&
                     layer.stride == (layer.input == input ? kCell : 1));
    });
  }

  int64_t multiply_adds_per_cell() const {
    return network_.multiply_adds() / (tile() / kCell * (tile() / kCell));
  }

  size_t overview_bytes() const { return static_cast<size_t>(network_.input().bytes()); }

  size_t scratch_bytes() const {
    return std::max(network_.memory_bytes(),
                    Arena::bytes(static_cast<size_t>(network_.input().end())) +
                        std::max(upright_resample_scratch_bytes(tile(), tile()),
                                 even_light_scratch_bytes(tile(), tile())));
  }

  // Each pixel of the first level covers `scale` pixels of the frame, in Q16, and each further
  // level has half as many a side. The first to fit in `overview` stays there for the scene.
  void scan(Scene& scene, int64_t scale, int32_t least_logit, uint8_t* overview, Proposals& out,
            Arena arena) const {
    for (;; scale *= 2) {
      const auto side = [scale](int pixels) {
        const auto cells = (int64_t{pixels} * (65536 / kCell) + scale * 7 / 8) / scale;
        return static_cast<int>(cells) * kCell;
      };
      const Level level{scale, side(scene.frame().upright_width()),
                        side(scene.frame().upright_height())};
      if (std::min(level.width, level.height) < kSmallestFace) return;
      const int stride = tile() - 2 * kMargin;
      for (int top = 0; top == 0 || top + 2 * kMargin < level.height; top += stride) {
        for (int left = 0; left == 0 || left + 2 * kMargin < level.width; left += stride) {
          const Tile part{left, top, std::min(tile(), level.width - left),
                          std::min(tile(), level.height - top)};
          if (const uint8_t* results = run(scene, level, part, overview, arena)) {
            collect(results, level, part, least_logit, out);
          }
        }
      }
    }
  }

 private:
  static constexpr int kMargin = 16;  // Tiles overlap by twice this, so that no seam shows.
  static constexpr int32_t kUsualSpan = 9;

  struct Level {
    int64_t scale;
    int width, height;
  };

  struct Tile {
    int left, top, width, height;
  };

  int tile() const { return network_.input().width; }

  const uint8_t* run(Scene& scene, const Level& level, const Tile& part, uint8_t* overview,
                     Arena arena) const {
    const layers::Tensor& input = network_.input();
    uint8_t* memory = arena.take(static_cast<size_t>(input.end()));
    uint8_t* picture = memory + input.offset;
    const int64_t first = level.scale / 2 - 32768;
    const Similarity map{level.scale, 0, first + part.left * level.scale,
                         first + part.top * level.scale};
    if (!scene.cut(map, part.width, part.height, picture, arena)) return nullptr;
    if (!scene.has_overview() && part.width == level.width && part.height == level.height) {
      const auto pixels = static_cast<size_t>(part.width) * static_cast<size_t>(part.height);
      std::memcpy(overview, picture, pixels);
      scene.keep({{overview, pixels}, part.width, part.height}, level.scale);
    }
    even_light(picture, part.width, part.height, arena);
    network_.each_layer([&](layers::Layer layer) {
      layer.output.width = part.width / kCell;
      layer.output.height = part.height / kCell;
      layer.input.width = layer.output.width * layer.stride;
      layer.input.height = layer.output.height * layer.stride;
      network_.run(layer, memory);
    });
    return memory + network_.output(0).offset;
  }

  // Takes each cell that is at least as likely as its neighbours.
  void collect(const uint8_t* results, const Level& level, const Tile& part, int32_t least_logit,
               Proposals& out) const {
    constexpr int kRim = kMargin / kCell;
    const int across = part.width / kCell, down = part.height / kCell;
    const int channels = network_.output(0).channels;
    const auto cell = [=](int x, int y) { return results + (y * across + x) * channels; };
    const auto is_peak = [=](int x, int y) {
      for (int j = std::max(y - 1, 0); j < std::min(y + 2, down); ++j) {
        for (int i = std::max(x - 1, 0); i < std::min(x + 2, across); ++i) {
          if (*cell(i, j) > *cell(x, y)) return false;
        }
      }
      return true;
    };
    const auto scaled = [&level](int32_t eighths) {
      return static_cast<int32_t>(round_shift(eighths * level.scale, 11));
    };
    // A face on a seam may peak on one side of it in each tile, so the first keeps one cell more.
    const int right = part.left + part.width < level.width ? across - kRim + 1 : across;
    const int bottom = part.top + part.height < level.height ? down - kRim + 1 : down;
    for (int y = part.top > 0 ? kRim : 0; y < bottom; ++y) {
      for (int x = part.left > 0 ? kRim : 0; x < right; ++x) {
        const uint8_t* values = cell(x, y);
        if (values[0] - kMiddle < least_logit || !is_peak(x, y)) continue;
        const auto place = [&](int start, int index, uint8_t offset) {
          return scaled(8 * (start + index * kCell + kCell / 2) + offset - kMiddle) - 128;
        };
        out.add({{{place(part.left, x, values[1]), place(part.top, y, values[2])},
                  {scaled(8 * kUsualSpan + values[3] - kMiddle), scaled(values[4] - kMiddle)}},
                 values[0] - kMiddle});
      }
    }
    out.cells += int64_t{across} * down;
  }

  layers::Network network_;
};

}  // namespace pmlt::locate
