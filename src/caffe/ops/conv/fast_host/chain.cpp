#include "caffe/ops/conv/fast_host/chain.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include "caffe/ops/conv/engines.hpp"
#include "caffe/ops/conv/fast_host/direct.hpp"
#include "caffe/ops/conv/fast_host/sliced_chain.hpp"
#include "caffe/ops/conv/fast_host/sliding.hpp"

namespace caffe::ops {
namespace {

/// The rows of the image that one line of the result reads from, with those between them.
Index SpanOfRows(const ConvAxis& down) { return (down.kernel - 1) * down.dilation + 1; }

class ChainRun {
 public:
  /// The calls lack the tensors that lie between them.
  ChainRun(const Context& ctx, std::span<const ConvCall> calls, size_t middle)
      : x_(FloatsOf(calls.front().first)),
        channels_(calls[middle].problem.in_channels),
        depthwise_(ctx, calls[middle]),
        filtered_(OutputOf(calls[middle])),
        down_(depthwise_.down()),
        row_size_(depthwise_.across().input * channels_),
        width_(depthwise_.across().output()) {
    if (middle > 0) {
      expansion_.emplace(ctx, calls.front(), /*are_filters_cached=*/true);
      expanded_ = OutputOf(calls.front());
    }
    if (middle + 1 < calls.size()) {
      projection_.emplace(ctx, calls.back(), /*are_cached=*/true);
      projected_ = OutputOf(calls.back());
    }
  }

  /// In floats: a ring of expanded rows, and a line for the projection.
  Index scratch_size() const { return ring_size() + SpreadPitch(width_ * channels_); }

  /// The lines count through the batch.
  void Write(IndexRange lines, float* scratch) const {
    const simd::Rows<float> ring{scratch, SpreadPitch(row_size_)};
    SlidingConvolution::Addresses addresses = depthwise_.NewAddresses();
    const Index height = down_.output();
    Index rows_done = 0;
    for (Index line = lines.first; line < lines.last; ++line) {
      const Index first_row = line / height * down_.input;
      simd::Output filtered = filtered_.From(line * width_, 0);
      if (projection_) filtered.result = {scratch + ring_size(), channels_};
      if (expansion_) {
        const Index top = line % height * down_.stride - down_.pad;
        const Index bottom = std::min(top + SpanOfRows(down_), down_.input);
        for (auto row = std::max<Index>({top, rows_done - first_row, 0}); row < bottom; ++row) {
          Expand(first_row + row, ring[row % ring_rows()]);
        }
        rows_done = first_row + bottom;
        depthwise_.WriteLine(line % height, {ring.data, ring.pitch}, ring_rows(), addresses,
                             filtered);
      } else {
        depthwise_.WriteLine(line % height, {x_ + first_row * row_size_, row_size_}, down_.input,
                             addresses, filtered);
      }
      if (projection_) {
        projection_->MultiplyRows({filtered.result.data, channels_}, {0, width_},
                                  {0, projection_->columns()}, projected_.From(line * width_, 0));
      }
    }
  }

 private:
  Index ring_rows() const { return std::min(SpanOfRows(down_), down_.input); }
  Index ring_size() const { return expansion_ ? ring_rows() * SpreadPitch(row_size_) : 0; }

  // NOLINTNEXTLINE(readability-non-const-parameter): Output writes it.
  void Expand(Index row, float* to) const {
    const Index width = depthwise_.across().input;
    simd::Output output = expanded_.From(row * width, 0);
    output.result = {to, channels_};
    expansion_->Write({row * width, (row + 1) * width}, {0, expansion_->columns()}, output);
  }

