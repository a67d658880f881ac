// Runs one convolution, and compares it with the definition.
#pragma once

#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "caffe/base/error.hpp"
#include "caffe/ops/conv/algorithm.hpp"
#include "caffe/ops/conv/fast_host/fast_host.hpp"
#include "support/fast_host.hpp"
#include "support/tensors.hpp"

namespace caffe::testing {

using ops::ConvDirection;
using ops::ConvProblem;

constexpr ConvDirection kConvDirections[] = {ConvDirection::kForward, ConvDirection::kDataGradient,
                                             ConvDirection::kWeightGradient};

/// The input pixel that `tap` reads for the output `pixel`, or -1 in the padding.
inline Index InputPixel(const ConvProblem& problem, Index pixel, Index tap) {
  Index input = 0;
  Index pitch = 1;
  for (auto axis = problem.axes.rbegin(); axis != problem.axes.rend(); ++axis) {
    const Index at =
        pixel % axis->output() * axis->stride - axis->pad + tap % axis->kernel * axis->dilation;
    if (at < 0 || at >= axis->input) return -1;
    input += at * pitch;
    pitch *= axis->input;
    pixel /= axis->output();
    tap /= axis->kernel;
  }
  return input;
}

/// Random operands, and each direction's sums straight from the definition. All are row-major.
struct ConvReference {
  explicit ConvReference(const ConvProblem& problem, bool all_bits = false)
      : problem(problem),
        x(RandomValues(problem.input_shape().count(), 1)),
        w(RandomValues(problem.weight_shape().count(), 2)),
        dy(RandomValues(problem.output_shape().count(), 3)),
        y(dy.size()),
        dx(x.size()),
        dw(w.size()) {
    for (Values* operand : {&x, &w, &dy}) {
      for (double& value : *operand) value = all_bits ? static_cast<float>(value / 0.7) : value;
    }
    for (Index pixel = 0; pixel < outputs; ++pixel) {
      for (Index tap = 0; tap < taps; ++tap) {
        const Index input = InputPixel(problem, pixel, tap);
        if (input >= 0) AddTerms(pixel, tap, input);
      }
    }
  }

  void AddTerms(Index pixel, Index tap, Index input) {
    const Index channels = problem.in_channels / problem.groups;
    for (Index plane = 0; plane < problem.batch * problem.out_channels; ++plane) {
      const Index filter = plane % problem.out_channels;
      const Index group = plane / (problem.out_channels / problem.groups);
      const Index at_y = plane * outputs + pixel;
      for (Index c = 0; c < channels; ++c) {
        const Index at_x = (group * channels + c) * inputs + input;
        const Index at_w = (filter * channels + c) * taps + tap;
        y[at_y] += x[at_x] * w[at_w];
        dx[at_x] += dy[at_y] * w[at_w];
        dw[at_w] += x[at_x] * dy[at_y];
      }
    }
  }

  ConvProblem problem;
  Index inputs = problem.input_shape().count(2);
  Index outputs = problem.output_shape().count(2);
  Index taps = problem.weight_shape().count(2);
  Values x, w, dy, y, dx, dw;
};

/// kGapped is kEverything into a run of a wider tensor's channels, and kFormula the same as
/// kEverything but for a leak that differs by channel.
enum class Ending { kPlain, kAccumulate, kEverything, kMoments, kGapped, kFormula };

constexpr Index kGapChannels = 8;
constexpr double kGapValue = 3;

/// min(x > 0 ? x : x * slope, 2), of the inputs x and slope.
inline const ops::Formula& CappedLeak() {
  static const ops::Formula kFormula = [] {
    using enum ops::Primitive;
    ops::Formula f;
    const int x = f.Input(0);
    const int leaked = f.Apply(kMultiply, x, f.Input(1));
    const int is_positive = f.Apply(kGreater, x, f.Constant(0));
    const int bent = f.Apply(kSelect, is_positive, x, leaked);
    f.Apply(kMin, bent, f.Constant(2));
    return f;
  }();
  return kFormula;
}

/// One call's tensors, and what it should leave in them.
class ConvTrial {
 public:
  ConvTrial(const Context& ctx, const ConvReference& reference, ConvDirection direction,
            Ending ending)
      : ctx_(ctx), problem_(reference.problem), direction_(direction) {
    const Format format = ChannelsLast(ctx.activation_type());
    const Tensor x = MakeTensor(ctx, problem_.input_shape(), format, reference.x);
    const Layout of_weights = ctx.on_host() ? Layout::kRowMajor : Layout::kChannelsLast;
    const Tensor w =
        MakeTensor(ctx, problem_.weight_shape(), {of_weights, format.type}, reference.w);
    const Tensor dy = MakeTensor(ctx, problem_.output_shape(), format, reference.dy);
    if (direction == ConvDirection::kForward) {
      Prepare(x, w, dy.shape(), format, reference.y, ending);
    } else if (direction == ConvDirection::kDataGradient) {
      Prepare(dy, w, x.shape(), format, reference.dx, ending);
    } else {
      Prepare(x, dy, w.shape(), {of_weights, ctx.real_type()}, reference.dw,
              ending == Ending::kPlain ? ending : Ending::kAccumulate);
    }
  }

