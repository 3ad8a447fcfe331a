// The terminal's command line.
#pragma once

#include <charconv>
#include <iterator>
#include <vector>

#include "keys.hpp"

inline constexpr const char* kUsage =
    R"(usage: terminal GALLERY --size WxH --one-in N [OPTIONS] < FRAMES
  --one-in N            a stranger gets in at one attempt in N
  --format NAME         as ffmpeg names it: gray (the default), gray10le, gray12le, gray14le,
                        gray16le, rgb24, bgr24, rgb565le, rgb565be, yuyv422, nv12 or nv21
  --turns N             clockwise quarter turns that make the picture upright
  --frames N            the most frames in an attempt (5)
  --gap N               frames without a face that end a visit (5)
  --model MODEL         in place of the gallery's own; it must make the same templates
  --trust PUBLIC        accept only a model that this key signed; may be repeated
  --oldest-revision N   and only from this revision on
  --key KEY             the key of an encrypted gallery
)";

struct Settings {
  std::string gallery;
  std::vector<uint8_t> model;  // empty for the gallery's own
  pmlt::Frame frame;           // without its pixels
  uint32_t one_in = 0;
  pmlt::AttemptOptions attempt;
  uint32_t gap = 5;
  std::vector<pmlt::PublicKey> trusted;
  uint32_t oldest_revision = 0;
  bool sealed = false;
  uint8_t secret[32] = {};

  // Throws std::invalid_argument.
  explicit Settings(const std::vector<std::string>& words) {
    if (words.size() % 2 == 0)
      throw std::invalid_argument("give a gallery, then options with values");
    gallery = words[0];
    for (size_t i = 1; i < words.size(); i += 2) set(words[i], words[i + 1]);
    if (frame.width == 0 || one_in == 0) throw std::invalid_argument("give --size and --one-in");
    if (oldest_revision != 0 && trusted.empty()) {
      throw std::invalid_argument("--oldest-revision needs --trust");
    }
    if (frame.format == pmlt::PixelFormat::Yuyv) frame.stride = 4 * halved(frame.width);
  }

  // With the colour plane, which the engine does not read.
  size_t frame_bytes() const {
    const bool planar = frame.format == Format::Nv12 || frame.format == Format::Nv21;
    const size_t colour = planar ? 2 * halved(frame.width) * halved(frame.height) : 0;
    return frame.row_stride() * static_cast<size_t>(frame.height) + colour;
  }

 private:
  using Format = pmlt::PixelFormat;

  static size_t halved(int side) { return static_cast<size_t>(side + 1) / 2; }

  template <class T>
  static T number(const std::string& text, T lowest, T highest) {
    T value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error == std::errc() && *end == 0 && value >= lowest && value <= highest) return value;
    throw std::invalid_argument("'" + text + "' is not a number from " + std::to_string(lowest) +
                                " to " + std::to_string(highest));
  }

  void set(const std::string& option, const std::string& value) {
    if (option == "--size") {
      const size_t cross = value.find('x');
      if (cross == std::string::npos) throw std::invalid_argument("a size is like 640x480");
      frame.width = number(value.substr(0, cross), 1, pmlt::Frame::kLongestSide);
      frame.height = number(value.substr(cross + 1), 1, pmlt::Frame::kLongestSide);
    } else if (option == "--format") {
      set_format(value);
    } else if (option == "--turns") {
      frame.quarter_turns = number(value, 0, 3);
    } else if (option == "--one-in") {
      one_in = number<uint32_t>(value, 10, 1'000'000'000);
    } else if (option == "--frames") {
      attempt.frames = number<uint32_t>(value, 1, 1000);
    } else if (option == "--gap") {
      gap = number<uint32_t>(value, 1, 1000);
    } else if (option == "--model") {
      std::ifstream file(value, std::ios::binary);
      if (file.peek() == EOF) throw std::invalid_argument(value + " is empty or cannot be read");
      model.assign(std::istreambuf_iterator<char>(file), {});
    } else if (option == "--trust") {
      read_key(value, "public", trusted.emplace_back().bytes);
    } else if (option == "--oldest-revision") {
      oldest_revision = number<uint32_t>(value, 0, INT32_MAX);
    } else if (option == "--key") {
      read_key(value, "gallery", secret);
      sealed = true;
    } else {
      throw std::invalid_argument("there is no option " + option);
    }
  }

  void set_format(const std::string& name) {
    struct Known {
      const char* name;
      Format format;
      int bits = 16;
    };
    constexpr Known kFormats[] = {
        {"gray", Format::Grey8},          {"gray10le", Format::Grey16, 10},
        {"gray12le", Format::Grey16, 12}, {"gray14le", Format::Grey16, 14},
        {"gray16le", Format::Grey16},     {"rgb24", Format::Rgb},
        {"bgr24", Format::Bgr},           {"rgb565le", Format::Rgb565Little},
        {"rgb565be", Format::Rgb565Big},  {"yuyv422", Format::Yuyv},
        {"nv12", Format::Nv12},           {"nv21", Format::Nv21}};
    for (const Known& known : kFormats) {
      if (name != known.name) continue;
      frame.format = known.format;
      frame.bits = known.bits;
      return;
    }
    throw std::invalid_argument("there is no format " + name);
  }
};
