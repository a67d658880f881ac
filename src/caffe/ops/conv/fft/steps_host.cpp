#include "caffe/config.hpp"

#if CAFFE_HAS_FFTW
#include <fftw3.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>

#include "caffe/ops/conv/fft/steps.hpp"

namespace caffe::ops {
namespace {

/// FFTW has one set of names for each type.
template <typename T>
struct Fftw;
template <>
struct Fftw<float> {
  using Complex = fftwf_complex;
  using Plan = fftwf_plan;
  static constexpr auto kPlanToSpectrum = fftwf_plan_dft_r2c_2d;
  static constexpr auto kPlanToPixels = fftwf_plan_dft_c2r_2d;
  static constexpr auto kToSpectrum = fftwf_execute_dft_r2c;
  static constexpr auto kToPixels = fftwf_execute_dft_c2r;
};
template <>
struct Fftw<double> {
  using Complex = fftw_complex;
  using Plan = fftw_plan;
  static constexpr auto kPlanToSpectrum = fftw_plan_dft_r2c_2d;
  static constexpr auto kPlanToPixels = fftw_plan_dft_c2r_2d;
  static constexpr auto kToSpectrum = fftw_execute_dft_r2c;
  static constexpr auto kToPixels = fftw_execute_dft_c2r;
};

/// For planes that are aligned as `first` is. An estimated plan touches no data, and is the same
/// on every run.
template <typename T>
typename Fftw<T>::Plan FftwPlanFor(FftWay way, FftPlane plane, T* first) {
  // Never destroyed: another thread may still be using a plan at exit.
  static auto& plans = *new std::map<std::tuple<FftWay, Index, Index>, typename Fftw<T>::Plan>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  typename Fftw<T>::Plan& plan = plans[{way, plane.rows, plane.columns}];
  if (plan != nullptr) return plan;
  const auto rows = static_cast<int>(plane.rows);
  const auto columns = static_cast<int>(plane.columns);
  auto* spectrum = reinterpret_cast<typename Fftw<T>::Complex*>(first);
  return plan = way == FftWay::kToSpectra
                    ? Fftw<T>::kPlanToSpectrum(rows, columns, first, spectrum, FFTW_ESTIMATE)
                    : Fftw<T>::kPlanToPixels(rows, columns, spectrum, first, FFTW_ESTIMATE);
}

/// The pixel that a position stands for, or -1.
Index FftPixelAlong(const FftCutAxis& axis, Index tile, Index position, Index phase) {
  const Index at = (tile * axis.step + position) * axis.phases.value + phase + axis.origin;
  if (at < 0 || position >= axis.used) return -1;
  const Index pixel = axis.spacing.value == 1 ? at : at / axis.spacing.value;
  return pixel * axis.spacing.value == at && pixel < axis.pixels ? pixel : -1;
}

/// Calls `visit` with each position's place in the planes, and that of its pixel in the row-major
/// image, or -1.
template <typename Visit>
void ForEachFftPosition(const FftCut& cut, Visit visit) {
  const FftCutAxis& rows = cut.rows;
  const FftCutAxis& columns = cut.columns;
  const Index planes = cut.planes();
#pragma omp parallel for
  for (Index plane = 0; plane < planes; ++plane) {
    Index rest = plane;
    const auto peel = [&rest](Index extent) { return std::exchange(rest, rest / extent) % extent; };
    const Index column_phase = peel(columns.phases.value);
    const Index row_phase = peel(rows.phases.value);
    const Index channel = peel(cut.channels);
    rest += cut.first_tile;
    const Index tile_column = peel(columns.tiles.value);
    const Index tile_row = peel(rows.tiles.value);
    const Index first_row = (rest * cut.channels + channel) * rows.pixels;
    for (Index row = 0; row < rows.positions.value; ++row) {
      const Index y = FftPixelAlong(rows, tile_row, row, row_phase);
      for (Index column = 0; column < columns.positions.value; ++column) {
        const Index x = FftPixelAlong(columns, tile_column, column, column_phase);
        visit(plane * cut.plane_pitch + row * cut.row_pitch + column,
              x < 0 || y < 0 ? -1 : (first_row + y) * columns.pixels + x);
      }
    }
  }
}

/// Each task takes a run of points that is short enough for its operands to stay in the cache.
template <typename T>
void MultiplySpectraOnHost(const FftProduct& product, const T* a, const T* b, T* c) {
  constexpr Index kRunPoints = 32;
  const Index runs = CeilDiv(product.points, kRunPoints);
  const T sign = product.conjugate_b != 0 ? -1 : 1;
#pragma omp parallel for
  for (Index task = 0; task < product.groups * runs * product.rows; ++task) {
    const Index row = task % product.rows;
    const Index first = task / product.rows % runs * kRunPoints;
    const Index group = task / product.rows / runs;
    const Index reals = 2 * std::min(kRunPoints, product.points - first);
    const auto at = [&](const FftStrides& matrix, Index outer, Index inner) {
      const Index plane = group * matrix.group + outer * matrix.outer + inner * matrix.inner;
      return 2 * (plane * product.points + first);
    };
    for (Index column = 0; column < product.columns; ++column) {
      T* sums = c + at(product.c, row, column);
      if (product.add_to_c == 0) std::fill_n(sums, reals, T{0});
      for (Index k = 0; k < product.depth; ++k) {
        const T* left = a + at(product.a, row, k);
        const T* right = b + at(product.b, column, k);
#pragma omp simd
        for (Index i = 0; i < reals; i += 2) {
          sums[i] += left[i] * right[i] - left[i + 1] * sign * right[i + 1];
          sums[i + 1] += left[i] * sign * right[i + 1] + left[i + 1] * right[i];
        }
      }
    }
  }
}

class HostFftSteps final : public FftSteps {
 public:
  void Gather(const Context& /*ctx*/, const FftCut& cut, const Tensor& image,
              const Tensor& planes) const override {
    WithRealType(planes.type(), [&]<typename T>(T) {
      const std::span from = image.host<const T>();
      const std::span to = planes.host<T>();
      ForEachFftPosition(
          cut, [&](Index element, Index pixel) { to[element] = pixel < 0 ? 0 : from[pixel]; });
    });
  }

