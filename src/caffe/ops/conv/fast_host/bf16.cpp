#include "caffe/ops/conv/fast_host/bf16.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "caffe/core/transpose.hpp"
#include "caffe/ops/conv/fast_host/cache.hpp"
#include "caffe/ops/conv/fast_host/fast_host.hpp"
#include "caffe/ops/conv/fast_host/operands.hpp"

namespace caffe::ops {
namespace {

class Bf16Convolution {
 public:
  Bf16Convolution(const Context& ctx, const amx::Unit& unit, const ConvCall& call)
      : unit_(unit),
        groups_(call.problem.groups),
        columns_(call.problem.out_channels / groups_),
        panels_(CeilDiv(columns_, unit.panel)),
        depth_(call.second.count() / call.problem.out_channels),
        lines_(CeilDiv(depth_, 2 * amx::kLineWords)),
        panel_words_(lines_ * amx::kLineWords * unit.panel),
        weights_(ConvCache::Packed(call, &unit, [&] { return Pack(ctx, call); })),
        patches_(ctx, call.problem, call.first),
        output_(OutputOf(call)),
        pixels_(call.result.count() / call.problem.out_channels) {}

  void Run(const Context& ctx, Index threads) const {
    const Index column_parts = PartsOfColumns(threads);
    const Index row_parts = threads / column_parts;
    const Index rows = RowsOfBlock(CeilDiv(pixels_, row_parts));
    const Index own_words = GatheredAt(nullptr, rows).bytes() / 4 + rows * PitchOfSums(rows);
    const Tensor scratch = ctx.Allocate({threads, own_words}, DataType::kFloat);
    std::vector<Index> starts(threads * rows);
    ForEachPart(threads, [&](Index part) {
      const IndexRange pixels = IndexRange{0, pixels_}.Part(part / column_parts, row_parts);
      const IndexRange panels =
          IndexRange{0, groups_ * panels_}.Part(part % column_parts, column_parts);
      const amx::Hold hold(unit_);
      for (Index first = pixels.first; first < pixels.last; first += rows) {
        WriteBlock({first, std::min(first + rows, pixels.last)}, panels, rows, &starts[part * rows],
                   FloatsOf(scratch) + part * own_words);
      }
    });
  }

 private:
  amx::Gathered GatheredAt(float* memory, Index rows) const {
    return {reinterpret_cast<std::byte*>(memory), rows, lines_};
  }

  /// (group, panel, pair of the depth, panel's columns). The depth goes by tap and then by channel.
  Tensor Pack(const Context& ctx, const ConvCall& call) const {
    const Index count = groups_ * panels_;
    const Index taps = TapsOf(call.problem);
    const Index threads = ThreadsFor(count * panel_words_);
    const Index own_words = depth_ + GatheredAt(nullptr, unit_.panel).bytes() / 4;
    const Tensor scratch = ctx.Allocate({threads, own_words}, DataType::kFloat);
    // The last panel's look-ahead would be slow on unmapped pages.
    Tensor packed = ctx.Allocate({count + 1, panel_words_}, DataType::kFloat);
    std::fill_n(FloatsOf(packed), packed.count(), 0.0F);
    ForEachPart(threads, [&](Index part) {
      constexpr Index kStart[] = {0};
      float* const filter = FloatsOf(scratch) + part * own_words;
      float* const rounded = filter + depth_;
      const Index pitch = GatheredAt(nullptr, 1).pitch() / 4;
      const IndexRange range = IndexRange{0, count}.Part(part, threads);
      for (Index panel = range.first; panel < range.last; ++panel) {
        const IndexRange columns = ColumnsOf({panel, panel + 1});
        for (Index i = 0; i < columns.size(); ++i) {
          const float* from = FloatsOf(call.second) + (columns.first + i) * depth_;
          if (taps > 1) TransposeMatrix(depth_ / taps, taps, from, taps, filter, depth_ / taps);
          unit_.gather_floats({taps > 1 ? filter : from, kStart, kStart, depth_},
                              GatheredAt(rounded + i * pitch, 1));
        }
        TransposeMatrix(columns.size(), lines_ * amx::kLineWords, rounded, pitch,
                        FloatsOf(packed) + panel * panel_words_, unit_.panel);
      }
    });
    return packed;
  }

  /// Of some panels of one group. Both count through the groups.
  IndexRange ColumnsOf(IndexRange panels) const {
    const Index group = panels.first / panels_;
    const Index first = group * columns_ + panels.first % panels_ * unit_.panel;
    return {first, std::min(first + panels.size() * unit_.panel, (group + 1) * columns_)};
  }

  /// Threads that share out the pixels each read all the weights. Those that share out the columns
  /// each gather all the patches.
  Index PartsOfColumns(Index threads) const {
    const auto cost = [&](Index parts) {
      // Reading a panel costs about as much as 32 pixels, and gathering those as two panels.
      return (RoundUp(CeilDiv(pixels_, threads / parts), amx::kTileLines) + 32) *
             (CeilDiv(groups_ * panels_, parts) + 2 * CeilDiv(groups_, parts));
    };
    Index best = 1;
    for (Index parts = 2; parts <= threads; ++parts) {
      if (threads % parts == 0 && cost(parts) < cost(best)) best = parts;
    }
    return best;
  }

