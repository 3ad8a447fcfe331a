// The inner loop of the thesis recipe: a mixture of Gaussians against each shifted cell.
#pragma once

#include <array>

#include "pmlt/core/bytes.hpp"
#include "pmlt/turbo/arithmetic.hpp"

namespace pmlt::thesis {

inline constexpr int kBlock = 8;
inline constexpr int kMostGaussians = 2 * kBlock;
inline constexpr int kMostCells = 49;
// Q7 nats under a mixture's highest peak. It leaves room below for a pruned shift.
inline constexpr int16_t kLeastDensity = -175 * 128;

// For observation o and cell m, both features in Q7, a channel is
// (o * scale - offset - m * slope) / 64 deviations off, in rounded Q15 products. The loader has
// proved that the sum of their squares fits in int32.
struct Mixture {
  const int16_t* scales;  // [block][channel / 2][kBlock][2], as are the next two
  const int16_t* slopes;
  const int16_t* offsets;
  const int16_t* peaks;  // the log density at each mean, in Q7 nats
  int gaussians;         // The rest of the last block has a peak of kLeastDensity.
  int channels;          // an even number, 16 or more

  constexpr int blocks() const { return (gaussians + kBlock - 1) / kBlock; }
  constexpr int at(int gaussian, int channel) const {
    return (gaussian / kBlock * channels + channel / 2 * 2) * kBlock + gaussian % kBlock * 2 +
           channel % 2;
  }
};

// The cell of state s starts at corner[starts[s]].
struct Cells {
  const uint8_t* corner;
  const int32_t* starts;
  const uint8_t* states;
  int count;