  void Transform(const Context& /*ctx*/, FftWay way, FftPlane plane,
                 const Tensor& planes) const override {
    WithRealType(planes.type(), [&]<typename T>(T) {
      T* const all = planes.host<T>().data();
      const auto plan = FftwPlanFor(way, plane, all);
      const Index pitch = 2 * plane.points();
      const Index count = planes.count();
#pragma omp parallel for
      for (Index start = 0; start < count; start += pitch) {
        auto* spectrum = reinterpret_cast<typename Fftw<T>::Complex*>(all + start);
        if (way == FftWay::kToSpectra) {
          Fftw<T>::kToSpectrum(plan, all + start, spectrum);
        } else {
          Fftw<T>::kToPixels(plan, spectrum, all + start);
        }
      }
    });
  }

  void Multiply(const Context& /*ctx*/, const FftProduct& product, const Tensor& a, const Tensor& b,
                const Tensor& c) const override {
    WithRealType(c.type(), [&]<typename T>(T) {
      MultiplySpectraOnHost(product, a.host<const T>().data(), b.host<const T>().data(),
                            c.host<T>().data());
    });
  }

  void Scatter(const Context& /*ctx*/, const FftCut& cut, const Tensor& planes, double scale,
               const Epilogue& /*epilogue*/, const Tensor& image) const override {
    WithRealType(planes.type(), [&]<typename T>(T) {
      const Index skip = Index{cut.rows.skip} * cut.row_pitch + cut.columns.skip;
      const std::span from = planes.host<const T>().subspan(skip);
      const std::span to = image.host<T>();
      ForEachFftPosition(cut, [&](Index element, Index pixel) {
        if (pixel >= 0) to[pixel] += from[element] * static_cast<T>(scale);
      });
    });
  }
};

}  // namespace

const FftSteps& FftwSteps() {
  static const HostFftSteps kSteps;
  return kSteps;
}

}  // namespace caffe::ops
#endif
