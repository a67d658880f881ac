#include "caffe/ops/conv/spatial/spatial.hpp"

#include <algorithm>

#include "caffe/base/error.hpp"
#include "caffe/ops/conv/depthwise/geometry.hpp"
#include "caffe/ops/conv/spatial/plan.hpp"

namespace caffe::ops {
namespace {

constexpr Kernel<Plain<GemmGeometry>, Index, Divisor, Divisor, Divisor, Index, In, Out>
    kPackSpatialFilters{"ops/conv/spatial/pack.cl", "pack_spatial_filters"};
constexpr Kernel<Plain<GemmGeometry>, Divisor, Divisor, Divisor, Index, Index, Index, In, In,
                 GemmOutput>
    kSpatialImage{"ops/conv/spatial/image.cl", "spatial_image"};
constexpr Kernel<Plain<GemmGeometry>, Divisor, Index, Divisor, Divisor, Index, Index, In, In,
                 GemmOutput>
    kSpatialWeights{"ops/conv/spatial/weights.cl", "spatial_weights"};

/// One call by one plan.
class SpatialRun {
 public:
  SpatialRun(const Context& ctx, const ConvCall& call, const ImplicitGemm& gemm,
             const SpatialPlan& plan)
      : ctx_(ctx), call_(call), gemm_(gemm), plan_(plan), tiling_(gemm, plan) {}

  /// Why the driver will not run it, if it will not.
  std::optional<std::string> Refusal() const {
    const KernelName kernel =
        tiling_.to_weights ? KernelName(kSpatialWeights) : KernelName(kSpatialImage);
    return ctx_.device()->Refusal(kernel, Specialize(), plan_.tile.items());
  }

  void Run() const {
    const GemmOutput output(ctx_, call_, plan_.splits);
    const Grid grid = Grid::Groups(tiling_.work_groups * plan_.splits, plan_.tile.items());
    if (tiling_.to_weights) {
      ctx_.Launch(kSpatialWeights, Specialize(), grid, gemm_.geometry, tiling_.tile_runs,
                  tiling_.tiles(), tiling_.row_tiles, tiling_.span_blocks, tiling_.span,
                  CeilDiv(gemm_.depth, plan_.splits), call_.first, call_.second, output);
    } else {
      ctx_.Launch(kSpatialImage, Specialize(), grid, gemm_.geometry, tiling_.blocks,
                  tiling_.tile_runs, tiling_.line_tiles, gemm_.depth,
                  RoundUp(CeilDiv(channels(), plan_.splits), plan_.tile.lanes), zeros(),
                  call_.first, PackFilters(), output);
    }
    output.Finish(ctx_);
  }

 private:
  Index channels() const { return gemm_.geometry.channels.value; }
  /// Enough for a pixel of padding, and whole cache lines.
  Index zeros() const { return RoundUp(channels(), 32); }

  /// Where a CPU emulates sub-groups, building a program takes longer than most runs of it.
  bool SharesPrograms() const {
    return !ctx_.device_info().is_gpu && plan_.mapping != SubGroupMapping::kIntel;
  }

  /// How many of a lane's columns are neighbours. Intel's block reads deal out single elements.
  Index Width() const {
    if (plan_.mapping == SubGroupMapping::kIntel || SharesPrograms()) return 1;
    const Epilogue& epilogue = call_.epilogue;
    const Index lane_columns = plan_.tile.lane_columns;
    const Index width =
        tiling_.to_weights
            ? VectorWidth(channels() | lane_columns, {call_.result, call_.first})
            : VectorWidth(gemm_.columns | lane_columns,
                          {call_.result, epilogue.scale, epilogue.shift, epilogue.residual});
    return width >= 4 ? 4 : 1;
  }

  /// Intel's block reads of 16-bit elements must start on a whole word.
  bool ReadsShortBlocks() const {
    const Index of_dy = tiling_.to_weights ? gemm_.rows | call_.second.offset() : 0;
    return plan_.mapping == SubGroupMapping::kIntel && SizeOf(call_.first.type()) == 2 &&
           (channels() | call_.first.offset() | of_dy) % 2 == 0 &&
           ctx_.device_info().HasExtension("cl_intel_subgroups_short");
  }

  Specialization Specialize() const {
    const SpatialTile& tile = plan_.tile;
    const Index width = Width();
    Specialization specialization = gemm_.Specialize(call_.first.type(), SharesPrograms());
    specialization.Define("MAPPING", static_cast<Index>(plan_.mapping))
        .Define("LANES", tile.lanes)
        .Define("SUB_GROUPS", tile.sub_groups)
        .Define("ROWS", tile.rows)
        .Define("VECTORS", tile.lane_columns / width)
        .Define("WIDTH", width);
    if (ReadsShortBlocks()) specialization.Define("SHORT_BLOCKS", 1);
    if (tiling_.to_weights) return DefinePanels(specialization, tile.lane_columns / width);
    const GemmGeometry::Axis& inner = gemm_.geometry.axes[0];
    return specialization.Define("TAPS", plan_.direct ? inner.taps.value : 1)
        .Define("STRIDE", plan_.direct ? inner.stride : 1)
        .Define("STEP", plan_.direct ? inner.step : 1);
  }