  const uint8_t* operator[](int n) const { return corner + starts[states[n]]; }
};

// The int16 values that the functions below need as `spare`.
constexpr int spare_size(int channels, int cells) {
  return (kMostGaussians + 1) * channels + (cells + 3) * channels;
}

namespace scalar {

// Writes each Gaussian's log density to out[n * kMostGaussians + gaussian].
inline void tabulate(const Mixture& mixture, const uint8_t* observation, Cells cells, int16_t* out,
                     int16_t* spare) {
  const int channels = mixture.channels;
  int16_t* slopes = spare + channels;
  std::fill_n(out, cells.count * kMostGaussians, kLeastDensity);
  for (int k = 0; k < mixture.gaussians; ++k) {
    for (int c = 0; c < channels; ++c) {
      const int i = mixture.at(k, c);
      spare[c] = static_cast<int16_t>(round_shift(observation[c] * mixture.scales[i], 8) -
                                      mixture.offsets[i]);
      slopes[c] = mixture.slopes[i];
    }
    for (int n = 0; n < cells.count; ++n) {
      const uint8_t* cell = cells[n];
      int sum = 0;
      for (int c = 0; c < channels; ++c) {
        const auto off = static_cast<int16_t>(spare[c] - round_shift(cell[c] * slopes[c], 8));
        sum += off * off;
      }
      out[n * kMostGaussians + k] =
          static_cast<int16_t>(std::max<int>(mixture.peaks[k] - (sum >> 6), kLeastDensity));
    }
  }
}

// Writes each Gaussian's log density for the first cell. `out` holds kMostGaussians.
inline void gaussian_densities(const Mixture& mixture, const uint8_t* observation, Cells cells,
                               int16_t* out, int16_t* spare) {
  cells.count = 1;
  tabulate(mixture, observation, cells, out, spare);
}

// Writes the mixture's log density for each cell to out[its state].
inline void mixture_densities(const Mixture& mixture, const uint8_t* observation, Cells cells,
                              int16_t* out, int16_t* spare) {
  using simd::scalar::Words;
  int16_t* terms = spare + 2 * mixture.channels;
  tabulate(mixture, observation, cells, terms, spare);
  for (int n = 0; n < cells.count; ++n, terms += kMostGaussians) {
    for (int half = mixture.blocks() * kBlock / 2; half > 0; half /= 2) {
      for (int k = 0; k < half; ++k) {
        turbo::log_add(Words{terms[k]}, Words{terms[k + half]}).store(terms + k);
      }
    }
    out[cells.states[n]] = terms[0];
  }
}

}  // namespace scalar

#if defined(__AVX2__) && !defined(PMLT_SCALAR)

namespace avx2 {

using simd::avx2::Words;

inline constexpr int kMostGroups = (kMostCells + 3) / 4;

inline Words splat_pair(const int16_t* pair) { return {_mm256_set1_epi32(load<int32_t>(pair))}; }

inline void widen(const uint8_t* features, int count, int16_t* out) {
  const auto sixteen = [=](int at) {
    Words{_mm256_slli_epi16(_mm256_cvtepu8_epi16(simd::avx2::load16(features + at)), 7)}.store(out +
                                                                                               at);
  };
  for (int at = 0; at < count - 16; at += 16) sixteen(at);
  sixteen(count - 16);
}

// Leaves o * scale - offset at the start of `spare`. Returns the cells in Q7, which follow.
inline const int16_t* prepare(const Mixture& mixture, const uint8_t* observation, Cells cells,
                              int16_t* spare) {
  const int channels = mixture.channels;
  int16_t* seen = spare + kMostGaussians * channels;
  widen(observation, channels, seen);
  for (int n = 0; n < cells.count; ++n) widen(cells[n], channels, seen + (n + 1) * channels);
  for (int block = 0, i = 0; block < mixture.blocks(); ++block) {
    for (int c = 0; c < channels; c += 2, i += 2 * kBlock) {
      (splat_pair(seen + c) * Words::load(mixture.scales + i) - Words::load(mixture.offsets + i))
          .store(spare + i);
    }
  }
  return seen + channels;
}

// One block against two or four cells. Each vector has Gaussians 0 to 3 of two cells, then 4 to 7.
template <int kCells>
std::array<Words, 2> compare(const Mixture& mixture, int block, const int16_t* targets,
                             const int16_t* cells) {
  const ptrdiff_t channels = mixture.channels;
  const int16_t* slopes = mixture.slopes + block * channels * kBlock;
  targets += block * channels * kBlock;
  __m256i sums[kCells];
  for (__m256i& sum : sums) sum = _mm256_setzero_si256();
  for (ptrdiff_t c = 0; c < channels; c += 2) {
    const Words target = Words::load(targets + c * kBlock),
                slope = Words::load(slopes + c * kBlock);
    for (int n = 0; n < kCells; ++n) {
      const Words off = target - splat_pair(cells + n * channels + c) * slope;
      sums[n] = simd::avx2::add_pairs(sums[n], off.value, off.value);
      asm("" : "+x"(sums[n]));  // Or GCC copies every sum in every round.
    }
  }
  const __m256i peaks = _mm256_cvtepi16_epi32(simd::avx2::load16(mixture.peaks + block * kBlock));
  for (__m256i& sum : sums) sum = _mm256_sub_epi32(peaks, _mm256_srai_epi32(sum, 6));
  const auto two = [&](int n) {
    return max(Words{_mm256_packs_epi32(sums[n], sums[n + 1])}, Words::splat(kLeastDensity));
  };
  return {two(0), two(kCells - 2)};
}

inline void gaussian_densities(Mixture mixture, const uint8_t* observation, Cells cells,
                               int16_t* out, int16_t* spare) {
  cells.count = 1;
  const int16_t* cell = prepare(mixture, observation, cells, spare);
  for (int block = 0; block < mixture.blocks(); ++block) {
    const __m256i two = compare<2>(mixture, block, spare, cell)[0].value;
    store(out + block * kBlock, _mm256_castsi256_si128(_mm256_permute4x64_epi64(two, 0x08)));
  }
}

[[gnu::flatten]] inline void mixture_densities(Mixture mixture, const uint8_t* observation,
                                               Cells cells, int16_t* out, int16_t* spare) {
  const int16_t* wide = prepare(mixture, observation, cells, spare);
  const int groups = (cells.count + 3) / 4, blocks = mixture.blocks();
  // Each round of additions has its own loop, so that none waits for the one before.
  Words terms[2][2 * kMostGroups];
  for (int block = 0; block < blocks; ++block) {
    for (int i = 0; i < groups; ++i) {
      const int16_t* four = wide + 4 * i * mixture.channels;
      const auto pair = 4 * i + 2 < cells.count ? compare<4>(mixture, block, spare, four)
                                                : compare<2>(mixture, block, spare, four);
      terms[block][2 * i] = pair[0], terms[block][2 * i + 1] = pair[1];
    }
  }
  Words* sums = terms[0];
  for (int i = 0; blocks == 2 && i < 2 * groups; ++i)
    sums[i] = turbo::log_add(sums[i], terms[1][i]);
  for (int i = 0; i < groups; ++i) {
    const __m256i first = sums[2 * i].value, second = sums[2 * i + 1].value;
    sums[i] = turbo::log_add(Words{_mm256_permute2x128_si256(first, second, 0x20)},
                             Words{_mm256_permute2x128_si256(first, second, 0x31)});
  }
  for (int i = 0; i < groups; ++i) {
    sums[i] = turbo::log_add(sums[i], Words{_mm256_srli_epi64(sums[i].value, 32)});
  }
  for (int i = 0; i < groups; ++i) {
    turbo::log_add(sums[i], Words{_mm256_srli_epi64(sums[i].value, 16)}).store(spare + 16 * i);
  }
  for (int n = 0; n < cells.count; ++n) out[cells.states[n]] = spare[4 * n];
}

}  // namespace avx2

namespace best = avx2;
#else
namespace best = scalar;
#endif

}  // namespace pmlt::thesis
