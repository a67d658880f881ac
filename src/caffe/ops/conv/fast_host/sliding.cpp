#include "caffe/ops/conv/fast_host/sliding.hpp"

#include <algorithm>
#include <bit>

#include "caffe/ops/conv/fast_host/cache.hpp"
#include "caffe/ops/conv/fast_host/fast_host.hpp"

namespace caffe::ops {
namespace {

/// Null if there is none.
const simd::SlidingForm* SlidingFormOf(const ConvAxis& axis) {
  if (axis.stride > 1 && axis.dilation > 1) return nullptr;
  const auto& forms = simd::ActiveKernels().sliding;
  const auto* const found = std::ranges::find_if(forms, [&](const simd::SlidingForm& form) {
    return form.taps == axis.kernel && form.stride == axis.stride;
  });
  return found != forms.end() ? found : nullptr;
}

class HostSlidingAlgorithm final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "host_sliding"; }

  std::optional<std::string> Refusal(const Context& /*ctx*/, const ConvCall& call) const override {
    const std::optional<ConvProblem> problem = AsForwardProblem(call);
    if (problem && SlidingConvolution::Takes(*problem)) return std::nullopt;
    return "not of narrow groups and a usual filter";
  }

  bool MayBePreferred(const Context& /*ctx*/, const ConvCall& call) const override {
    return call.problem.groups > 1;
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    const SlidingConvolution convolution(ctx, call);
    const ConvAxis& down = convolution.down();
    const Index height = down.output();
    const Index width = convolution.across().output();
    const simd::Rows<const float> rows{FloatsOf(call.first),
                                       convolution.across().input * call.problem.in_channels};
    const simd::Output output = OutputOf(call);
    const Index lines = call.problem.batch * height;
    ForEachRange(lines, CeilDiv(CyclesOf(call), lines), [&](IndexRange range) {
      SlidingConvolution::Addresses addresses = convolution.NewAddresses();
      for (Index line = range.first; line < range.last; ++line) {
        convolution.WriteLine(line % height, rows.From(line / height * down.input), down.input,
                              addresses, output.From(line * width, 0));
      }
    });
    ctx.Note(name(), call.problem.flops());
  }
};

}  // namespace

bool SlidingConvolution::Takes(const ConvProblem& problem) {
  const Index group = problem.in_channels / problem.groups;
  return problem.in_channels == problem.out_channels &&
         std::has_single_bit(static_cast<std::uint64_t>(group)) &&
         2 * group <= simd::ActiveKernels().panel && !problem.axes.empty() &&
         problem.axes.size() <= 2 && SlidingFormOf(problem.axes.back()) != nullptr &&
         (group == 1 || problem.axes.back().kernel == simd::kGroupedTaps);
}

SlidingConvolution::SlidingConvolution(const Context& ctx, const ConvCall& call)
    : SlidingConvolution(ctx, call, *AsForwardProblem(call)) {}

SlidingConvolution::SlidingConvolution(const Context& ctx, const ConvCall& call,
                                       const ConvProblem& problem)
    : down_(problem.axes.size() == 2 ? problem.axes.front() : ConvAxis{}),
      across_(problem.axes.back()),
      channels_(problem.in_channels),
      group_(channels_ / problem.groups),
      form_(*SlidingFormOf(across_)),
      addresses_in_a_row_(
          (RoundUp(CeilDiv(across_.output(), across_.dilation), simd::kSlidingTile) - 1) *
              across_.stride +
          across_.kernel),
      zeros_(channels_),
      weights_(ConvCache::Packed(call, &form_, [&] { return Pack(ctx, call); })) {}

/// (vector of channels, turn, tap, lane), as simd::SlidingLine has them.
Tensor SlidingConvolution::Pack(const Context& ctx, const ConvCall& call) const {
  const Index taps = down_.kernel * across_.kernel;
  const bool is_forward = call.direction == ConvDirection::kForward;
  Tensor packed =
      ctx.Allocate({CeilDiv(channels_, lanes_), group_, taps, lanes_}, DataType::kFloat);
  const float* const from = FloatsOf(call.second);
  float* const to = FloatsOf(packed);
  std::fill_n(to, packed.count(), 0.0F);
  for (Index turn = 0; turn < group_; ++turn) {
    for (Index read = 0; read < channels_; ++read) {
      const Index written = read - read % group_ + (read + turn + 1) % group_;
      const Index filter =
          is_forward ? written * group_ + read % group_ : read * group_ + written % group_;
      float* const lane = to + (read / lanes_ * group_ + turn) * taps * lanes_ + read % lanes_;
      for (Index tap = 0; tap < taps; ++tap) {
        lane[tap * lanes_] = from[filter * taps + (is_forward ? tap : taps - 1 - tap)];
      }
    }
  }
  return packed;
}

void SlidingConvolution::ListPixels(simd::Rows<const float> pixels, Index first,
                                    const float** addresses) const {
  const Index step = across_.dilation;
  const auto reaching = [&](Index column) {
    return std::min(CeilDiv(std::max<Index>(column - first, 0), step), addresses_in_a_row_);
  };
  const Index begin = reaching(0);
  const Index end = reaching(across_.input);
  std::fill(addresses, addresses + begin, zeros_.data());
  for (Index i = begin; i < end; ++i) addresses[i] = pixels[first + i * step];
  std::fill(addresses + end, addresses + addresses_in_a_row_, zeros_.data());
}

void SlidingConvolution::WriteLine(Index line, IndexRange channels, simd::Rows<const float> ring,
                                   Index ring_rows, Addresses& addresses,
                                   const simd::Output& output) const {
  const Index top = line * down_.stride - down_.pad;
  const auto reaching = [&](Index row) {
    return std::min(CeilDiv(std::max<Index>(row - top, 0), down_.dilation), down_.kernel);
  };
  const IndexRange taps{reaching(0), reaching(down_.input)};
  const Index row_of_weights = across_.kernel * lanes_;
  const float* const weights =
      FloatsOf(weights_) + channels.first * group_ * down_.kernel * across_.kernel;
  const Index results = across_.output();
  // The results that are equal modulo the dilation read pixels that are so too.
  const Index phases = across_.dilation;
  for (Index phase = 0; phase < std::min(phases, results); ++phase) {
    for (Index i = 0; i < taps.size(); ++i) {
      ListPixels({ring[(top + (taps.first + i) * down_.dilation) % ring_rows], channels.size()},
                 phase - across_.pad, &addresses[i * addresses_in_a_row_]);
    }
    simd::Output own = output.From(phase, 0);
    own.result.pitch *= phases;
    own.residual.pitch *= phases;
    form_.convolve({.pixels = {addresses.data(), addresses_in_a_row_},
                    .rows = taps.size(),
                    .weights = weights + taps.first * row_of_weights,
                    .results = CeilDiv(results - phase, phases),
                    .channels = channels.size(),
                    .group = group_,
                    .turn_pitch = down_.kernel * row_of_weights},
                   own);
  }
}

const ConvAlgorithm& HostSliding() {
  static const HostSlidingAlgorithm kAlgorithm;
  return kAlgorithm;
}

}  // namespace caffe::ops
