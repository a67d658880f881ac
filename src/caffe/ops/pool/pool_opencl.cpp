#include <algorithm>
#include <cstdint>

#include "caffe/ops/norm/channel_walk.hpp"
#include "caffe/ops/pool/pool.hpp"

namespace caffe::ops {
namespace {

/// A PoolAxis as an `axis_t`.
struct PoolAxisArgument {
  explicit PoolAxisArgument(const PoolAxis& axis)
      : input(static_cast<std::int32_t>(axis.input)),
        window(static_cast<std::int32_t>(axis.window)),
        pad(static_cast<std::int32_t>(axis.pad)),
        output(static_cast<std::int32_t>(axis.output)),
        // A lone window's stride is of no account, and this one tells backward that it is alone.
        stride(axis.output == 1 ? axis.window : axis.stride) {}
  void Bind(Arguments& arguments) const { arguments.AddPlain(*this); }

  std::int32_t input;
  std::int32_t window;
  std::int32_t pad;
  std::int32_t output;
  Divisor stride;
};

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
  const PoolAxis& rows = problem.rows;
  const PoolAxis& columns = problem.columns;
  return rows.window == columns.window && rows.stride == columns.stride && rows.window <= 3 &&
         rows.stride <= 2;
}

bool CoversImage(const PoolAxis& axis) {
  return axis.output == 1 && axis.pad == 0 && axis.window >= axis.input;
}

/// A choice is recorded as its place in the window, which one byte usually holds.
DataType PoolRecordType(const PoolProblem& problem) {
  return problem.rows.window * problem.columns.window <= 256 ? DataType::kUint8 : DataType::kInt32;
}

Specialization PoolSpecialization(const PoolProblem& problem, DataType type, Index width,
                                  const Tensor& record) {
  const bool fixed = HasFixedWindow(problem);
  Specialization specialization(type);
  specialization.Define("WIDTH", width)
      .Define("METHOD", static_cast<Index>(problem.method))
      .Define("WINDOW", fixed ? problem.rows.window : 0)
      .Define("STRIDE", fixed ? problem.rows.stride : 0)
      .Define("RECORD_BYTES", record ? SizeOf(record.type()) : 0);
  return specialization;
}

}  // namespace

void Pool(Context& ctx, const PoolProblem& problem, const Tensor& x, const Tensor& y,
          const PoolChoice& choice) {
  if (ctx.on_host()) return host::Pool(ctx, problem, x, y, choice);
  Tensor record;
  if (choice.record != nullptr) {
    record = *choice.record = ctx.Allocate(y.shape(), ChannelsLast(PoolRecordType(problem)));
  }
  if (y.count() == 0) return;

  const Index channels = x.shape()[1];
  const Index width = VectorWidth(channels, {x, y, choice.mask});
  if (problem.method == PoolMethod::kAverage && CoversImage(problem.rows) &&
      CoversImage(problem.columns)) {
    const ChannelWalk walk(ctx.device_info(), x.type(), ChannelWalk::Over(x, /*per_sample=*/true),
                           width, ChannelWalk::kOnePart);
    return ctx.Launch(kAverageImages, walk.specialization(), walk.grid(), walk, x, y);
  }
  const Index count = y.count() / width;
  Specialization specialization = PoolSpecialization(problem, x.type(), width, record);
  specialization.Define("MASKED", choice.mask ? 1 : 0);
  ctx.Launch(kPoolForward, specialization, Grid::Items(count), count, channels / width,
             problem.columns.output, problem.rows.output, PoolAxisArgument(problem.rows),
             PoolAxisArgument(problem.columns), x, y, record, choice.mask, choice.key);
}

void PoolGradient(Context& ctx, const PoolProblem& problem, const Tensor& record, const Tensor& dy,
                  const Destination& dx) {
  if (ctx.on_host()) return host::PoolGradient(problem, record, dy, dx);
  if (dx.tensor.count() == 0) return;

  const Index channels = dy.shape()[1];
  const Index width = VectorWidth(channels, {dy, dx.tensor});
  const Index cell = HasFixedWindow(problem) ? 2 : 1;  // CELL in pool_gradient.cl.
  const auto cells = [&](const PoolAxis& axis) {
    return CeilDiv(axis.pad % cell + axis.input, cell);
  };
  const Index count =
      dy.shape()[0] * cells(problem.rows) * cells(problem.columns) * channels / width;
  ctx.Launch(kPoolBackward, PoolSpecialization(problem, dy.type(), width, record),
             Grid::Items(count), count, channels / width, cells(problem.columns),
             cells(problem.rows), PoolAxisArgument(problem.rows), PoolAxisArgument(problem.columns),
             record, dy, dx.tensor, dx.add ? 1 : 0);
}

}  // namespace caffe::ops
