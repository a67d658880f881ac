#include "caffe/ops/conv/tensor_core/tma/plan.hpp"
#include "caffe/ops/int8/device/arguments.hpp"
#include "caffe/ops/int8/device/device.hpp"
#include "caffe/ops/int8/device/restated.hpp"

namespace caffe::ops::int8::device {
namespace {

using tensor_core::MatrixUnit;
using tensor_core::TmaPlan;
using tensor_core::TmaProblem;
using tensor_core::TmaTeam;

constexpr Kernel<Plain<tensor_core::TmaGeometry>, Plain<tensor_core::TmaImageMaps>, Index, In, In,
                 In, In, Out, OutputArgument>
    kMultiplyByTma{"ops/int8/device/tma_product.cl", "multiply_by_tma"};

TmaTeam TeamOf(const Variant& variant) {
  return {variant.is_emulated ? MatrixUnit::kEmulated : MatrixUnit::kWgmma,
          variant.tile_pixels / 64, variant.tile_filters};
}

Specialization SpecializationOf(const Variant& variant) {
  return TeamOf(variant).Specialize(DataType::kUint8, variant.step_bytes / 32);
}

/// The accelerator pads with zeros, so any other zero point takes a padded copy.
Restated RestatedForTma(const Problem& problem) { return {problem, problem.zero_point != 0}; }

TmaProblem TmaProblemOf(const Problem& problem, const Output& output) {
  const auto window = [](const Axis& axis) {
    return tensor_core::TmaWindow{axis.input, axis.output, axis.kernel,
                                  -axis.pad,  axis.stride, axis.dilation};
  };
  return {ConvDirection::kForward, 1,
          problem.batch,           problem.in_channels,
          problem.out_channels,    window(problem.rows),
          window(problem.columns), output.epilogue.residual.has_value()};
}

}  // namespace

std::optional<Variant> TmaVariantFor(const DeviceInfo& device, const ProductCall& call) {
  const Output& output = call.output;
  const Restated restated = RestatedForTma(call.problem);
  const TmaProblem problem = TmaProblemOf(restated.problem(), output);
  const Index offsets = call.x.offset() | output.y.offset() | output.residual.offset();
  if (restated.problem().groups > 1 || !output.epilogue.result || !problem.fits_maps() ||
      offsets % kChunkBytes != 0) {
    return std::nullopt;
  }
  const tensor_core::TmaChoice choice = RankTmaChoices(device, problem).front();
  return Variant{.unit = Unit::kWgmma,
                 .tile_pixels = choice.team.m(),
                 .tile_filters = choice.team.n,
                 .step_bytes = 32 * TmaPlan(device, problem, choice).used_slices(),
                 .is_emulated = choice.team.unit == MatrixUnit::kEmulated};
}

std::optional<std::string> TmaRefusal(Device& device, const Variant& variant) {
  return device.Refusal(kMultiplyByTma, SpecializationOf(variant), TeamOf(variant).threads());
}

void MultiplyByTma(Context& ctx, const Variant& variant, const ProductCall& call) {
  const Restated restated = RestatedForTma(call.problem);
  const Problem& problem = restated.problem();
  const TmaPlan plan(ctx.device_info(), TmaProblemOf(problem, call.output), {TeamOf(variant)});
  const Tensor source = restated.Source(ctx, call.x);
  ctx.Launch(kMultiplyByTma, SpecializationOf(variant), plan.grid(),
             plan.Geometry(tensor_core::StartsAtEnd(source, call.output.y)),
             plan.ImageMaps(restated.filter_bytes(), 0), problem.zero_point, source, call.packed,
             call.factors, call.offsets, ctx.Allocate({plan.map_words()}, DataType::kInt32),
             call.output);
}

}  // namespace caffe::ops::int8::device