  ops::ConvCall call(tuning::VariantView variant = {}) const {
    return {problem_, direction_, first_, second_, result_, epilogue_, variant};
  }

  /// Through the public entry points.
  void Dispatch() {
    if (direction_ == ConvDirection::kForward) {
      ops::Convolve(ctx_, problem_, first_, second_, result_, epilogue_);
    } else if (direction_ == ConvDirection::kDataGradient) {
      ops::ConvolveDataGradient(ctx_, problem_, first_, second_, result_, epilogue_);
    } else {
      ops::ConvolveWeightGradient(ctx_, problem_, first_, second_,
                                  {result_, static_cast<bool>(epilogue_.residual)});
    }
  }

  void Check() const {
    const double tolerance = ToleranceFor(result_.type());
    if (whole_) {
      EXPECT_TRUE(AllClose(ValuesOf(whole_), ExpectedWithGaps(), tolerance));
      return;
    }
    EXPECT_TRUE(AllClose(ValuesOf(result_), expected_, tolerance));
    if (!moments_) return;
    const Index channels = result_.shape()[1];
    const Values parts = ValuesOf(moments_);
    Values found(2 * channels);
    Values wanted(2 * channels);
    for (Index i = 0; i < std::ssize(parts); ++i) found[i % (2 * channels)] += parts[i];
    for (Index i = 0; i < result_.count(); ++i) {
      wanted[ChannelOf(i)] += expected_[i];
      wanted[channels + ChannelOf(i)] += expected_[i] * expected_[i];
    }
    EXPECT_TRUE(AllClose(found, wanted, tolerance)) << "in the moments";
  }

 private:
  void Prepare(const Tensor& first, const Tensor& second, const Shape& shape, Format format,
               const Values& sums, Ending ending) {
    first_ = first;
    second_ = second;
    expected_ = sums;
    result_ = PoisonedTensor(ctx_, shape, format);
    if (ending == Ending::kMoments && direction_ == ConvDirection::kForward) {
      epilogue_.moments = &moments_;
    }
    if (ending == Ending::kPlain || ending == Ending::kMoments) return;
    const Values residual = RandomValues(shape.count(), 4);
    epilogue_.residual = MakeTensor(ctx_, shape, format, residual);
    if (ending == Ending::kAccumulate) {
      result_ = epilogue_.residual;
      std::ranges::transform(sums, residual, expected_.begin(), std::plus());
      return;
    }
    if (ending == Ending::kGapped && !ctx_.on_plain_host()) {
      Shape wider = shape;
      wider[1] += kGapChannels;
      whole_ = MakeTensor(ctx_, wider, format, Values(wider.count(), kGapValue));
      result_ = whole_.Channels(kGapChannels, shape[1]);
    }
    const Values scale = RandomValues(shape[1], 5);
    const Values shift = RandomValues(shape[1], 6);
    epilogue_.scale = MakeTensor(ctx_, {shape[1]}, RowMajor(ctx_.real_type()), scale);
    epilogue_.shift = MakeTensor(ctx_, {shape[1]}, RowMajor(ctx_.real_type()), shift);
    const bool has_formula = ending == Ending::kFormula;
    const Values slopes = has_formula ? RandomValues(shape[1], 7) : Values(shape[1], 0.5);
    epilogue_.activation = {.negative_slope = 0.5, .ceiling = 2};
    if (has_formula) {
      epilogue_.activation = ops::Activation::Of(
          CappedLeak(), MakeTensor(ctx_, {shape[1]}, RowMajor(ctx_.real_type()), slopes));
    }
    for (Index i = 0; i < shape.count(); ++i) {
      const double value = sums[i] * scale[ChannelOf(i)] + shift[ChannelOf(i)] + residual[i];
      expected_[i] = std::min(value > 0 ? value : value * slopes[ChannelOf(i)], 2.0);
    }
  }