  /// A GPU's registers hold the whole tile, and a CPU's twelve of its vectors.
  Specialization& DefinePanels(Specialization& specialization, Index vectors) const {
    constexpr Index kCpuPanelSums = 12;
    const bool is_gpu = ctx_.device_info().is_gpu;
    const Index panel_vectors = is_gpu || vectors % 2 != 0 ? vectors : 2;
    return specialization.Define("CHUNK", plan_.tile.chunk)
        .Define("ROW_PANELS", is_gpu ? 1 : CeilDiv(plan_.tile.rows * panel_vectors, kCpuPanelSums))
        .Define("PANEL_VECTORS", panel_vectors);
  }

  Tensor PackFilters() const {
    const Index run = ctx_.device_info().is_gpu ? 8 : 128;
    const Index runs = CeilDiv(channels(), run);
    const Index taps = gemm_.depth / channels();
    const Index blocks = gemm_.products * tiling_.blocks;
    const Index columns = plan_.tile.columns();
    Tensor packed =
        ctx_.Allocate({zeros() + blocks * gemm_.depth * columns}, RealTypeOf(call_.first.type()));
    ctx_.Launch(kPackSpatialFilters, gemm_.Specialize(call_.first.type(), true),
                Grid::Groups(runs * taps * blocks, columns), gemm_.geometry, run, runs, taps,
                tiling_.blocks, zeros(), call_.second, packed);
    return packed;
  }

  const Context& ctx_;
  const ConvCall& call_;
  const ImplicitGemm& gemm_;
  SpatialPlan plan_;
  SpatialTiling tiling_;
};

/// The call's variant, or else the most promising plan, with the best mapping that really builds.
SpatialPlan ChooseSpatialPlan(const Context& ctx, const ConvCall& call, const ImplicitGemm& gemm) {
  if (!call.variant.empty()) return FromVariant<SpatialPlan>(call.variant);
  const DeviceInfo& device = ctx.device_info();
  std::optional<std::string> refusal = "its work-groups are too small";
  for (SpatialPlan plan : RankSpatialPlans(device, call.first.type(), gemm)) {
    for (const SubGroupMapping mapping : SubGroupMappings(device, plan.tile.lanes)) {
      plan.mapping = mapping;
      refusal = SpatialRun(ctx, call, gemm, plan).Refusal();
      if (!refusal) return plan;
    }
  }
  throw DeviceError("{} runs no spatial kernel: {}", device.name, *refusal);
}

class SpatialAlgorithm final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "spatial"; }
  bool takes_gapped_result() const override { return true; }

  std::optional<std::string> Refusal(const Context& /*ctx*/, const ConvCall& call) const override {
    if (!WhyNotDepthwise(call.problem)) return kDepthwiseIsFaster;
    return ImplicitGemm::Refusal(call);
  }

  /// Only with Intel's sub-groups: measured on its CPU runtime, and assumed of its GPUs, whose
  /// registers are larger and faster than their local memory.
  bool IsPreferred(const Context& ctx, const ConvCall& call) const override {
    constexpr Index kLeastPixels = 256;  // With fewer, moving the filters takes too long.
    constexpr double kLeastSpeed = 0.65;
    const DataType type = call.first.type();
    if (!HasIntelSubGroups(ctx.device_info(), type)) return false;
    const ImplicitGemm gemm(call);
    if (gemm.geometry.pixels < kLeastPixels) return false;
    const std::vector<SpatialPlan> plans = RankSpatialPlans(ctx.device_info(), type, gemm);
    return !plans.empty() && plans.front().speed >= kLeastSpeed;
  }

  std::vector<ConvVariant> Variants(const Context& ctx, const ConvCall& call) const override {
    const ImplicitGemm gemm(call);
    std::vector<ConvVariant> variants;
    for (SpatialPlan plan : RankSpatialPlans(ctx.device_info(), call.first.type(), gemm)) {
      const Index planned = plan.splits;
      for (const Index splits : {planned, planned / 2, planned * 2}) {
        if (splits < 1 || splits > MostSpatialSplits(gemm, plan.tile)) continue;
        plan.splits = splits;
        variants.push_back(ToVariant(plan));
      }
    }
    return variants;
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    const ImplicitGemm gemm(call);
    const SpatialPlan plan = ChooseSpatialPlan(ctx, call, gemm);
    SpatialRun(ctx, call, gemm, plan).Run();
    if (ctx.notes == nullptr) return;
    ctx.Note(fmt::format("{} {} {}x{} {}{}", name(), plan.direct ? "direct" : "gemm",
                         plan.tile.rows, plan.tile.columns(), NameOf(plan.mapping),
                         plan.splits > 1 ? fmt::format(" split {}", plan.splits) : ""),
             call.problem.flops());
  }
};

}  // namespace

const ConvAlgorithm& SpatialConvolution() {
  static const SpatialAlgorithm kAlgorithm;
  return kAlgorithm;
}

}  // namespace caffe::ops
