#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "caffe/ops/conv/depthwise/depthwise.hpp"
#include "caffe/ops/conv/depthwise/geometry.hpp"
#include "caffe/ops/conv/split_sum.hpp"
#include "caffe/ops/map/channel_walk.hpp"
#include "caffe/tuning/gpu_family.hpp"

namespace caffe::ops {
namespace {

constexpr Kernel<ChannelWalk, DepthwiseAxes, Divisor, Divisor, In, In, Out, Out, Epilogue>
    kDepthwiseTiles{"ops/conv/depthwise/tiled_image.cl", "depthwise_tiles"};
constexpr Kernel<ChannelWalk, DepthwiseAxes, Divisor, Divisor, In, In, Out> kDepthwiseWeightTiles{
    "ops/conv/depthwise/tiled_weights.cl", "depthwise_weight_tiles"};

/// A ConvVariant holds these, in order.
struct DepthwiseTiling {
  Index rows;
  Index columns;
  Index width;  ///< At most: the tensors' alignment may allow less.
  Index groups_per_unit;
};

/// For 16-bit images, and up to 255 registers a work-item. Measured on an H200 with 3x3 and 5x5.
DepthwiseTiling RoomyDepthwiseTiling(const DepthwiseAxes& axes, ConvDirection direction) {
  const bool is_small = axes.taps() <= 9;
  if (axes.columns.stride == 1)
    return is_small ? DepthwiseTiling{4, 2, 4, 4} : DepthwiseTiling{2, 7, 2, 3};
  if (direction == ConvDirection::kDataGradient) {
    return is_small ? DepthwiseTiling{4, 4, 4, 12} : DepthwiseTiling{8, 4, 2, 4};
  }
  return {2, 2, 4, is_small ? 4 : 2};
}

/// Measured on an H100 with 3x3 filters. The groups are as many as their registers let run at once.
DepthwiseTiling DefaultDepthwiseTiling(const DeviceInfo& device, const ConvCall& call) {
  const DepthwiseAxes axes(call.problem);
  if (device.vendor == Vendor::kNvidia && SizeOf(call.first.type()) == 2 && axes.rows.input > 1 &&
      axes.taps() <= 25 && axes.columns.dilation == 1) {
    return RoomyDepthwiseTiling(axes, call.direction);
  }
  const bool is_small = axes.taps() <= 9 && axes.columns.dilation == 1;
  const bool for_weights = call.direction == ConvDirection::kWeightGradient;
  if (tuning::HasFewRegisters(device)) {
    const Index step = call.direction == ConvDirection::kDataGradient ? axes.columns.stride : 1;
    return {step, axes.columns.stride == 1 ? 2 : step, 2, 4};
  }
  const Index width = is_small ? 4 : 2;
  if (axes.columns.stride == 2) {
    if (call.direction == ConvDirection::kDataGradient) return {2, 4, width, 12};
    return {1, 2, width, for_weights ? 4 : 12};
  }
  if (axes.rows.input == 1) return {1, 4, width, 4};
  // 16-bit inputs wait in half the registers, which leaves room for a taller tile.
  if (is_small && SizeOf(call.first.type()) == 2) return {4, 2, width, 4};
  return is_small && for_weights ? DepthwiseTiling{2, 2, 2, 6} : DepthwiseTiling{2, 2, width, 4};
}

/// One call, cut into tiles.
class DepthwiseTiledCall {
 public:
  DepthwiseTiledCall(const DeviceInfo& device, const ConvCall& call, const DepthwiseTiling& tiling)
      : call_(call),
        axes_(call.problem),
        tiles_down_(Tiles(axes_.rows, tiling.rows)),
        tiles_across_(Tiles(axes_.columns, tiling.columns)),
        walk_(device, call.first.type(),
              {.rows = call.problem.batch * tiles_down_ * tiles_across_,
               .columns = call.problem.in_channels,
               .largest_group = 128},
              std::min(tiling.width, AlignedWidth(call)), tiling.groups_per_unit),
        specialization_(walk_.specialization()) {
    specialization_.Define("FILTER_H", axes_.rows.kernel)
        .Define("FILTER_W", axes_.columns.kernel)
        .Define("STRIDE", axes_.columns.stride)
        .Define("DILATION", axes_.columns.dilation)
        .Define("TILE_H", tiling.rows)
        .Define("TILE_W", tiling.columns)
        .Define("TRANSPOSED", transposed() ? 1 : 0);
  }