  Values ExpectedWithGaps() const {
    const Shape& shape = result_.shape();
    Values values;
    for (Index i = 0; i < shape.count(); ++i) {
      if (i % shape.count(1) == 0) {
        values.insert(values.end(), kGapChannels * shape.count(2), kGapValue);
      }
      values.push_back(expected_[i]);
    }
    return values;
  }

  Index ChannelOf(Index i) const { return i / result_.shape().count(2) % result_.shape()[1]; }

  Context ctx_;
  const ConvProblem& problem_;
  ConvDirection direction_;
  Tensor first_, second_, result_, whole_, moments_;
  ops::Epilogue epilogue_;
  Values expected_;
};

inline void CheckEntryPoints(const Context& ctx, const ConvReference& reference) {
  for (const ConvDirection direction : kConvDirections) {
    for (const Ending ending : {Ending::kPlain, Ending::kAccumulate, Ending::kEverything}) {
      SCOPED_TRACE(fmt::format("direction {}, ending {}", static_cast<int>(direction),
                               static_cast<int>(ending)));
      ConvTrial trial(ctx, reference, direction, ending);
      trial.Dispatch();
      trial.Check();
    }
  }
}

inline bool Accepts(const Context& ctx, const ops::ConvAlgorithm& algorithm,
                    const ConvReference& reference, ConvDirection direction) {
  return !algorithm.Refusal(ctx, ConvTrial(ctx, reference, direction, Ending::kPlain).call());
}

/// Runs the call without asking whether the algorithm accepts it.
inline void CheckEnding(Context& ctx, const ops::ConvAlgorithm& algorithm,
                        const ConvReference& reference, ConvDirection direction,
                        const ops::ConvVariant& variant, Ending ending) {
  SCOPED_TRACE(fmt::format("{} [{}] in {} ({}), direction {}, ending {}", algorithm.name(),
                           FormatVariant(variant), NameOf(ctx.activation_type()),
                           PrecisionName(ctx.precision()), static_cast<int>(direction),
                           static_cast<int>(ending)));
  const ConvTrial trial(ctx, reference, direction, ending);
  algorithm.Run(ctx, trial.call(variant));
  trial.Check();
}

/// Fails if the algorithm refuses the plain call; it may refuse an epilogue. An empty variant is
/// the algorithm's own choice.
inline void CheckAlgorithm(Context& ctx, const ops::ConvAlgorithm& algorithm,
                           const ConvReference& reference, ConvDirection direction,
                           const ops::ConvVariant& variant) {
  for (const Ending ending : {Ending::kPlain, Ending::kAccumulate, Ending::kEverything,
                              Ending::kMoments, Ending::kGapped}) {
    if (ending == Ending::kGapped && !algorithm.takes_gapped_result()) continue;
    const auto refusal =
        algorithm.Refusal(ctx, ConvTrial(ctx, reference, direction, ending).call());
    if (!refusal) {
      CheckEnding(ctx, algorithm, reference, direction, variant, ending);
    } else if (ending == Ending::kPlain) {
      ADD_FAILURE() << algorithm.name() << " refused direction " << static_cast<int>(direction)
                    << ": " << *refusal;
      return;
    }
  }
}

inline void CheckFastHostAlgorithms(Context& ctx, const ConvReference& reference) {
  for (const ConvDirection direction : kConvDirections) {
    const ConvTrial trial(ctx, reference, direction, Ending::kPlain);
    int accepting = 0;
    for (const ops::ConvAlgorithm* algorithm : ops::FastHostAlgorithms()) {
      if (algorithm->Refusal(ctx, trial.call())) continue;
      ++accepting;
      std::vector<ops::ConvVariant> variants = algorithm->Variants(ctx, trial.call());
      if (variants.empty()) variants.emplace_back();
      for (const ops::ConvVariant& variant : variants) {
        CheckAlgorithm(ctx, *algorithm, reference, direction, variant);
      }
    }
    EXPECT_GT(accepting, 0) << "in direction " << static_cast<int>(direction);
  }
}

}  // namespace caffe::testing
