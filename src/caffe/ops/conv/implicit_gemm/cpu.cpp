#include <algorithm>

#include "caffe/ops/conv/implicit_gemm/geometry.hpp"
#include "caffe/ops/conv/implicit_gemm/implicit_gemm.hpp"

namespace caffe::ops {
namespace {

constexpr Kernel<Plain<GemmGeometry>, Index, Index, Index, In, In, GemmOutput> kCpuImplicitGemm{
    "ops/conv/implicit_gemm/cpu.cl", "cpu_implicit_gemm"};

/// How a call is cut into work-items.
struct CpuGemmBlocks {
  // PANEL, PANELS, STRIPS and the bytes of a strip_t, in cpu.cl.
  static constexpr Index kPanel = 6;
  static constexpr Index kMostPanels = 22;
  static constexpr Index kMostStrips = 4;
  static constexpr Index kStripBytes = 64;
  static constexpr Index kItemsForACore = 4;
  /// The work-items of one split read the same pixels, so these should stay in a core's cache.
  static constexpr Index kSplitDepth = 768;

  CpuGemmBlocks(const DeviceInfo& device, const ImplicitGemm& gemm, DataType type) {
    const bool to_weights = gemm.direction == ConvDirection::kWeightGradient;
    // With no fewer depths than columns in a split, the partial sums are no larger than dy.
    if (to_weights) splits = std::max<Index>(gemm.depth / std::max(kSplitDepth, gemm.columns), 1);

    const Index all_lines = gemm.geometry.dense_channels;
    lines = RoundUp(CeilDiv(all_lines, CeilDiv(all_lines, kMostPanels * kPanel)), kPanel);
    line_blocks = CeilDiv(all_lines, lines);

    const Index all_strips =
        CeilDiv(to_weights ? gemm.columns : gemm.rows, kStripBytes / SizeOf(RealTypeOf(type)));
    const Index single_strip_items = all_strips * line_blocks * gemm.products * splits;
    const Index most = std::clamp<Index>(
        single_strip_items / (device.compute_units * kItemsForACore), 1, kMostStrips);
    strip_blocks = CeilDiv(all_strips, most);
    strips = CeilDiv(all_strips, strip_blocks);
  }

  /// In one block.
  Index strips;
  Index lines;
  Index strip_blocks;
  Index line_blocks;
  Index splits = 1;
};

class CpuImplicitGemmAlgorithm final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "cpu_implicit_gemm"; }
  bool takes_gapped_result() const override { return true; }

  std::optional<std::string> Refusal(const Context& ctx, const ConvCall& call) const override {
    if (ctx.device_info().is_gpu) return "not a CPU";
    return ImplicitGemm::Refusal(call);
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    const ImplicitGemm gemm(call);
    const DataType type = call.first.type();
    const CpuGemmBlocks blocks(ctx.device_info(), gemm, type);
    const Grid grid = Grid::Groups(
        {blocks.strip_blocks, blocks.line_blocks, gemm.products * blocks.splits}, {1, 1, 1});
    const GemmOutput output(ctx, call, blocks.splits);
    ctx.Launch(kCpuImplicitGemm, gemm.Specialize(type, true), grid, gemm.geometry, blocks.strips,
               blocks.lines, CeilDiv(gemm.depth, blocks.splits), call.first, call.second, output);
    output.Finish(ctx);
    ctx.Note(name(), call.problem.flops());
  }
};

}  // namespace

const ConvAlgorithm& CpuImplicitGemm() {
  static const CpuImplicitGemmAlgorithm kAlgorithm;
  return kAlgorithm;
}

}  // namespace caffe::ops
