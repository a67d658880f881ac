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

struct DepthwiseTiling {
  Index rows;  ///< 0 for a tile of one row that slides (sliding.clh).
  Index columns;
  Index width;  ///< At most: the tensors' alignment may allow less.
  Index groups_per_unit;

  bool slides() const { return rows == 0; }
  void ForEachField(auto field) {
    field("rows", rows);
    field("columns", columns);
    field("width", width);
    field("groups_per_unit", groups_per_unit);
  }
};

bool CanSlide(const DepthwiseAxes& axes) {
  return axes.columns.stride == 1 && axes.columns.dilation == 1 && axes.rows.kernel > 1;
}

/// A data gradient that slides is a convolution of dy with the reversed filter.
DepthwiseAxes AxesOfTiling(const ConvCall& call, const DepthwiseTiling& tiling) {
  DepthwiseAxes axes(call.problem);
  if (!tiling.slides() || call.direction != ConvDirection::kDataGradient) return axes;
  for (ConvAxis* axis : {&axes.rows, &axes.columns}) {
    *axis = {.input = axis->output(), .kernel = axis->kernel, .pad = axis->kernel - 1 - axis->pad};
  }
  return axes;
}

/// For 16-bit images, and up to 255 registers a work-item. Measured on an H200 with 3x3 and 5x5.
DepthwiseTiling RoomyDepthwiseTiling(const DepthwiseAxes& axes, ConvDirection direction) {
  const bool is_small = axes.taps() <= 9;
  if (axes.columns.stride == 1) {
    const bool is_wide = is_small && axes.columns.input > 28;
    if (is_wide && direction != ConvDirection::kWeightGradient) return {0, 4, 4, 8};
    return {0, 7, 2, 4};
  }
  if (direction == ConvDirection::kDataGradient) {
    return is_small ? DepthwiseTiling{4, 4, 4, 12} : DepthwiseTiling{8, 4, 2, 4};
  }
  return {2, 2, 4, is_small ? 4 : 2};
}

/// Measured on an H100 with 3x3 filters. The groups are as many as their registers let run at once.
DepthwiseTiling DefaultDepthwiseTiling(const DeviceInfo& device, const ConvCall& call) {
  const DepthwiseAxes axes(call.problem);
  if (device.is_gpu && CanSlide(axes) && axes.taps() > 25) {
    return {0, device.vendor == Vendor::kNvidia ? 7 : 2, 1, 4};
  }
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
  // 16-bit inputs wait in half the registers, which leaves room for a taller tile. Intel's
  // compiler spills that one.
  if (is_small && SizeOf(call.first.type()) == 2 && device.vendor != Vendor::kIntel) {
    return {4, 2, width, 4};
  }
  return is_small && for_weights ? DepthwiseTiling{2, 2, 2, 6} : DepthwiseTiling{2, 2, width, 4};
}

/// One call, cut into tiles.
class DepthwiseTiledCall {
 public:
  DepthwiseTiledCall(const DeviceInfo& device, const ConvCall& call, const DepthwiseTiling& tiling)
      : call_(call),
        tiling_(tiling),
        axes_(AxesOfTiling(call, tiling)),
        tiles_across_(Tiles(axes_.columns, tiling.columns)),
        tiles_down_(tiling.slides() ? StripsDown(device) : Tiles(axes_.rows, tiling.rows)),
        walk_(device, call.first.type(),
              {.rows = call.problem.batch * tiles_down_ * tiles_across_,
               .columns = call.problem.in_channels,
               .largest_group = 128,
               .tile = tiling.width == 1 && call.problem.in_channels % 32 == 0
                           ? std::optional<Index>(32)
                           : std::nullopt},
              std::min(tiling.width, AlignedWidth(call)), tiling.groups_per_unit),
        specialization_(walk_.specialization()) {
    specialization_.Define("FILTER_H", axes_.rows.kernel)
        .Define("FILTER_W", axes_.columns.kernel)
        .Define("STRIDE", axes_.columns.stride)
        .Define("DILATION", axes_.columns.dilation)
        .Define("SLIDES", tiling.slides() ? 1 : 0)
        .Define("FLIPS", tiling.slides() && is_backward() ? 1 : 0)
        .Define("TILE_H", std::max<Index>(tiling.rows, 1))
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

  bool is_backward() const { return call_.direction == ConvDirection::kDataGradient; }
  bool transposed() const { return is_backward() && !tiling_.slides(); }

  /// As few as give the device work, since each strip reads the rows around it again.
  Index StripsDown(const DeviceInfo& device) const {
    const Index items =
        call_.problem.batch * call_.problem.in_channels * tiles_across_ / tiling_.width;
    const Index wanted =
        device.compute_units * tiling_.groups_per_unit * 96 / std::max<Index>(items, 1);
    const Index rows = axes_.rows.output();
    return CeilDiv(rows,
                   CeilDiv(rows, std::clamp<Index>(wanted, 1, CeilDiv(rows, axes_.rows.kernel))));
  }

  Index Tiles(const ConvAxis& axis, Index side) const {
    return CeilDiv(transposed() ? axis.pad % axis.stride + axis.input : axis.output(), side);
  }

  const ConvCall& call_;
  DepthwiseTiling tiling_;
  DepthwiseAxes axes_;
  Index tiles_across_;
  Index tiles_down_;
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
    if (CanSlide(DepthwiseAxes(call.problem))) {
      for (const Index columns : {7, 4}) {
        for (const Index width : {1, 2, 4}) {
          variants.push_back(ToVariant(DepthwiseTiling{0, columns, width, 4}));
          variants.push_back(ToVariant(DepthwiseTiling{0, columns, width, 8}));
        }
      }
    }
    constexpr std::pair<Index, Index> kTiles[] = {{1, 2}, {2, 2}, {4, 2}, {7, 2}, {2, 4}, {2, 7}};
    for (const auto& [rows, columns] : kTiles) {
      for (const Index width : {2, 4}) {
        for (const Index groups_per_unit : {3, 4, 6, 12}) {
          variants.push_back(
              ToVariant(DepthwiseTiling{rows * step, columns * step, width, groups_per_unit}));
        }
      }
    }
    return variants;
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    const DepthwiseTiling tiling = call.variant.empty()
                                       ? DefaultDepthwiseTiling(ctx.device_info(), call)
                                       : FromVariant<DepthwiseTiling>(call.variant);
    if (ctx.notes != nullptr) {
      const std::string rows = tiling.slides() ? "sliding 1" : std::to_string(tiling.rows);
      ctx.Note(fmt::format("{} {}x{}", name(), rows, tiling.columns), call.problem.flops());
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
