#include "caffe/ops/int8/int8.hpp"

#include <fmt/format.h>

#include "caffe/ops/int8/device/device.hpp"
#include "caffe/ops/int8/host/host.hpp"

namespace caffe::ops::int8 {

void Convert(Context& ctx, const Tensor& x, const Quantization& from, const Output& output) {
  if (x.count() == 0) return;
  if (ctx.on_plain_host()) return reference::Convert(x, from, output);
  if (ctx.on_host()) return host::Convert(host::BestKernels(), x, from, output);
  device::Convert(ctx, x, from, output);
}

bool ConvertsPlanes(const Context& ctx, const Shape& shape) {
  // With more, neighbouring items would read too many cache lines.
  constexpr Index kMostPlanes = 4;
  return !ctx.on_host() && shape.rank() > 2 && shape[1] <= kMostPlanes;
}

void Pool(Context& ctx, const PoolProblem& problem, const Tensor& x, const Quantization& from,
          const Output& output) {
  if (output.y.count() == 0) return;
  if (ctx.on_plain_host()) return reference::Pool(problem, x, from, output);
  PoolProblem planar = problem;
  planar.axes.resize(2);
  if (ctx.on_host()) return host::Pool(host::BestKernels(), planar, x, from, output);
  device::Pool(ctx, planar, x, from, output);
}

void JoinChannels(Context& ctx, std::span<const Tensor> parts, const Tensor& whole) {
  Index first = 0;
  for (const Tensor& part : parts) {
    if (part.count() > 0) {
      ctx.on_host() ? host::CopyChannels(part, whole, first)
                    : device::CopyChannels(ctx, part, whole, first);
    }
    first += part.shape()[1];
  }
}

void Convolve(Context& ctx, const ProductCall& call) {
  const Problem& problem = call.problem;
  if (problem.pixels() == 0) return;
  std::string algorithm = "reference";
  if (ctx.on_plain_host()) {
    reference::Convolve(call);
  } else if (ctx.on_host()) {
    host::Convolve(ctx, host::BestKernels(), call);
    if (ctx.notes != nullptr) algorithm = host::NameOfMethod(host::BestKernels(), problem);
  } else if (problem.is_depthwise()) {
    device::ConvolveDepthwise(ctx, call);
    algorithm = "depthwise";
  } else {
    const device::Variant variant = device::ChooseVariant(ctx, call);
    device::Multiply(ctx, variant, call);
    algorithm = variant.name();
  }
  const Index products = problem.pixels() * problem.out_channels * problem.depth();
  ctx.Note("int8 " + algorithm, 2 * static_cast<double>(products));
}

std::vector<std::byte> PackFilters(const Context& ctx, const Problem& problem,
                                   std::span<const std::int8_t> bytes) {
  if (ctx.on_plain_host()) return {std::as_bytes(bytes).begin(), std::as_bytes(bytes).end()};
  return ctx.on_host() ? host::PackFilters(host::BestKernels(), problem, bytes)
                       : device::PackFilters(problem, bytes);
}

std::string PackingKey(const Context& ctx, const Problem& problem) {
  if (ctx.on_plain_host()) return "reference";
  return fmt::format("{} c{} k{} g{} {}x{} s{} d{}x{} z{}",
                     ctx.on_host() ? host::NameOfMethod(host::BestKernels(), problem)
                                   : fmt::format("{}", fmt::ptr(ctx.device())),
                     problem.in_channels, problem.out_channels, problem.groups, problem.rows.kernel,
                     problem.columns.kernel, problem.rows.stride, problem.rows.dilation,
                     problem.columns.dilation, problem.zero_point);
}

}  // namespace caffe::ops::int8
