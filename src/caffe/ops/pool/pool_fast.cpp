// Pooling on the fast host, a pixel's channels at a time.
#include <algorithm>
#include <utility>
#include <vector>

#include "caffe/core/parallel.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/ops/pool/pool_window.hpp"
#include "caffe/ops/simd/operands.hpp"

namespace caffe::ops::fast_host {
namespace {

/// Lists the pixels of one window after another, in storage that it reuses.
class WindowPixels {
 public:
  explicit WindowPixels(const PoolProblem& problem) : problem_(problem) {}

  void MoveTo(Index output) {
    if (std::exchange(output_, output) + 1 == output && output <= last_alike_) {
      for (Index& pixel : pixels_) pixel += problem_.axes.back().stride;
      return;
    }
    last_alike_ = output + CountAlike(output);
    const PoolWindow window(problem_, output);
    pixels_.clear();
    window.ForEachInput([&](Index pixel) { pixels_.push_back(pixel); });
    divisor_ = static_cast<float>(window.padded_size());
  }

  std::span<const Index> pixels() const { return pixels_; }
  float divisor() const { return divisor_; }

 private:
  /// How many of the next outputs have this one's window, each a stride further along the line.
  Index CountAlike(Index output) const {
    const PoolAxis& axis = problem_.axes.back();
    const Index at = output % axis.output;
    const Index room = axis.input - axis.start(at) - axis.extent();
    return axis.start(at) < 0 || room < 0 ? 0 : std::min(room / axis.stride, axis.output - 1 - at);
  }

  const PoolProblem& problem_;
  Index output_ = 0;
  Index last_alike_ = -1;
  std::vector<Index> pixels_;
  float divisor_ = 1;
};

bool HasPoolKernels(const PoolProblem& problem) {
  return problem.method == PoolMethod::kMax || problem.method == PoolMethod::kAverage;
}

void PoolRowMajorCopy(const Context& ctx, const PoolProblem& problem, const Tensor& x,
                      const Tensor& y, const PoolChoice& choice) {
  const Tensor result = ctx.Allocate(y.shape(), y.type());
  PoolChoice plain = choice;
  if (choice.mask) plain.mask = ctx.AllocateLike(result);
  host::Pool(ctx, problem, InFormat(ctx, x, result.format()), result, plain);
  Transfer(ctx, result, y);
  if (choice.mask) Transfer(ctx, plain.mask, choice.mask);
}

void UnpoolRowMajorCopy(const Context& ctx, const PoolProblem& problem, const Tensor& record,
                        const Tensor& dy, const Destination& dx) {
  const Tensor sums = ctx.Allocate(dx.tensor.shape(), dy.type());
  if (dx.add) Transfer(ctx, dx.tensor, sums);
  host::PoolGradient(problem, record, InFormat(ctx, dy, sums.format()), {sums, dx.add});
  Transfer(ctx, sums, dx.tensor);
}

}  // namespace

void Pool(const Context& ctx, const PoolProblem& problem, const Tensor& x, const Tensor& y,
          const PoolChoice& choice) {
  if (!HasPoolKernels(problem)) return PoolRowMajorCopy(ctx, problem, x, y, choice);
  Tensor record;
  if (choice.record != nullptr || choice.mask) {
    record = ctx.Allocate(y.shape(), ChannelsLast(DataType::kInt32));
  }
  if (choice.record != nullptr) *choice.record = record;
  if (y.count() == 0) return;

  const simd::Kernels& kernels = simd::ActiveKernels();
  const Index channels = y.shape()[1];
  const Index inputs = x.shape().count(2);
  const Index outputs = y.shape().count(2);
  const auto images = simd::RowsOf<const float>(x, channels);
  const auto results = simd::RowsOf<float>(y, channels);
  const auto choices = simd::RowsOf<std::int32_t>(record, channels);
  ForEachRange(y.count() / channels, 64 + channels * (1 + inputs / outputs / 4),
               [&](IndexRange range) {
                 WindowPixels window(problem);
                 for (Index i = range.first; i < range.last; ++i) {
                   window.MoveTo(i % outputs);
                   const simd::Window taps{window.pixels(), channels};
                   const simd::Rows<const float> image = images.From(i / outputs * inputs);
                   if (problem.method == PoolMethod::kAverage) {
                     kernels.window_average(taps, image, window.divisor(), results[i]);
                   } else {
                     kernels.window_maximum(taps, image, results[i], choices.From(i).data);
                   }
                 }
               });
  if (choice.mask) {
    std::ranges::copy(record.host<const std::int32_t>(), choice.mask.host<float>().begin());
  }
}

void PoolGradient(const Context& ctx, const PoolProblem& problem, const Tensor& record,
                  const Tensor& dy, const Destination& dx) {
  if (!HasPoolKernels(problem)) return UnpoolRowMajorCopy(ctx, problem, record, dy, dx);
  if (dx.tensor.count() == 0) return;
  const Index batch = dy.shape()[0];
  const Index channels = dy.shape()[1];
  const Index inputs = dx.tensor.shape().count(2);
  const Index outputs = dy.shape().count(2);
  const auto gradients = simd::RowsOf<const float>(dy, channels);
  const auto choices = simd::RowsOf<const std::int32_t>(record, channels);
  const auto sums = simd::RowsOf<float>(dx.tensor, channels);
  // Windows overlap, so threads take whole images, or if those are too few, runs of their channels.
  const Index slices_wanted = CeilDiv(ThreadsFor(dx.tensor.count()), batch);
  const Index width = RoundUp(CeilDiv(channels, slices_wanted), 16);
  const Index slices = CeilDiv(channels, width);
  ForEachRange(batch * slices, inputs * width, [&](IndexRange range) {
    WindowPixels window(problem);
    for (Index item = range.first; item < range.last; ++item) {
      const Index first = item % slices * width;
      const Index count = std::min(width, channels - first);
      const simd::Rows<float> image = sums.From(item / slices * inputs, first);
      for (Index pixel = 0; pixel < inputs && !dx.add; ++pixel) {
        std::fill_n(image[pixel], count, 0.0F);
      }
      for (Index output = 0; output < outputs; ++output) {
        const Index row = item / slices * outputs + output;
        const float* const gradient = gradients[row] + first;
        if (problem.method == PoolMethod::kAverage) {
          window.MoveTo(output);
          simd::ActiveKernels().spread_average({window.pixels(), count}, gradient, window.divisor(),
                                               image);
        } else if (const std::int32_t* const chosen = choices[row] + first; chosen[0] >= 0) {
          for (Index c = 0; c < count; ++c) image[chosen[c]][c] += gradient[c];
        }
      }
    }
  });
}

}  // namespace caffe::ops::fast_host
