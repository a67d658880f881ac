#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>

#include "caffe/ops/map/channel_walk.hpp"
#include "caffe/ops/pool/pool.hpp"
#include "caffe/ops/simd/dispatch.hpp"

namespace caffe::ops {
namespace {

/// A PoolAxis as an `axis_t`.
struct PoolAxisArgument {
  explicit PoolAxisArgument(const PoolAxis& axis)
      : input(static_cast<std::int32_t>(axis.input)),
        window(static_cast<std::int32_t>(axis.window)),
        pad(static_cast<std::int32_t>(axis.pad)),
        output(static_cast<std::int32_t>(axis.output)),
        // A lone window's stride is free. This one spares backward a search for its neighbours.
        stride(axis.output == 1 ? axis.window : axis.stride) {}
  void Bind(Arguments& arguments) const { arguments.AddPlain(*this); }

  std::int32_t input;
  std::int32_t window;
  std::int32_t pad;
  std::int32_t output;
  Divisor stride;
};

/// A PoolAxis as a `general_axis_t`.
struct GeneralPoolAxis {
  Divisor input, output, window, stride, dilation, output_period, tap_period;
  std::int32_t pad = 0;
};
struct GeneralPoolAxes {
  std::array<GeneralPoolAxis, kMaxPoolAxes> axis;
};

GeneralPoolAxes GeneralAxesOf(const PoolProblem& problem) {
  GeneralPoolAxes axes;
  std::ranges::transform(problem.axes, axes.axis.begin(), [](const PoolAxis& axis) {
    const Index common = std::gcd(axis.stride, axis.dilation);
    return GeneralPoolAxis{.input = axis.input,
                           .output = axis.output,
                           .window = axis.window,
                           .stride = axis.stride,
                           .dilation = axis.dilation,
                           .output_period = axis.dilation / common,
                           .tap_period = axis.stride / common,
                           .pad = static_cast<std::int32_t>(axis.pad)};
  });
  return axes;
}

constexpr Kernel<Index, Divisor, Plain<GeneralPoolAxes>, In, Out, Out, Out, Plain<RandomKey>>
    kGeneralPoolForward{"ops/pool/pool_general.cl", "general_pool_forward"};
constexpr Kernel<Index, Divisor, Plain<GeneralPoolAxes>, In, In, Out, Index> kGeneralPoolBackward{
    "ops/pool/pool_general.cl", "general_pool_backward"};
constexpr Kernel<Index, Divisor, Divisor, Divisor, PoolAxisArgument, PoolAxisArgument, In, Out, Out,
                 Out, Plain<RandomKey>>
    kPoolForward{"ops/pool/pool.cl", "pool_forward"};
constexpr Kernel<Index, Divisor, Divisor, Divisor, PoolAxisArgument, PoolAxisArgument, In, In, Out,
                 Index>
    kPoolBackward{"ops/pool/pool_gradient.cl", "pool_backward"};
constexpr Kernel<ChannelWalk, In, Out> kAverageImages{"ops/pool/average_images.cl",
                                                      "average_images"};

/// Small square windows get programs of their own, with their loops unrolled.
bool HasFixedWindow(const PoolProblem& problem) {
  if (!problem.is_planar()) return false;
  const PoolAxis& rows = problem.axes[0];
  const PoolAxis& columns = problem.axes[1];
  return rows.window == columns.window && rows.stride == columns.stride && rows.window <= 3 &&
         rows.stride <= 2;
}

/// So do those of lines and volumes: pool_general.cl's WINDOWS or STRIDES.
Index FixedPoolSizes(const PoolProblem& problem, Index PoolAxis::*size) {
  const auto is_small = [](const PoolAxis& axis) {
    return axis.window <= 3 && axis.stride <= 3 && axis.dilation == 1;
  };
  if (problem.axes.size() > 3 || !std::ranges::all_of(problem.axes, is_small)) return 0;
  Index sizes = 0;
  for (size_t a = 0; a < problem.axes.size(); ++a) sizes |= problem.axes[a].*size << 2 * a;
  return sizes;
}

bool CoversImage(const PoolAxis& axis) {
  return axis.output == 1 && axis.pad == 0 && axis.dilation == 1 && axis.window >= axis.input;
}

/// A choice is recorded as its place in the window, which one byte usually holds.
DataType PoolRecordType(const PoolProblem& problem) {
  Index taps = 1;
  for (const PoolAxis& axis : problem.axes) taps *= axis.window;
  return taps <= 256 ? DataType::kUint8 : DataType::kInt32;
}

Specialization PoolSpecialization(const PoolProblem& problem, DataType type, Index width,
                                  const Tensor& record) {
  const bool fixed = HasFixedWindow(problem);
  Specialization specialization(type);
  specialization.Define("WIDTH", width)
      .Define("METHOD", static_cast<Index>(problem.method))
      .Define("WINDOW", fixed ? problem.axes[0].window : 0)
      .Define("STRIDE", fixed ? problem.axes[0].stride : 0)
      .Define("RECORD_BYTES", record ? SizeOf(record.type()) : 0);
  if (!problem.is_planar()) {
    specialization.Define("RANK", std::ssize(problem.axes))
        .Define("WINDOWS", FixedPoolSizes(problem, &PoolAxis::window))
        .Define("STRIDES", FixedPoolSizes(problem, &PoolAxis::stride));
  }
  return specialization;
}

}  // namespace

void Pool(Context& ctx, const PoolProblem& problem, const Tensor& x, const Tensor& y,
          const PoolChoice& choice) {
  if (TakesFastHost(ctx, x)) return fast_host::Pool(ctx, problem, x, y, choice);
  if (ctx.on_host()) return host::Pool(ctx, problem, x, y, choice);
  Tensor record;
  if (choice.record != nullptr) {
    record = *choice.record = ctx.Allocate(y.shape(), ChannelsLast(PoolRecordType(problem)));
  }
  if (y.count() == 0) return;

  const Index channels = x.shape()[1];
  const Index width = VectorWidth(channels, {x, y, choice.mask});
  if (problem.method == PoolMethod::kAverage && std::ranges::all_of(problem.axes, CoversImage)) {
    const ChannelWalk walk(ctx.device_info(), x.type(), ChannelWalk::Over(x, /*per_sample=*/true),
                           width, ChannelWalk::kOnePart);
    return ctx.Launch(kAverageImages, walk.specialization(), walk.grid(), walk, x, y);
  }
  const Index count = y.count() / width;
  Specialization specialization = PoolSpecialization(problem, x.type(), width, record);
  if (!problem.is_planar()) {
    return ctx.Launch(kGeneralPoolForward, specialization, Grid::Items(count), count,
                      channels / width, GeneralAxesOf(problem), x, y, record, choice.mask,
                      choice.key);
  }
  const PoolAxis& rows = problem.axes[0];
  const PoolAxis& columns = problem.axes[1];
  specialization.Define("MASKED", choice.mask ? 1 : 0);
  ctx.Launch(kPoolForward, specialization, Grid::Items(count), count, channels / width,
             columns.output, rows.output, PoolAxisArgument(rows), PoolAxisArgument(columns), x, y,
             record, choice.mask, choice.key);
}

void PoolGradient(Context& ctx, const PoolProblem& problem, const Tensor& record, const Tensor& dy,
                  const Destination& dx) {
  if (TakesFastHost(ctx, dy)) return fast_host::PoolGradient(ctx, problem, record, dy, dx);
  if (ctx.on_host()) return host::PoolGradient(problem, record, dy, dx);
  if (dx.tensor.count() == 0) return;

  const Index channels = dy.shape()[1];
  const Index width = VectorWidth(channels, {dy, dx.tensor});
  const Specialization specialization = PoolSpecialization(problem, dy.type(), width, record);
  if (!problem.is_planar()) {
    const Index count = dx.tensor.count() / width;
    return ctx.Launch(kGeneralPoolBackward, specialization, Grid::Items(count), count,
                      channels / width, GeneralAxesOf(problem), record, dy, dx.tensor,
                      dx.add ? 1 : 0);
  }
  const PoolAxis& rows = problem.axes[0];
  const PoolAxis& columns = problem.axes[1];
  const Index cell = HasFixedWindow(problem) ? 2 : 1;  // CELL in pool_gradient.cl.
  const auto cells = [&](const PoolAxis& axis) {
    return CeilDiv(axis.pad % cell + axis.input, cell);
  };
  const Index count = dy.shape()[0] * cells(rows) * cells(columns) * channels / width;
  ctx.Launch(kPoolBackward, specialization, Grid::Items(count), count, channels / width,
             cells(columns), cells(rows), PoolAxisArgument(rows), PoolAxisArgument(columns), record,
             dy, dx.tensor, dx.add ? 1 : 0);
}

}  // namespace caffe::ops
