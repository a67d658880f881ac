#include <numeric>

#include "caffe/ops/int8/device/arguments.hpp"
#include "caffe/ops/int8/device/device.hpp"

namespace caffe::ops::int8::device {
namespace {

constexpr std::string_view kElementsFile = "ops/int8/device/elements.cl";
using StepsArgument = Plain<Finish::Steps>;

constexpr Kernel<Index, StepsArgument, In, In, OutputArgument> kConvert{kElementsFile, "convert"};
constexpr Kernel<Index, Divisor, Divisor, In, OutputArgument> kConvertPlanes{kElementsFile,
                                                                             "convert_planes"};
constexpr Kernel<Index, Divisor, Index, Index, In, Out> kCopyChannels{kElementsFile,
                                                                      "copy_channels"};
using PoolKernel =
    Kernel<Index, Divisor, DeviceAxis, DeviceAxis, StepsArgument, In, OutputArgument>;
constexpr PoolKernel kMaxPool{kElementsFile, "max_pool"};
constexpr PoolKernel kAveragePool{kElementsFile, "average_pool"};
constexpr Kernel<Index, Divisor, Divisor, DeviceAxis, DeviceAxis, Index, In, In, In, In,
                 OutputArgument>
    kDepthwise{kElementsFile, "depthwise"};
constexpr Kernel<Index, Divisor, Divisor, DeviceAxis, DeviceAxis, Index, In, Out> kFoldWindows{
    kElementsFile, "fold_windows"};

/// The kernel's STRIP.
constexpr Index kStrip = 4;

/// Tensors that these ops made start at offset 0, so only `x` can be misaligned.
Index WidthFor(Index extent, const Tensor& x) {
  return std::gcd(extent, x.offset()) % 4 == 0 ? 4 : 1;
}

Specialization OfWidth(Index width) {
  return Specialization(DataType::kFloat).Define("WIDTH", width);
}

DeviceAxis AxisOfPooling(const PoolAxis& axis) {
  return DeviceAxis({axis.input, axis.window, axis.stride, axis.pad, axis.dilation, axis.output});
}

}  // namespace

void Convert(Context& ctx, const Tensor& x, const Quantization& from, const Output& output) {
  const Index width = WidthFor(x.count(), x);
  const Index vectors = x.count() / width;
  const bool has_bytes = x.type() == DataType::kUint8;
  if (!has_bytes && x.layout() == Layout::kRowMajor && x.shape().rank() > 2) {
    return ctx.Launch(kConvertPlanes, OfWidth(width), Grid::Items(vectors), vectors, x.shape()[1],
                      x.shape().count(2), x, output);
  }
  ctx.Launch(kConvert, OfWidth(width), Grid::Items(vectors), vectors,
             has_bytes ? Finish::StepsOf(Rounding{from}) : Finish::Steps(),
             has_bytes ? x : Tensor(), has_bytes ? Tensor() : x, output);
}

void Pool(Context& ctx, const PoolProblem& problem, const Tensor& x, const Quantization& from,
          const Output& output) {
  const Index channels = x.shape()[1];
  const bool is_max = problem.method == PoolMethod::kMax;
  const Index width =
      is_max && std::gcd(channels, x.offset()) % 16 == 0 ? 16 : WidthFor(channels, x);
  const Index vectors = output.y.count() / width;
  ctx.Launch(is_max ? kMaxPool : kAveragePool, OfWidth(width), Grid::Items(vectors), vectors,
             channels / width, AxisOfPooling(problem.axes[0]), AxisOfPooling(problem.axes[1]),
             Finish::StepsOf(Rounding{from}), x, output);
}

void CopyChannels(Context& ctx, const Tensor& part, const Tensor& whole, Index first) {
  const Index channels = part.shape()[1];
  const Index pitch = whole.shape()[1];
  const Index width = WidthFor(std::gcd(std::gcd(channels, pitch), first), part);
  const Index vectors = part.count() / width;
  ctx.Launch(kCopyChannels, OfWidth(width), Grid::Items(vectors), vectors, channels / width, pitch,
             first, part, whole);
}

void ConvolveDepthwise(Context& ctx, const ProductCall& call) {
  const Problem& problem = call.problem;
  const Index width = WidthFor(problem.in_channels, call.x);
  const Index vectors = problem.in_channels / width;
  const Index strips = CeilDiv(problem.columns.output, kStrip);
  const Index items = problem.batch * problem.rows.output * strips * vectors;
  ctx.Launch(kDepthwise, OfWidth(width), Grid::Items(items), items, vectors, strips,
             DeviceAxis(problem.rows), DeviceAxis(problem.columns), problem.zero_point, call.x,
             call.packed, call.factors, call.offsets, call.output);
}

void FoldWindows(Context& ctx, const Problem& problem, const Tensor& x, const Tensor& folded) {
  const Index chunks = folded.count() / 16;
  ctx.Launch(kFoldWindows, OfWidth(4), Grid::Items(chunks), chunks,
             folded.shape()[1] / 16 / problem.rows.kernel, problem.in_channels,
             DeviceAxis(problem.rows), DeviceAxis(problem.columns), problem.zero_point, x, folded);
}

}  // namespace caffe::ops::int8::device
