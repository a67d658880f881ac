// Convolution as one matrix product, whose rows are patches read where they lie in the image.
#include <algorithm>
#include <array>

#include "caffe/ops/conv/fast_host/cache.hpp"
#include "caffe/ops/conv/fast_host/fast_host.hpp"
#include "caffe/ops/conv/fast_host/operands.hpp"
#include "caffe/ops/gemm/as_gemm.hpp"

namespace caffe::ops {
namespace {

class DirectHostRun {
 public:
  DirectHostRun(const Context& ctx, const ConvCall& call)
      : call_(call),
        problem_(*AsForwardProblem(call)),
        columns_(problem_.out_channels / problem_.groups),
        panels_(CeilDiv(columns_, kernels_.panel)),
        panel_size_(call.second.count() / problem_.out_channels * kernels_.panel),
        weights_(ConvCache::Packed(call, &kernels_.multiply, [&] { return Pack(ctx); })),
        patches_(ctx, problem_, call.first),
        output_(OutputOf(call)) {}

  void Run() const {
    const ProductGrid grid(call_.result.count() / problem_.out_channels, columns_,
                           ThreadsFor(CyclesOf(call_)));
    ForEachPart(grid.parts(), [&](Index part) {
      ForEachBlock(grid.rows(part), kBlockRows,
                   [&](IndexRange pixels) { Multiply(pixels, grid.columns(part)); });
    });
  }

 private:
  /// The patches of a block stay in the second-level cache while the panels pass by.
  static constexpr Index kBlockRows = 10 * simd::kTileRows;

  /// (group, panel, tap, channel, panel's columns), and room for a panel more.
  Tensor Pack(const Context& ctx) const {
    const Index count = problem_.groups * panels_;
    Tensor packed = ctx.Allocate({count + 1, panel_size_}, DataType::kFloat);
    float* const to = FloatsOf(packed);
    // The last panel's look-ahead fetches from here, and would be slow on unmapped pages.
    std::fill_n(to + count * panel_size_, panel_size_, 0.0F);
    ForEachRange(count, panel_size_, [&](IndexRange range) {
      for (Index i = range.first; i < range.last; ++i) {
        const Index first = i % panels_ * kernels_.panel;
        const Index taps = TapsOf(problem_);
        GatherFilters(call_, i / panels_, {first, std::min(first + kernels_.panel, columns_)},
                      to + i * panel_size_, kernels_.panel,
                      taps == 1 ? kernels_.panel : panel_size_ / taps);
      }
    });
    return packed;
  }

  void Multiply(IndexRange pixels, IndexRange columns) const {
    std::array<Index, kBlockRows> offsets;
    patches_.Locate(pixels, offsets.data());
    for (Index group = 0; group < problem_.groups; ++group) {
      const Index panel = group * panels_ + columns.first / kernels_.panel;
      kernels_.multiply({.a = patches_.corner(group),
                         .row_offsets = offsets.data(),
                         .rows = pixels.size(),
                         .run_offsets = patches_.run_offsets(),
                         .run_length = patches_.run_length(),
                         .b = {FloatsOf(weights_) + panel * panel_size_, kernels_.panel},
                         .columns = columns.size(),
                         .panel_pitch = panel_size_},
                        output_.From(pixels.first, group * columns_ + columns.first));
    }
  }

  const simd::Kernels& kernels_ = simd::ActiveKernels();
  const ConvCall& call_;
  ConvProblem problem_;
  /// Of one group.
  Index columns_;
  Index panels_;
  Index panel_size_;
  Tensor weights_;
  Patches patches_;
  simd::Output output_;
};

class HostDirectAlgorithm final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "host_direct"; }

  std::optional<std::string> Refusal(const Context& /*ctx*/, const ConvCall& call) const override {
    if (!AsForwardProblem(call)) return "not a forward convolution, or one in disguise";
    return std::nullopt;
  }

  // An inner product uses each weight too few times to pay for packing it on every call.
  bool IsPreferred(const Context& /*ctx*/, const ConvCall& call) const override {
    return !IsMatrixProduct(call.problem) || ConvCache::KeepsWeights(call);
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    DirectHostRun(ctx, call).Run();
    ctx.Note(name(), call.problem.flops());
  }
};

}  // namespace

const ConvAlgorithm& HostDirect() {
  static const HostDirectAlgorithm kAlgorithm;
  return kAlgorithm;
}

}  // namespace caffe::ops
