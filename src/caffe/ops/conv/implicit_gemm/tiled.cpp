#include "caffe/base/error.hpp"
#include "caffe/ops/conv/implicit_gemm/implicit_gemm.hpp"
#include "caffe/ops/conv/implicit_gemm/tiles.hpp"

namespace caffe::ops {
namespace {

constexpr Kernel<Plain<GemmGeometry>, Divisor, Divisor, Index, In, In, GemmOutput, Out, Index>
    kTiledImplicitGemm{"ops/conv/implicit_gemm/tiled.cl", "tiled_implicit_gemm"};

/// 4 if every row of `extent` elements in the tensors starts on a multiple of four, else 1.
Index GemmRunLength(Index extent, std::initializer_list<In> tensors) {
  for (const In& argument : tensors) extent |= argument.tensor.offset();
  return extent % 4 == 0 ? 4 : 1;
}

Specialization SpecializeTiledGemm(const ConvCall& call, const ImplicitGemm& gemm,
                                   const GemmTile& tile) {
  const Index gathered_channels = gemm.geometry.channels.value;
  const Index dense_extent =
      call.direction == ConvDirection::kForward ? gathered_channels : gemm.geometry.dense_channels;
  const Epilogue& epilogue = call.epilogue;
  const Index width = GemmRunLength(
      call.direction == ConvDirection::kWeightGradient ? gathered_channels : gemm.columns,
      {call.result, epilogue.scale, epilogue.shift, epilogue.residual});
  Specialization specialization = gemm.Specialize(call.first.type(), false);
  specialization.Define("GATHERED_RUN", GemmRunLength(gathered_channels, {call.first}))
      .Define("DENSE_RUN", GemmRunLength(dense_extent, {call.second}))
      .Define("WIDTH", width)
      .Define("ROWS", tile.rows)
      .Define("COLUMNS", tile.columns)
      .Define("DEPTH", tile.depth)
      .Define("ITEM_ROWS", tile.item_rows)
      .Define("ITEM_COLUMNS", tile.item_columns);
  return specialization;
}

/// The cheapest plan whose kernel the driver builds for groups of the tile's size.
GemmPlan ChooseGemmPlan(const Context& ctx, const ConvCall& call, const ImplicitGemm& gemm) {
  if (const std::span v = call.variant; !v.empty())
    return {{v[0], v[1], v[2], v[3], v[4]}, v[5], 0};
  std::optional<std::string> refusal = "its work-groups or local memory are too small";
  for (const GemmPlan& plan : RankGemmPlans(ctx.device_info(), call.first.type(), gemm)) {
    refusal = ctx.device()->Refusal(kTiledImplicitGemm, SpecializeTiledGemm(call, gemm, plan.tile),
                                    plan.tile.items());
    if (!refusal) return plan;
  }
  throw DeviceError("{} runs no tile of the implicit GEMM: {}", ctx.device_info().name, *refusal);
}

class TiledImplicitGemmAlgorithm final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "implicit_gemm"; }

  std::optional<std::string> Refusal(const Context& /*ctx*/, const ConvCall& call) const override {
    return ImplicitGemm::Refusal(call);
  }

  std::vector<ConvVariant> Variants(const Context& ctx, const ConvCall& call) const override {
    std::vector<ConvVariant> variants;
    for (const auto& [tile, splits, cost] :
         RankGemmPlans(ctx.device_info(), call.first.type(), ImplicitGemm(call))) {
      variants.push_back(
          {tile.rows, tile.columns, tile.depth, tile.item_rows, tile.item_columns, splits});
    }
    return variants;
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    const ImplicitGemm gemm(call);
    const auto [tile, splits, cost] = ChooseGemmPlan(ctx, call, gemm);
    const Index row_tiles = CeilDiv(gemm.rows, tile.rows);
    const Index column_tiles = CeilDiv(gemm.columns, tile.columns);
    const GemmOutput output(ctx, call, splits);
    Tensor moments;
    if (call.epilogue.moments != nullptr && call.direction == ConvDirection::kForward &&
        output.is_final()) {
      moments = *call.epilogue.moments =
          ctx.Allocate({row_tiles, 2, call.result_channels()}, RealTypeOf(call.result.type()));
    }
    ctx.Launch(kTiledImplicitGemm, SpecializeTiledGemm(call, gemm, tile),
               Grid::Groups(row_tiles * column_tiles * gemm.products * splits, tile.items()),
               gemm.geometry, column_tiles, row_tiles,
               RoundUp(CeilDiv(gemm.depth, splits), tile.depth), call.first, call.second, output,
               moments, moments ? 1 : 0);
    output.Finish(ctx);
    if (ctx.notes == nullptr) return;
    ctx.Note(fmt::format("{} {}x{}x{}{}", name(), tile.rows, tile.columns, tile.depth,
                         splits > 1 ? fmt::format(" split {}", splits) : ""),
             call.problem.flops());
  }
};

}  // namespace

const ConvAlgorithm& TiledImplicitGemm() {
  static const TiledImplicitGemmAlgorithm kAlgorithm;
  return kAlgorithm;
}

}  // namespace caffe::ops
