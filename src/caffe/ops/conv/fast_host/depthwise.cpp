// Convolution with one filter for each channel. Nothing is padded: each row of the result is cut
// into runs of pixels whose taps lie alike in the image.
#include <algorithm>
#include <vector>

#include "caffe/core/transpose.hpp"
#include "caffe/ops/conv/fast_host/cache.hpp"
#include "caffe/ops/conv/fast_host/fast_host.hpp"
#include "caffe/ops/conv/fast_host/operands.hpp"

namespace caffe::ops {
namespace {

/// One axis, from a position in what is written to the positions that it reads.
struct DepthwiseAxis {
  DepthwiseAxis(const ConvAxis& axis, bool backward)
      : taps(axis.kernel),
        read(backward ? axis.output() : axis.input),
        written(backward ? axis.input : axis.output()),
        read_step(backward ? 1 : axis.stride),
        written_step(backward ? axis.stride : 1) {
    for (Index position = 0; position < written; ++position) {
      for (Index tap = 0; tap < taps; ++tap) {
        const Index shift = tap * axis.dilation - axis.pad;
        const Index at = backward ? position - shift : position * axis.stride + shift;
        const bool hits =
            at >= 0 && at < read * written_step && (!backward || at % axis.stride == 0);
        sources.push_back(!hits ? -1 : backward ? at / axis.stride : at);
      }
    }
  }

  /// Where each tap of a position reads, or -1.
  std::span<const Index> SourcesOf(Index position) const {
    return std::span(sources).subspan(position * taps, taps);
  }

  struct Run {
    Index first;
    Index count;
  };

  /// Positions `written_step` apart whose taps hit the image alike.
  std::vector<Run> Runs() const {
    const auto misses = [](Index source) { return source < 0; };
    std::vector<Run> runs;
    for (Index phase = 0; phase < written_step; ++phase) {
      for (Index position = phase; position < written; position += written_step) {
        if (position == phase ||
            !std::ranges::equal(SourcesOf(position), SourcesOf(runs.back().first), {}, misses,
                                misses)) {
          runs.push_back({position, 0});
        }
        ++runs.back().count;
      }
    }
    return runs;
  }

  Index taps;
  Index read;
  Index written;
  Index read_step;
  Index written_step;
  std::vector<Index> sources;
};

class DepthwiseHostRun {
 public:
  explicit DepthwiseHostRun(const ConvCall& call)
      : call_(call),
        channels_(call.problem.groups),
        down_(call.problem.axes.size() == 2 ? call.problem.axes.front() : ConvAxis{},
              call.direction == ConvDirection::kDataGradient),
        across_(call.problem.axes.back(), call.direction == ConvDirection::kDataGradient),
        runs_(across_.Runs()),
        taps_(down_.taps * across_.taps),
        lines_{0, call.problem.batch * down_.written},
        threads_(ThreadsFor(lines_.size() * across_.written * channels_ * taps_ / 8)) {}

  void WriteImages(const Context& ctx) const {
    const Tensor packed = ConvCache::Packed(call_, &kernels_.depthwise, [&] {
      Tensor by_tap = ctx.Allocate({taps_, channels_}, DataType::kFloat);
      TransposeMatrix(channels_, taps_, FloatsOf(call_.second), taps_, FloatsOf(by_tap), channels_);
      return by_tap;
    });
    const float* const weights = FloatsOf(packed);
    const float* const image = FloatsOf(call_.first);
    const simd::Output whole = OutputOf(call_);
    ForEachPart(threads_, [&](Index part) {
      ForEachRun(part, [&](const simd::TapRun& run, Index pixel) {
        simd::Output output = whole.From(pixel, 0);
        output.result.pitch *= across_.written_step;
        output.residual.pitch *= across_.written_step;
        kernels_.depthwise(run, image, weights, output);
      });
    });
  }

  void WriteWeightGradient(Context& ctx) const {
    const Index size = taps_ * channels_;
    const Tensor parts = ctx.Allocate({threads_, size}, DataType::kFloat);
    const simd::Rows<const float> dy{FloatsOf(call_.second), channels_};
    const float* const image = FloatsOf(call_.first);
    ForEachPart(threads_, [&](Index part) {
      float* const sums = FloatsOf(parts) + part * size;
      std::fill_n(sums, size, 0.0F);
      ForEachRun(part, [&](const simd::TapRun& run, Index pixel) {
        kernels_.depthwise_gradient(run, image, dy.From(pixel), sums);
      });
    });
    const Tensor by_tap = ctx.Allocate({size}, DataType::kFloat);
    AddParts(parts, FloatsOf(by_tap));
    const PlainSums sums(ctx, call_);
    TransposeMatrix(taps_, channels_, FloatsOf(by_tap), channels_, sums.data(), taps_);
    sums.Finish();
  }

 private:
  /// Calls `visit(run, its first pixel)` for each run of one thread's rows.
  template <typename Visit>
  void ForEachRun(Index part, const Visit& visit) const {
    std::vector<simd::Tap> taps;
    taps.reserve(taps_);
    const IndexRange lines = lines_.Part(part, threads_);
    for (Index line = lines.first; line < lines.last; ++line) {
      for (const DepthwiseAxis::Run& run : runs_) {
        ListTaps(line, run.first, taps);
        visit({taps, run.count, across_.read_step * channels_, channels_},
              line * across_.written + run.first);
      }
    }
  }

  void ListTaps(Index line, Index column, std::vector<simd::Tap>& taps) const {
    const Index first_row = line / down_.written * down_.read;
    const std::span<const Index> rows = down_.SourcesOf(line % down_.written);
    const std::span<const Index> columns = across_.SourcesOf(column);
    taps.clear();
    for (Index i = 0; i < down_.taps; ++i) {
      for (Index j = 0; j < across_.taps; ++j) {
        if (rows[i] < 0 || columns[j] < 0) continue;
        taps.push_back({((first_row + rows[i]) * across_.read + columns[j]) * channels_,
                        (i * across_.taps + j) * channels_});
      }
    }
  }

  const simd::Kernels& kernels_ = simd::ActiveKernels();
  const ConvCall& call_;
  Index channels_;
  DepthwiseAxis down_;
  DepthwiseAxis across_;
  std::vector<DepthwiseAxis::Run> runs_;
  Index taps_;
  IndexRange lines_;
  Index threads_;
};

class HostDepthwiseAlgorithm final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "host_depthwise"; }

  std::optional<std::string> Refusal(const Context& /*ctx*/, const ConvCall& call) const override {
    const ConvProblem& problem = call.problem;
    if (problem.groups != problem.in_channels || problem.groups != problem.out_channels) {
      return "not depthwise";
    }
    if (problem.axes.empty() || problem.axes.size() > 2) return "not of one or two axes";
    return std::nullopt;
  }

  bool MayBePreferred(const Context& /*ctx*/, const ConvCall& call) const override {
    return call.problem.groups == call.problem.in_channels;
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    const DepthwiseHostRun run(call);
    if (call.direction == ConvDirection::kWeightGradient) {
      run.WriteWeightGradient(ctx);
    } else {
      run.WriteImages(ctx);
    }
    ctx.Note(name(), call.problem.flops());
  }
};

}  // namespace

const ConvAlgorithm& HostDepthwise() {
  static const HostDepthwiseAlgorithm kAlgorithm;
  return kAlgorithm;
}

}  // namespace caffe::ops
