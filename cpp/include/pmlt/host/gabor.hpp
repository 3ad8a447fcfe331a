// The Gabor bank in floating point: the reference for gabor/bank.hpp.
#pragma once

#ifdef PMLT_FFTW
#define EIGEN_FFTW_DEFAULT
#endif

#include <Eigen/Core>
#include <complex>
#include <memory>
#include <mutex>
#include <unsupported/Eigen/FFT>

#include "pmlt/gabor/bank.hpp"

namespace pmlt::host {

// Views of what pmlt.modelfile.front.Bank computes.
struct BankDesign {
  int filters;
  const double* levels;     // [grey level]
  const double* fade;       // [kCropSide]
  const int64_t* corners;   // [filter][horizontal, vertical], each window's first frequencies
  const double* responses;  // [filter][horizontal][vertical], gabor::kGrid of each
};

// Serves one thread.
class Bank {
 public:
  explicit Bank(const BankDesign& design) : design_(design) {
    // FFTW's planner is not thread-safe, so every plan is made and destroyed under a lock.
    const std::scoped_lock lock(planner());
    fft_->SetFlag(Fft::Unscaled);
    transform(picture_, spectrum_, false);
    transform(window_, response_, true);
  }

  ~Bank() {
    const std::scoped_lock lock(planner());
    fft_.reset();
  }

  Bank(const Bank&) = delete;
  Bank& operator=(const Bank&) = delete;

  // Writes [filter][row][column] magnitudes, for every fourth pixel.
  void apply(const uint8_t* crop, float* out) {
    double mean = 0;
    for (size_t i = 0; i < kCropBytes; ++i) mean += design_.levels[crop[i]] / kCropBytes;
    for (int y = 0; y < kCropSide; ++y) {
      for (int x = 0; x < kCropSide; ++x) {
        picture_(x, y) = (design_.levels[*crop++] - mean) * design_.fade[x] * design_.fade[y];
      }
    }
    transform(picture_, spectrum_, false);
    const double* weight = design_.responses;
    for (int filter = 0; filter < design_.filters; ++filter, out += gabor::kCells) {
      const int64_t* corner = design_.corners + 2 * filter;
      for (int u = 0; u < gabor::kGrid; ++u) {
        for (int v = 0; v < gabor::kGrid; ++v) {
          window_(v, u) = spectrum_(wrap(corner[1] + v), wrap(corner[0] + u)) * *weight++;
        }
      }
      // Where the window starts changes only the phase.
      transform(window_, response_, true);
      Eigen::ArrayXXf::Map(out, gabor::kGrid, gabor::kGrid) =
          response_.abs2().cast<float>().sqrt() / float{kCropBytes};
    }
  }

 private:
  using Fft = Eigen::FFT<double>;

  static std::mutex& planner() {
    static std::mutex mutex;
    return mutex;
  }

  static int64_t wrap(int64_t frequency) { return frequency & (kCropSide - 1); }

  // Leaves the result transposed, and spoils `in`. Eigen's own fwd2 does nothing without FFTW.
  void transform(Eigen::ArrayXXcd& in, Eigen::ArrayXXcd& out, bool inverse) {
    const auto columns = [&] {
      for (Eigen::Index i = 0; i < in.cols(); ++i) {
        inverse ? fft_->inv(&out(0, i), &in(0, i), in.rows())
                : fft_->fwd(&out(0, i), &in(0, i), in.rows());
      }
    };
    columns();
    in = out.transpose();
    columns();
  }

  BankDesign design_;
  std::unique_ptr<Fft> fft_ = std::make_unique<Fft>();
  Eigen::ArrayXXcd picture_ = Eigen::ArrayXXcd::Zero(kCropSide, kCropSide), spectrum_ = picture_;
  Eigen::ArrayXXcd window_ = Eigen::ArrayXXcd::Zero(gabor::kGrid, gabor::kGrid),
                   response_ = window_;
};

}  // namespace pmlt::host
