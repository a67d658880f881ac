#include <array>
#include <map>
#include <tuple>

#include "caffe/base/error.hpp"
#include "caffe/ops/conv/implicit_gemm/implicit_gemm.hpp"
#include "caffe/ops/conv/implicit_gemm/tiles.hpp"
#include "caffe/ops/conv/tuning/proof.hpp"
#include "caffe/runtime/vendor_features.hpp"
#include "caffe/tuning/gpu_family.hpp"

namespace caffe::ops {
namespace {

constexpr Kernel<Plain<GemmGeometry>, Divisor, Divisor, Index, In, In, GemmOutput, Out, Index>
    kTiledImplicitGemm{"ops/conv/implicit_gemm/tiled.cl", "tiled_implicit_gemm"};

/// The depths that packed_loop.clh takes at a time. The turns of unstaged_loop.clh divide it.
constexpr Index kDepthOfPackedTurn = 8;

/// 4 if every row of `extent` elements in the tensors starts on a multiple of four, else 1.
Index GemmRunLength(Index extent, std::initializer_list<In> tensors) {
  for (const In& argument : tensors) extent |= argument.tensor.offset() | argument.tensor.gap();
  return extent % 4 == 0 ? 4 : 1;
}

/// How many elements at a time the kernel moves of the gathered operand, the dense one, the result.
std::array<Index, 3> GemmRunLengths(const ConvCall& call, const ImplicitGemm& gemm) {
  const Index gathered = gemm.geometry.channels.value;
  const Index dense = gemm.geometry.dense_channels;
  const Epilogue& epilogue = call.epilogue;
  return {
      GemmRunLength(gathered, {call.first}),
      GemmRunLength(call.direction == ConvDirection::kForward ? gathered : dense, {call.second}),
      GemmRunLength(call.direction == ConvDirection::kWeightGradient ? gathered : dense,
                    {call.result, epilogue.scale, epilogue.shift, epilogue.residual})};
}

/// A plan with its program.
struct TiledGemm {
  TiledGemm(const DeviceInfo& device, const ConvCall& call, const ImplicitGemm& gemm,
            const GemmTile& tile, Index splits)
      : tile(tile), splits(splits), specialization(gemm.Specialize(call.first.type(), false)) {
    const auto [gathered_run, dense_run, width] = GemmRunLengths(call, gemm);
    specialization.Define("GATHERED_RUN", gathered_run)
        .Define("DENSE_RUN", dense_run)
        .Define("WIDTH", width)
        .Define("ROWS", tile.rows)
        .Define("COLUMNS", tile.columns)
        .Define("DEPTH", tile.depth)
        .Define("ITEM_ROWS", tile.item_rows)
        .Define("ITEM_COLUMNS", tile.item_columns);
    if (!tile.is_staged()) specialization.Define("UNSTAGED", 1);
    if (device.vendor != Vendor::kNvidia) specialization.Define("FETCHES_FIRST", 1);
  }

