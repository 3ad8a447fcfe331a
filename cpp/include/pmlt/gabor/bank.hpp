// Gabor magnitudes of the crop's logarithm, every 4 pixels (thesis 5.6 and 6.2).
//
// One 128 x 128 transform, then for each filter a 32 x 32 inverse transform of the frequencies
// around its centre. The model stores a filter as a short sum of separable terms.
#pragma once

#include "pmlt/core/arena.hpp"
#include "pmlt/core/face.hpp"
#include "pmlt/gabor/fft.hpp"
#include "pmlt/model/reader.hpp"

namespace pmlt::gabor {

inline constexpr int kGrid = 32;
inline constexpr int kCells = kGrid * kGrid;

class Bank {
  // Vertical frequencies -16 to 47. The picture is real, so filters need only one half-plane.
  static constexpr int kBand = 64;
  static constexpr int kBelow = 16;
  static constexpr size_t kSpectrum = size_t{kCropSide} * kBand;
  static constexpr size_t kStrip = size_t{kCropSide + kBelow} * kGrid;

 public:
  static constexpr size_t kScratchBytes =
      2 * Arena::bytes<int16_t>(kSpectrum) + 2 * Arena::bytes<int16_t>(kStrip);

  Status open(Bytes section) {
    Reader reader(section);
    reader.array<int32_t>(5);  // The bank's design, for people and the float reference.
    count_ = reader.number(16, 64);
    terms_ = reader.number(1, 8);
    levels_ = reader.array<int16_t>(256, 0, 16383);
    taper_ = reader.array<int16_t>(kCropSide, 0, INT16_MAX);
    const auto count = static_cast<size_t>(count_);
    lefts_ = reader.array<int16_t>(count, 0, kCropSide - 1);
    tops_ = reader.array<int16_t>(count, -kBelow, kBand - kBelow - kGrid);
    gains_ = reader.array<int16_t>(count, 1, 8191);
    factors_ = reader.array<int16_t>(count * static_cast<size_t>(terms_) * 2 * kGrid, -INT16_MAX,
                                     INT16_MAX);
    return reader.finish();
  }

  int filters() const { return count_; }
  size_t output_bytes() const {
    return Arena::bytes<int16_t>(static_cast<size_t>(count_) * kCells);
  }

  // The logarithm of each grey level, in Q11.
  const int16_t* levels() const { return levels_; }

  // Writes [filter][row][column] magnitudes in Q13, times each filter's gain. Cell (i, j) is
  // centred on pixel (4 i, 4 j). Fails on a crop of one grey level.
  Status apply(const uint8_t* crop, int16_t* magnitudes, Arena arena) const {
    int16_t* picture = magnitudes;  // Dead before the first magnitude is written.
    const uint32_t norm = emphasise(crop, picture, arena);
    if (norm == 0) return Status::NoFace;
    // No value can exceed the root of the energy, which the two passes double.
    const auto gain = static_cast<int16_t>(std::min<uint32_t>(INT16_MAX, (16000U << 15) / norm));
    const Planes spectrum{arena.take<int16_t>(kSpectrum), arena.take<int16_t>(kSpectrum)};
    analyse(picture, gain, spectrum, arena);
    for (int filter = 0; filter < count_; ++filter) {
      // The four passes leave Q11 times 16 x gain. The filter's own gain is in Q8.
      const uint32_t scale =
          (static_cast<uint32_t>(gains_[filter]) << 17) / static_cast<uint32_t>(gain);
      respond(spectrum, filter, scale, magnitudes + filter * kCells, arena);
    }
    return Status::Ok;
  }

 private:
  using Words = simd::best::Words;
  using Complex = detail::Complex;

  // The logarithm less its mean, faded out at the borders so that they do not wrap around.
  void centre(const uint8_t* crop, int16_t* picture) const {
    const int16_t* levels = levels_;
    int32_t total = 0;
    for (size_t i = 0; i < kCropBytes; ++i) total += picture[i] = levels[crop[i]];
    const Words mean = Words::splat(static_cast<int16_t>(round_shift(total, 14)));
    for (int y = 0; y < kCropSide; ++y) {
      int16_t* row = picture + y * kCropSide;
      const Words fade = Words::splat(taper_[y]);
      for (int x = 0; x < kCropSide; x += Words::kLanes) {
        ((Words::load(row + x) - mean) * (Words::load(taper_ + x) * fade)).store(row + x);
      }
    }
  }

  // Takes 7/32 of its four neighbours from each pixel; the stored filters undo that. Otherwise
  // the light's slow changes would fill the 16 bits and leave the detail in rounding noise.
  // Returns the root of the result's energy.
  uint32_t emphasise(const uint8_t* crop, int16_t* out, Arena arena) const {
    int16_t* picture = arena.take<int16_t>(kCropBytes + 2 * kCropSide) + kCropSide;
    centre(crop, picture);
    std::fill_n(picture - kCropSide, kCropSide, int16_t{0});
    std::fill_n(picture + kCropBytes, kCropSide, int16_t{0});
    const Words share = Words::splat(7 << 10);
    uint64_t energy = 0;
    for (int y = 0; y < kCropSide; ++y, picture += kCropSide, out += kCropSide) {
      for (int x = 0; x < kCropSide; x += Words::kLanes) {
        const int16_t* at = picture + x;
        const Words across = Words::load(at - 1) + Words::load(at + 1);
        const Words down = Words::load(at - kCropSide) + Words::load(at + kCropSide);
        (Words::load(at) - across * share - down * share).store(out + x);
      }
      uint32_t sum = 0;  // 128 squares under 2^30, in 32nds
      for (int x = 0; x < kCropSide; ++x) sum += static_cast<uint32_t>(out[x] * out[x] + 31) >> 5;
      energy += sum;
    }
    return static_cast<uint32_t>(square_root(32 * energy));
  }

