#include "caffe/ops/conv/implicit_gemm/geometry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "caffe/ops/conv/split_sum.hpp"

namespace caffe::ops {
namespace {

// The OUTPUT_ constants of geometry.clh.
constexpr Index kOutputFinal = 0;
constexpr Index kOutputSums = 1;
constexpr Index kOutputAddedSums = 2;

/// Every extent and pitch is at most a tensor's count, which fits.
std::int32_t GemmInt(Index value) { return static_cast<std::int32_t>(value); }

/// The part of an axis that does not depend on the axes inside it.
GemmGeometry::Axis GemmAxisOf(const ConvAxis& from, ConvDirection direction) {
  if (direction != ConvDirection::kDataGradient) {
    return {.pixels = from.output(),
            .taps = from.kernel,
            .extent = GemmInt(from.input),
            .stride = GemmInt(from.stride),
            .origin = GemmInt(-from.pad),
            .step = GemmInt(from.dilation)};
  }
  const Index common = std::gcd(from.stride, from.dilation);
  const Index tap_step = from.stride / common;
  const Index taps = CeilDiv(from.kernel, tap_step);
  return {.pixels = CeilDiv(from.input, from.stride),
          .taps = taps,
          .fewer_taps = std::max<Index>(taps - 1, 1),
          .phases = from.stride,
          .extent = GemmInt(from.output()),
          .stride = 1,
          .origin = GemmInt(from.pad),
          .step = GemmInt(-from.dilation / common),
          .dilation = GemmInt(from.dilation),
          .size = GemmInt(from.kernel),
          .tap_step = GemmInt(tap_step),
          .target_extent = GemmInt(from.input)};
}

}  // namespace

ImplicitGemm::ImplicitGemm(const ConvCall& call) : direction(call.direction) {
  const ConvProblem& problem = call.problem;
  const bool backward = direction == ConvDirection::kDataGradient;
  const Index source_channels = backward ? problem.out_channels : problem.in_channels;
  const Index dense_channels = backward ? problem.in_channels : problem.out_channels;
  const bool is_pointwise = problem.is_pointwise();
  const Index given_axes = is_pointwise ? 0 : std::ssize(problem.axes);
  axes = is_pointwise ? 0 : std::max<Index>(given_axes, 2);

  Index pixels = is_pointwise ? call.first.count() / source_channels : problem.batch;
  Index taps = 1;
  Index phases = 1;
  Index pitch = source_channels;
  Index filter_pitch = problem.in_channels / problem.groups;
  Index target_pitch = dense_channels;
  // Innermost first; axes of one pixel fill the rest.
  for (Index i = 0; i < std::max<Index>(axes, 2); ++i) {
    const ConvAxis from = i < given_axes ? problem.axes[given_axes - 1 - i] : ConvAxis{};
    GemmGeometry::Axis& axis = geometry.axes.at(i) = GemmAxisOf(from, direction);
    axis.pitch = GemmInt(pitch);
    axis.filter_pitch = GemmInt(filter_pitch);
    axis.target_pitch = GemmInt(target_pitch);
    pitch *= axis.extent;
    filter_pitch *= from.kernel;
    target_pitch *= axis.target_extent;
    pixels *= axis.pixels.value;
    taps *= axis.taps.value;
    phases *= axis.phases.value;
  }
  geometry.channels = source_channels / problem.groups;
  geometry.groups = problem.groups;
  geometry.phases = phases;
  geometry.pixels = GemmInt(pixels);
  geometry.image_pitch = GemmInt(pitch);
  geometry.dense_channels = GemmInt(dense_channels / problem.groups);
  geometry.filter_size = GemmInt(filter_pitch);
  geometry.target_image_pitch = GemmInt(target_pitch);

  const bool to_weights = direction == ConvDirection::kWeightGradient;
  const Index window = taps * geometry.channels.value;
  rows = to_weights ? geometry.dense_channels : pixels;
  columns = to_weights ? window : geometry.dense_channels;
  depth = to_weights ? pixels : window;
  mean_depth =
      backward ? problem.weight_shape().count(2) * geometry.channels.value / phases : depth;
  products = problem.groups * phases;
}

std::optional<std::string> ImplicitGemm::Refusal(const ConvCall& call) {
  if (std::ssize(call.problem.axes) > kMaxGemmAxes) {
    return fmt::format("it takes at most {} spatial axes", kMaxGemmAxes);
  }
  if (call.direction == ConvDirection::kDataGradient) return WhyNotByPhases(call.problem);
  return std::nullopt;
}

Specialization ImplicitGemm::Specialize(Specialization specialization, bool general) const {
  const bool phased =
      direction == ConvDirection::kDataGradient && (general || geometry.phases.value > 1);
  specialization.Define("DIRECTION", static_cast<Index>(direction))
      .Define("AXES", general ? std::max<Index>(axes, 2) : axes)
      .Define("PHASED", phased ? 1 : 0);
  return specialization;
}

GemmOutput::GemmOutput(const Context& ctx, const ConvCall& call, Index splits)
    : call_(call), splits_(splits) {
  if (splits > 1) {
    sums_ = ctx.Allocate({splits, call.result.count()}, RealTypeOf(call.result.type()));
  } else if (call.direction == ConvDirection::kWeightGradient) {
    sums_ = call.result;
  }
}

Tensor GemmOutput::AllocateMoments(const Context& ctx, Index parts) const {
  Tensor* const moments = call_.epilogue.moments;
  if (moments == nullptr || call_.direction != ConvDirection::kForward || !is_final()) return {};
  *moments = ctx.Allocate({parts, 2, call_.result_channels()}, RealTypeOf(call_.result.type()));
  return *moments;
}

void GemmOutput::Bind(Arguments& arguments) const {
  const Tensor none;
  Gapped(is_final() ? call_.result : none).Bind(arguments);
  Divisor(call_.result_channels()).Bind(arguments);
  Out(sums_).Bind(arguments);
  arguments.AddIndex(call_.result.count());
  const bool adds = splits_ == 1 && call_.epilogue.residual;
  const Index of_sums = adds ? kOutputAddedSums : kOutputSums;
  arguments.AddIndex(is_final() ? kOutputFinal : of_sums);
  (is_final() ? call_.epilogue : Epilogue{}).Bind(arguments);
}

void GemmOutput::Finish(const Context& ctx) const {
  if (splits_ == 1) return;
  FinishSplitSum(ctx, sums_, call_.result_channels(), call_.epilogue, call_.result);
}

}  // namespace caffe::ops