  GemmTile tile;
  Index splits;
  Specialization specialization;
};

/// The cheapest plan whose kernel the driver builds for groups of the tile's size.
TiledGemm CheapestTiledGemm(const Context& ctx, const ConvCall& call, const ImplicitGemm& gemm) {
  std::optional<std::string> refusal = "its work-groups or local memory are too small";
  for (const GemmPlan& plan : RankGemmPlans(ctx.device_info(), call.first.type(), gemm)) {
    TiledGemm tiled(ctx.device_info(), call, gemm, plan.tile, plan.splits);
    refusal = ctx.device()->Refusal(kTiledImplicitGemm, tiled.specialization, plan.tile.items());
    if (!refusal) return tiled;
  }
  throw DeviceError("{} runs no tile of the implicit GEMM: {}", ctx.device_info().name, *refusal);
}

/// The call's variant, or else the cheapest, which is remembered: ranking costs more than a launch.
TiledGemm ChooseTiledGemm(const Context& ctx, const ConvCall& call, const ImplicitGemm& gemm) {
  if (!call.variant.empty()) {
    const auto plan = FromVariant<GemmPlan>(call.variant);
    return {ctx.device_info(), call, gemm, plan.tile, plan.splits};
  }
  constexpr size_t kMostChoices = 4096;
  const std::tuple key{
      ctx.device(), call.first.type(), call.direction, GemmRunLengths(call, gemm),
      std::array<Index, 7>{gemm.axes, gemm.geometry.phases.value, gemm.rows, gemm.columns,
                           gemm.depth, gemm.mean_depth, gemm.products}};
  thread_local std::map<std::remove_const_t<decltype(key)>, TiledGemm> choices;
  if (const auto known = choices.find(key); known != choices.end()) {
    // A recording only assumes that a kernel builds, so the device may know better by now.
    const TiledGemm& tiled = known->second;
    if (!ctx.device()->Refusal(kTiledImplicitGemm, tiled.specialization, tiled.tile.items()))
      return tiled;
  }
  if (choices.size() == kMostChoices) choices.clear();
  return choices.insert_or_assign(key, CheapestTiledGemm(ctx, call, gemm)).first->second;
}

void LaunchTiledGemm(Context& ctx, const ConvCall& call, const ImplicitGemm& gemm,
                     const TiledGemm& tiled, std::string_view algorithm) {
  const auto& [tile, splits, specialization] = tiled;
  const Index row_tiles = CeilDiv(gemm.rows, tile.rows);
  const Index column_tiles = CeilDiv(gemm.columns, tile.columns);
  const Index step = tile.is_staged() ? tile.depth : kDepthOfPackedTurn;
  const GemmOutput output(ctx, call, splits);
  const Tensor moments = output.AllocateMoments(ctx, row_tiles);
  ctx.Launch(kTiledImplicitGemm, specialization,
             Grid::Groups(row_tiles * column_tiles * gemm.products * splits, tile.items()),
             gemm.geometry, column_tiles, row_tiles, RoundUp(CeilDiv(gemm.depth, splits), step),
             call.first, call.second, output, moments, moments ? 1 : 0);
  output.Finish(ctx);
  if (ctx.notes == nullptr) return;
  ctx.Note(fmt::format("{} {}x{}{}{}", algorithm, tile.rows, tile.columns,
                       tile.is_staged() ? fmt::format("x{}", tile.depth) : " unstaged",
                       splits > 1 ? fmt::format(" split {}", splits) : ""),
           call.problem.flops());
}

class TiledImplicitGemmAlgorithm final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "implicit_gemm"; }
  bool takes_gapped_result() const override { return true; }

  std::optional<std::string> Refusal(const Context& /*ctx*/, const ConvCall& call) const override {
    return ImplicitGemm::Refusal(call);
  }

  std::vector<ConvVariant> Variants(const Context& ctx, const ConvCall& call) const override {
    std::vector<ConvVariant> variants;
    for (const GemmPlan& plan :
         RankGemmPlans(ctx.device_info(), call.first.type(), ImplicitGemm(call))) {
      variants.push_back(ToVariant(plan));
    }
    return variants;
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    const ImplicitGemm gemm(call);
    LaunchTiledGemm(ctx, call, gemm, ChooseTiledGemm(ctx, call, gemm), name());
  }
};

class PackedGemmAlgorithm final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "packed_gemm"; }
  bool takes_gapped_result() const override { return true; }

  std::optional<std::string> Refusal(const Context& ctx, const ConvCall& call) const override {
    const DeviceInfo& device = ctx.device_info();
    if (tuning::FamilyOf(device).has_fast_local_memory || !device.HasExtension("cl_khr_fp16") ||
        !AllowsVendorFeatures()) {
      return "it is for GPUs that have halves and no fast local memory";
    }
    // Gradients leave the range of a half too often.
    if (call.first.type() != DataType::kHalf || call.direction != ConvDirection::kForward) {
      return "not forward in fp16";
    }
    if (auto refusal = ImplicitGemm::Refusal(call)) return refusal;
    const ImplicitGemm gemm(call);
    if (VectorWidth(gemm.geometry.channels.value, {call.first, call.second}) < kDepthOfPackedTurn) {
      return "the channels do not come in eights";
    }
    if (auto failure = UnitProofs::Shared().Failure(ctx, call, {*this, "unstaged", {}})) {
      return failure;
    }
    const TiledGemm tiled = Choose(device, call, gemm);
    return ctx.device()->Refusal(kTiledImplicitGemm, tiled.specialization, tiled.tile.items());
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    const ImplicitGemm gemm(call);
    LaunchTiledGemm(ctx, call, gemm, Choose(ctx.device_info(), call, gemm), name());
  }

 private:
  /// On such a device the unstaged tiles rank first.
  static TiledGemm Choose(const DeviceInfo& device, const ConvCall& call,
                          const ImplicitGemm& gemm) {
    const GemmPlan plan = RankGemmPlans(device, call.first.type(), gemm).at(0);
    TiledGemm tiled(device, call, gemm, plan.tile, plan.splits);
    tiled.specialization.Define("PACKS_HALVES", 1);
    return tiled;
  }
};

}  // namespace

const ConvAlgorithm& TiledImplicitGemm() {
  static const TiledImplicitGemmAlgorithm kAlgorithm;
  return kAlgorithm;
}

const ConvAlgorithm& PackedGemm() {
  static const PackedGemmAlgorithm kAlgorithm;
  return kAlgorithm;
}

}  // namespace caffe::ops