  const float* x_;
  Index channels_;
  std::optional<DirectConvolution> expansion_;
  SlidingConvolution depthwise_;
  std::optional<PackedFilters> projection_;
  simd::Output expanded_;
  simd::Output filtered_;
  simd::Output projected_;
  ConvAxis down_;
  Index row_size_;
  Index width_;
};

bool RunsAsPartOfChain(const Context& ctx, const ConvCall& call) {
  // As outside a chain, CAFFE means the default in a depthwise layer.
  const Engine engine = RequestedEngine(ctx, call.problem);
  return (engine == Engine::kDefault || (engine == Engine::kCaffe && call.problem.groups > 1)) &&
         call.epilogue.activation.runs_in_kernels(ctx);
}

void ConvolveLinkByLink(Context& ctx, std::span<const ConvLink> links, Tensor x, const Tensor& y) {
  for (const ConvLink& link : links) {
    const Tensor result =
        &link == &links.back() ? y : ctx.Allocate(link.problem.output_shape(), y.format());
    RunConvolution(ctx, {link.problem,
                         ConvDirection::kForward,
                         x,
                         link.weights,
                         result,
                         link.epilogue,
                         {},
                         link.cache});
    x = result;
  }
}

bool IsMiddleOfChain(const ConvProblem& problem) {
  return problem.groups > 1 && problem.groups == problem.in_channels && problem.axes.size() == 2 &&
         SlidingConvolution::Takes(problem);
}

bool IsWorthChainingByRows(const ConvProblem& first, const ConvProblem& second) {
  // In floats. A smaller image stays in the second cache anyway, and larger weights do not.
  constexpr Index kSmallestImage = 80 << 10;
  constexpr Index kMostWeights = 24 << 10;
  const bool expands = IsMiddleOfChain(second);
  if (expands == IsMiddleOfChain(first)) return false;
  const ConvProblem& other = expands ? first : second;
  // Other filters are faster by Winograd's method.
  const bool is_direct = other.is_pointwise() || (expands && other.axes.back().stride > 1);
  return is_direct && other.groups == 1 && first.output_shape().count() >= kSmallestImage &&
         other.in_channels > 0 && other.out_channels > 0 &&
         other.weight_shape().count() <= kMostWeights &&
         other.axes.back().output() >= 2 * simd::kTileRows;
}

/// Neighbouring threads both expand the rows that their lines share, which must be few.
bool HasRowsFor(const ConvProblem& middle, bool is_expanded, Index threads) {
  constexpr Index kRowsForASharedOne = 3;
  const ConvAxis& down = middle.axes.front();
  const Index shared_rows = is_expanded ? SpanOfRows(down) - down.stride : 0;
  return middle.batch * down.output() * down.stride >=
         (threads - 1) * std::max(kRowsForASharedOne * shared_rows, down.stride);
}

bool GoesBySlices(const ConvProblem& first, const ConvProblem& second) {
  return IsMiddleOfChain(second) && !IsWorthChainingByRows(first, second) &&
         IsWorthSlicing(first, second);
}

}  // namespace

bool IsWorthChaining(std::span<const ConvProblem* const> chain, const ConvProblem& next) {
  const ConvProblem& last = *chain.back();
  if (chain.size() == 1) return IsWorthChainingByRows(last, next) || GoesBySlices(last, next);
  if (!IsMiddleOfChain(last)) return false;
  if (!GoesBySlices(*chain.front(), last)) return IsWorthChainingByRows(last, next);
  return next.is_pointwise() && next.groups == 1 && next.out_channels > 0;
}

void ConvolveChain(Context& ctx, std::span<const ConvLink> links, const Tensor& x,
                   const Tensor& y) {
  const Tensor none;
  std::vector<ConvCall> calls;
  calls.reserve(links.size());
  double flops = 0;
  Index cycles = 0;
  for (const ConvLink& link : links) {
    calls.push_back({link.problem,
                     ConvDirection::kForward,
                     calls.empty() ? x : none,
                     link.weights,
                     &link == &links.back() ? y : none,
                     link.epilogue,
                     {},
                     link.cache});
    flops += link.problem.flops();
    cycles += CyclesOf(calls.back());
  }
  const auto middle = std::ranges::find_if(
      links, [](const ConvLink& link) { return IsMiddleOfChain(link.problem); });
  const Index threads = ThreadsFor(cycles);
  const auto is_part = [&](const ConvCall& call) { return RunsAsPartOfChain(ctx, call); };
  if (middle == links.end() || !std::ranges::all_of(calls, is_part)) {
    return ConvolveLinkByLink(ctx, links, x, y);
  }
  if (GoesBySlices(links[0].problem, links[1].problem)) {
    // Such wide products gain more from bf16.
    if (!HasSlicesFor(middle->problem, threads) || ctx.precision() == Precision::kBf16) {
      return ConvolveLinkByLink(ctx, links, x, y);
    }
    ConvolveInSlices(ctx, calls, threads);
    return ctx.Note("host_chain", flops);
  }
  if (!HasRowsFor(middle->problem, middle != links.begin(), threads)) {
    return ConvolveLinkByLink(ctx, links, x, y);
  }

  const IndexRange lines{0, middle->problem.batch * middle->problem.axes.front().output()};
  const ChainRun run(ctx, calls, middle - links.begin());
  const Tensor scratch = ctx.Allocate({threads, run.scratch_size()}, DataType::kFloat);
  ForEachPart(threads, [&](Index part) {
    run.Write(lines.Part(part, threads), FloatsOf(scratch) + part * run.scratch_size());
  });
  ctx.Note("host_chain", flops);
}

}  // namespace caffe::ops