  /// Few rows stay in the first cache. But weights that overflow the second are read again for
  /// each block.
  Index RowsOfBlock(Index pixels) const {
    constexpr Index kCachedWeightWords = Index{128} << 10;
    constexpr Index kMostLines = Index{12} << 10;
    constexpr Index kFewest = 2 * amx::kTileLines;
    const bool is_cached = groups_ * panels_ * panel_words_ <= kCachedWeightWords;
    const Index most = is_cached ? kFewest : std::clamp<Index>(kMostLines / lines_, kFewest, 256);
    return RoundUp(CeilDiv(pixels, CeilDiv(pixels, most)), kFewest);
  }

  /// The panels whose sums are finished together, so that the result is written in long runs.
  Index PanelsAtOnce(Index rows) const {
    constexpr Index kSums = Index{4} << 10;
    return std::min(panels_, CeilDiv(kSums, rows * unit_.panel));
  }
  Index PitchOfSums(Index rows) const { return SpreadPitch(PanelsAtOnce(rows) * unit_.panel); }

  /// `starts` and `scratch` have room for `rows` pixels.
  void WriteBlock(IndexRange pixels, IndexRange panels, Index rows, Index* starts,
                  float* scratch) const {
    const Index pitch = PitchOfSums(rows);
    const amx::Gathered patches = GatheredAt(scratch + rows * pitch, pixels.size());
    patches_.Locate(pixels, starts);
    for (Index first = panels.first, last = 0; first < panels.last; first = last) {
      const Index group = first / panels_;
      if (first == panels.first || first == group * panels_) {
        unit_.gather_floats({patches_.corner(group), std::span(starts, pixels.size()),
                             patches_.run_offsets(), patches_.run_length()},
                            patches);
      }
      last = std::min({first + PanelsAtOnce(rows), panels.last, (group + 1) * panels_});
      for (Index panel = first; panel < last; ++panel) {
        const float* const filters = FloatsOf(weights_) + panel * panel_words_;
        unit_.multiply_bf16({patches, reinterpret_cast<const std::byte*>(filters), nullptr,
                             scratch + (panel - first) * unit_.panel, pitch});
      }
      const IndexRange columns = ColumnsOf({first, last});
      simd::ActiveKernels().finish({scratch, pitch}, pixels.size(), columns.size(),
                                   output_.From(pixels.first, columns.first));
    }
  }

  const amx::Unit& unit_;
  const Index groups_;
  /// Of one group.
  const Index columns_;
  const Index panels_;
  /// Of one filter.
  const Index depth_;
  const Index lines_;
  const Index panel_words_;
  const Tensor weights_;
  const Patches patches_;
  const simd::Output output_;
  const Index pixels_;
};

class HostBf16Algorithm final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "host_bf16"; }

  std::optional<std::string> Refusal(const Context& ctx, const ConvCall& call) const override {
    if (ctx.precision() != Precision::kBf16) return "the precision is not bf16";
    if (call.direction != ConvDirection::kForward) return "not a forward convolution";
    return std::nullopt;
  }

  bool MayBePreferred(const Context& ctx, const ConvCall& call) const override {
    // With less, the products saved do not pay for gathering the patches and storing the sums.
    constexpr Index kFewestFilters = 32;
    constexpr Index kLeastDepth = 64;
    const Index filters = call.problem.out_channels;
    return ctx.precision() == Precision::kBf16 && ConvCache::KeepsWeights(call) &&
           filters >= kFewestFilters * call.problem.groups &&
           call.second.count() >= kLeastDepth * filters;
  }

  /// Vectors of bfloat16 are at most twice as fast as those of floats, which Winograd's method
  /// beats.
  bool IsPreferred(const Context& ctx, const ConvCall& call) const override {
    const ConvAlgorithm& rival = HostWinograd();
    return amx::ProcessorUnit() != nullptr || !rival.MayBePreferred(ctx, call) ||
           rival.Refusal(ctx, call) || !rival.IsPreferred(ctx, call);
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    const amx::Unit* const matrix_unit = amx::ProcessorUnit();
    ConvolveInBf16(ctx, matrix_unit != nullptr ? *matrix_unit : *amx::VectorUnit(), call);
    ctx.Note(name(), call.problem.flops());
  }
};

}  // namespace

void ConvolveInBf16(const Context& ctx, const amx::Unit& unit, const ConvCall& call) {
  Bf16Convolution(ctx, unit, call).Run(ctx, ThreadsFor(CyclesOf(call) / 2));
}

const ConvAlgorithm& HostBf16() {
  static const HostBf16Algorithm kAlgorithm;
  return kAlgorithm;
}

}  // namespace caffe::ops