  // Leaves the spectrum as [horizontal frequency][vertical frequency + kBelow].
  static void analyse(const int16_t* picture, int16_t gain, Planes spectrum, Arena arena) {
    const Planes padded{arena.take<int16_t>(kStrip), arena.take<int16_t>(kStrip)};
    const Planes strip{padded.real + kBelow * kGrid, padded.imaginary + kBelow * kGrid};
    const uint8_t* order = input_order<kCropSide>();
    for (int left = 0; left < kCropSide; left += kGrid) {
      for (int y = 0; y < kCropSide; ++y) {
        for (int x = 0; x < kGrid; x += Words::kLanes) {
          const Words value = Words::load(picture + y * kCropSide + left + x) * Words::splat(gain);
          Complex{value, Words::splat(0)}.store(strip, order[y] * kGrid + x);
        }
      }
      transform<kCropSide, kGrid>(strip);
      for (int at = 0; at < kBelow * kGrid; at += Words::kLanes) {
        Complex::load(padded, at + kCropSide * kGrid).store(padded, at);
      }
      for (int top = 0; top < kBand; top += kGrid) {
        simd::best::transpose(padded.real + top * kGrid, spectrum.real + top, kBand, order + left);
        simd::best::transpose(padded.imaginary + top * kGrid, spectrum.imaginary + top, kBand,
                              order + left);
      }
    }
    transform<kCropSide, kBand>(spectrum);
  }

  // `scale` is in Q12.
  void respond(Planes spectrum, int filter, uint32_t scale, int16_t* out, Arena arena) const {
    const Planes window{arena.take<int16_t>(kCells), arena.take<int16_t>(kCells)};
    const Planes turned{arena.take<int16_t>(kCells), arena.take<int16_t>(kCells)};
    const uint8_t* order = input_order<kGrid>();
    const int terms = terms_;
    const int16_t* factors = factors_ + filter * terms * 2 * kGrid;
    for (int u = 0; u < kGrid; ++u) {
      const int from = (lefts_[filter] + u) % kCropSide * kBand + tops_[filter] + kBelow;
      for (int v = 0; v < kGrid; v += Words::kLanes) {
        Words weight = Words::splat(0);
        for (const int16_t* term = factors; term < factors + terms * 2 * kGrid; term += 2 * kGrid) {
          weight = weight + Words::splat(term[u]) * Words::load(term + kGrid + v);
        }
        (Complex::load(spectrum, from + v) * weight.wrapped()).store(window, order[u] * kGrid + v);
      }
    }
    transform<kGrid, kGrid>({window.imaginary, window.real});
    simd::best::transpose(window.real, turned.real, kGrid, order);
    simd::best::transpose(window.imaginary, turned.imaginary, kGrid, order);
    transform<kGrid, kGrid>({turned.imaginary, turned.real});
    for (int at = 0; at < kCells; at += Words::kLanes) {
      magnitude(Complex::load(turned, at)).store(out + at);
    }
    const uint32_t highest = std::min<uint32_t>(INT16_MAX, (uint32_t{INT16_MAX} << 12) / scale);
    for (int at = 0; at < kCells; ++at) {
      const uint32_t value = std::min<uint32_t>(static_cast<uint16_t>(out[at]), highest);
      out[at] = static_cast<int16_t>(round_shift(value * scale, 12));
    }
  }

  // The longest projection on four directions within 45 degrees: right to 0.25%.
  static Words magnitude(Complex value) {
    const Words limit = Words::splat(23000);  // Keeps the sums inside int16.
    const Words a = min(abs(max(value.real, Words::splat(-23000))), limit);
    const Words b = min(abs(max(value.imaginary, Words::splat(-23000))), limit);
    const Words high = max(a, b), low = min(a, b);
    const auto along = [&](int16_t cosine, int16_t sine) {
      return high * Words::splat(cosine) + low * Words::splat(sine);
    };
    return max(max(along(32689, 3220), along(31433, 9535)),
               max(along(28969, 15484), along(25391, 20838)));
  }

  int count_ = 0;
  int terms_ = 0;
  const int16_t* levels_ = nullptr;
  const int16_t* taper_ = nullptr;
  const int16_t* lefts_ = nullptr;  // each window's first frequencies
  const int16_t* tops_ = nullptr;
  const int16_t* gains_ = nullptr;
  const int16_t* factors_ = nullptr;  // [filter][term][horizontal, vertical][kGrid], Q15
};

}  // namespace pmlt::gabor