  void ComputeImage(const Context& ctx) {
    const Epilogue& epilogue = call_.epilogue;
    Tensor moments;
    if (epilogue.moments != nullptr) {
      moments = ctx.Allocate({walk_.parts(), 2, walk_.channels()}, RealTypeOf(call_.result.type()));
      *epilogue.moments = moments;
    }
    specialization_.Define("MOMENTS", moments ? 1 : 0)
        .Define("HAS_AFFINE", epilogue.scale || epilogue.shift ? 1 : 0)
        .Define("HAS_RESIDUAL", epilogue.residual ? 1 : 0)
        .Define("HAS_ACTIVATION", epilogue.activation.is_identity() ? 0 : 1);
    ctx.Launch(kDepthwiseTiles, specialization_, walk_.grid(), walk_, axes_, tiles_down_,
               tiles_across_, call_.first, call_.second, call_.result, moments, epilogue);
  }

  void SumWeightGradient(const Context& ctx) const {
    const Tensor& dw = call_.result;
    const Tensor partials = ctx.Allocate({walk_.parts(), dw.count()}, dw.type());
    ctx.Launch(kDepthwiseWeightTiles, specialization_, walk_.grid(), walk_, axes_, tiles_down_,
               tiles_across_, call_.first, call_.second, partials);
    FinishSplitSum(ctx, partials, dw.count(), call_.epilogue, dw);
  }

 private:
  static Index AlignedWidth(const ConvCall& call) {
    const Index channels = call.problem.in_channels;
    if (call.direction == ConvDirection::kWeightGradient) {
      return VectorWidth(channels, {call.first, call.second});
    }
    return VectorWidth(channels, {call.first, call.second, call.result, call.epilogue.scale,
                                  call.epilogue.shift, call.epilogue.residual});
  }

  bool transposed() const { return call_.direction == ConvDirection::kDataGradient; }

  Index Tiles(const ConvAxis& axis, Index side) const {
    return CeilDiv(transposed() ? axis.pad % axis.stride + axis.input : axis.output(), side);
  }

  const ConvCall& call_;
  DepthwiseAxes axes_;
  Index tiles_down_;
  Index tiles_across_;
  ChannelWalk walk_;
  Specialization specialization_;
};

class TiledDepthwise final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "depthwise_tiled"; }

  std::optional<std::string> Refusal(const Context& /*ctx*/, const ConvCall& call) const override {
    const ConvProblem& problem = call.problem;
    if (auto refusal = WhyNotDepthwise(problem)) return refusal;
    if (problem.out_channels != problem.in_channels) return "several outputs for each channel";
    const auto [rows, columns] = DepthwiseAxes(problem);
    if (rows.stride != columns.stride || rows.dilation != columns.dilation) {
      return "the axes differ in stride or dilation";
    }
    constexpr Index kLongestReach = 7;
    const Index reach = (std::max(rows.kernel, columns.kernel) - 1) * rows.dilation + 1;
    if (rows.stride > 2 || reach > kLongestReach) return "a tile's inputs exceed the registers";
    return std::nullopt;
  }

  /// Few registers hold no more than a plain 3x3 filter beside its patch.
  bool IsPreferred(const Context& ctx, const ConvCall& call) const override {
    const DepthwiseAxes axes(call.problem);
    return !tuning::HasFewRegisters(ctx.device_info()) ||
           (axes.taps() <= 9 && axes.columns.dilation == 1);
  }

  std::vector<ConvVariant> Variants(const Context& /*ctx*/, const ConvCall& call) const override {
    const Index step =
        call.direction == ConvDirection::kDataGradient ? call.problem.axes.back().stride : 1;
    std::vector<ConvVariant> variants;
    constexpr std::pair<Index, Index> kTiles[] = {{1, 2}, {2, 2}, {4, 2}, {7, 2}, {2, 4}, {2, 7}};
    for (const auto& [rows, columns] : kTiles) {
      for (const Index width : {2, 4}) {
        for (const Index groups_per_unit : {3, 4, 6, 12}) {
          variants.push_back({rows * step, columns * step, width, groups_per_unit});
        }
      }
    }
    return variants;
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    const auto& chosen = call.variant;
    const DepthwiseTiling tiling =
        chosen.empty() ? DefaultDepthwiseTiling(ctx.device_info(), call)
                       : DepthwiseTiling{chosen[0], chosen[1], chosen[2], chosen[3]};
    if (ctx.notes != nullptr) {
      ctx.Note(fmt::format("{} {}x{}", name(), tiling.rows, tiling.columns), call.problem.flops());
    }
    DepthwiseTiledCall tiled(ctx.device_info(), call, tiling);
    if (call.direction == ConvDirection::kWeightGradient) {
      tiled.SumWeightGradient(ctx);
    } else {
      tiled.ComputeImage(ctx);
    }
  }
};

}  // namespace

const ConvAlgorithm& TiledDepthwiseConvolution() {
  static const TiledDepthwise algorithm;
  return algorithm;
}

}  // namespace caffe::ops
