#include <algorithm>

#include "caffe/ops/conv/implicit_gemm/geometry.hpp"
#include "caffe/ops/conv/implicit_gemm/implicit_gemm.hpp"

namespace caffe::ops {
namespace {

constexpr Kernel<Plain<GemmGeometry>, Index, Index, In, In, GemmOutput> kCpuImplicitGemm{
    "ops/conv/implicit_gemm/cpu.cl", "cpu_implicit_gemm"};

// PANEL, PANELS and the bytes of a strip_t, in cpu.cl.
constexpr Index kCpuGemmPanel = 6;
constexpr Index kCpuGemmPanels = 22;
constexpr Index kCpuGemmStripBytes = 64;

/// A weight gradient may have too few work-items to go round the cores, but is always deep.
Index CpuGemmSplits(const DeviceInfo& device, const ImplicitGemm& gemm, Index items) {
  constexpr Index kItemsForACore = 16;
  constexpr Index kLeastDepth = 1024;
  if (gemm.direction != ConvDirection::kWeightGradient) return 1;
  const Index wanted = device.compute_units * kItemsForACore / items;
  return std::max<Index>(std::min(wanted, gemm.depth / kLeastDepth), 1);
}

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
    const Index lines = gemm.geometry.dense_channels;
    const Index gathered =
        call.direction == ConvDirection::kWeightGradient ? gemm.columns : gemm.rows;
    const Index strips = CeilDiv(gathered, kCpuGemmStripBytes / SizeOf(RealTypeOf(type)));
    const Index block_size =
        RoundUp(CeilDiv(lines, CeilDiv(lines, kCpuGemmPanels * kCpuGemmPanel)), kCpuGemmPanel);
    const Index blocks = CeilDiv(lines, block_size);
    const Index splits = CpuGemmSplits(ctx.device_info(), gemm, strips * blocks * gemm.products);

    const GemmOutput output(ctx, call, splits);
    ctx.Launch(kCpuImplicitGemm, gemm.Specialize(type, true),
               Grid::Groups({strips, blocks, gemm.products * splits}, {1, 1, 1}), gemm.geometry,
               block_size, CeilDiv(gemm.depth, splits), call.first, call.second, output);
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
