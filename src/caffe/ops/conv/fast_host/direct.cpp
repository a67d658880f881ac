#include "caffe/ops/conv/fast_host/direct.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "caffe/ops/conv/fast_host/cache.hpp"
#include "caffe/ops/conv/fast_host/fast_host.hpp"

namespace caffe::ops {
namespace {

class HostDirectAlgorithm final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "host_direct"; }

  std::optional<std::string> Refusal(const Context& /*ctx*/, const ConvCall& call) const override {
    if (call.direction != ConvDirection::kForward && !AsForwardProblem(call))
      return "not a forward convolution, or one in disguise";
    return std::nullopt;
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    const DirectConvolution convolution(ctx, call);
    const simd::Output output = OutputOf(call);
    const ProductGrid grid(call.result.count() / call.result_channels(), convolution.columns(),
                           ThreadsFor(CyclesOf(call)),
                           call.second.count() / call.result_channels());
    ForEachPart(grid.parts(), [&](Index part) {
      const IndexRange pixels = grid.rows(part);
      convolution.Write(pixels, grid.columns(part), output.From(pixels.first, 0));
    });
    ctx.Note(name(), call.problem.flops());
  }
};

}  // namespace

PackedFilters::PackedFilters(const Context& ctx, const ConvCall& call, bool are_cached)
    : inputs_((call.problem.in_channels + call.problem.out_channels - call.result_channels()) /
              call.problem.groups),
      columns_(call.result_channels() / call.problem.groups),
      panels_(CeilDiv(columns_, kernels_.panel)),
      panel_size_(TapsOf(call.problem) * inputs_ * kernels_.panel),
      are_cached_(are_cached),
      weights_(ConvCache::Packed(call, &kernels_.multiply, [&] { return Pack(ctx, call); })),
      are_known_finite_(panel_size_ > 0 && weights_.host<float>().back() != 0) {}

/// (group, panel, tap, channel, panel's columns), and room for a panel more. The last element of
/// that is 1 if the weights are known to be finite.
Tensor PackedFilters::Pack(const Context& ctx, const ConvCall& call) const {
  const Index count = call.problem.groups * panels_;
  const Index taps = TapsOf(call.problem);
  Tensor packed = ctx.Allocate({count + 1, panel_size_}, DataType::kFloat);
  float* const to = FloatsOf(packed);
  // The last panel's look-ahead fetches from here, and would be slow on unmapped pages.
  std::fill_n(to + count * panel_size_, panel_size_, 0.0F);
  ForEachRange(count, panel_size_, [&](IndexRange range) {
    for (Index i = range.first; i < range.last; ++i) {
      const Index first = i % panels_ * kernels_.panel;
      GatherFilters(call, i / panels_, {first, std::min(first + kernels_.panel, columns_)},
                    to + i * panel_size_, kernels_.panel,
                    taps == 1 ? kernels_.panel : panel_size_ / taps);
    }
  });
  const auto is_finite = [](float weight) { return std::isfinite(weight); };
  if (panel_size_ > 0 && ConvCache::KeepsWeights(call) &&
      std::ranges::all_of(call.second.host<float>(), is_finite)) {
    packed.host<float>().back() = 1;
  }
  return packed;
}

/// Goes by a sample of A. Either way the results are the same.
bool PackedFilters::ShouldSkipZeros(const simd::Product& product) const {
  constexpr Index kSampledRows = 4;
  constexpr Index kSampledDepth = 64;
  // It starts to pay at about a third.
  constexpr Index kFewestZeros = kSampledRows * kSampledDepth * 2 / 5;
  if (kernels_.multiply_sparse == nullptr || !are_known_finite_ || product.step != 1 ||
      product.run_length < kSampledDepth || product.rows < 2 * simd::kTileRows ||
      product.columns < simd::kFewestSparsePanels * kernels_.panel) {
    return false;
  }
  const Index run = product.run_offsets[product.run_offsets.size() / 2];
  Index zeros = 0;
  for (Index i = 0; i < kSampledRows; ++i) {
    const float* const sample = product.RowOfA((2 * i + 1) * product.rows / (2 * kSampledRows)) +
                                run + i * (product.run_length - kSampledDepth) / (kSampledRows - 1);
    zeros += std::count(sample, sample + kSampledDepth, 0.0F);
  }
  return zeros >= kFewestZeros;
}

void PackedFilters::Multiply(simd::Product product, Index group, IndexRange columns,
                             const simd::Output& output, Index first_depth) const {
  if (columns.size() <= 0) return;
  const Index panel = group * panels_ + columns.first / kernels_.panel;
  product.b = {FloatsOf(weights_) + panel * panel_size_ + first_depth * kernels_.panel,
               kernels_.panel};
  product.columns = columns.size();
  product.panel_pitch = panel_size_;
  product.is_cached = are_cached_;
  (ShouldSkipZeros(product) ? kernels_.multiply_sparse : kernels_.multiply)(product, output);
}

void PackedFilters::MultiplyRows(simd::Rows<const float> a, IndexRange rows, IndexRange columns,
                                 const simd::Output& output) const {
  const Index one_run[] = {0};
  ForEachBlock(rows, kRowsInABlock, [&](IndexRange block) {
    Multiply({.a = a[block.first],
              .row_pitch = a.pitch,
              .rows = block.size(),
              .run_offsets = one_run,
              .run_length = inputs_,
              .is_followed = block.last < rows.last},
             0, columns, output.From(block.first, columns.first));
  });
}

DirectConvolution::DirectConvolution(const Context& ctx, const ConvCall& call,
                                     bool are_filters_cached)
    : filters_(ctx, call, are_filters_cached), images_(FloatsOf(call.first)) {
  if (call.problem.groups == 1 && call.problem.is_pointwise()) return;
  problem_ = *AsForwardProblem(call);
  patches_.emplace(ctx, problem_, call.first);
}

void DirectConvolution::Write(IndexRange pixels, IndexRange columns,
                              const simd::Output& output) const {
  if (!patches_) {
    const simd::Rows<const float> rows{images_, filters_.inputs()};
    return filters_.MultiplyRows(rows.From(pixels.first), {0, pixels.size()}, columns, output);
  }
  ForEachBlock(pixels, kRowsInABlock, [&](IndexRange block) {
    std::array<Index, kRowsInABlock> offsets;
    patches_->Locate(block, offsets.data());
    for (Index group = 0; group < problem_.groups; ++group) {
      filters_.Multiply(
          {.a = patches_->corner(group),
           .row_offsets = offsets.data(),
           .rows = block.size(),
           .run_offsets = patches_->run_offsets(),
           .run_length = patches_->run_length(),
           .is_followed = problem_.groups == 1 && block.last < pixels.last},
          group, columns,
          output.From(block.first - pixels.first, group * filters_.columns() + columns.first));
    }
  });
}

const ConvAlgorithm& HostDirect() {
  static const HostDirectAlgorithm kAlgorithm;
  return kAlgorithm;
}

}  // namespace caffe::ops
