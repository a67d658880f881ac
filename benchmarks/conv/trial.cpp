#include "conv/trial.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "caffe/core/random.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/error.hpp"

namespace caffe::benchmarks {
namespace {

using ops::ConvDirection;

/// Operands repeat with this period, which shares no large factor with any common pitch.
constexpr Index kPatternPeriod = Index{8} * 131071;

/// The channels-last pixel of x that `tap` reads for `pixel` of y, or -1 in the padding.
Index PixelRead(const ops::ConvProblem& problem, Index pixel, Index tap) {
  Index input = 0;
  Index pitch = 1;
  for (auto axis = problem.axes.rbegin(); axis != problem.axes.rend(); ++axis) {
    const Index outputs = axis->output();
    const Index at =
        pixel % outputs * axis->stride - axis->pad + tap % axis->kernel * axis->dilation;
    if (at < 0 || at >= axis->input) return -1;
    input += at * pitch;
    pitch *= axis->input;
    pixel /= outputs;
    tap /= axis->kernel;
  }
  return input + pixel * pitch;
}

}  // namespace

OperandPool::OperandPool(const Context& ctx, std::span<const ConvWork> all)
    : pattern_(2 * kPatternPeriod) {
  Index images = 1;
  Index weights = 1;
  for (const auto& [problem, direction, uses] : all) {
    images = std::max({images, problem.input_shape().count(), problem.output_shape().count()});
    weights = std::max(weights, problem.weight_shape().count());
  }
  RandomSequence random(RandomKey{1, 2});
  for (float& value : pattern_) value = (static_cast<float>(random.Below(255)) - 127) / 128;

  const Index count = RoundUp(std::max(images, weights), kPatternPeriod);
  const Tensor host = Context::Host(DataType::kFloat).Allocate({kPatternPeriod}, DataType::kFloat);
  for (int i = 0; i < 2; ++i) {
    std::copy_n(pattern_.begin() + i * kPatternPeriod, kPatternPeriod, host.host<float>().begin());
    const Tensor period = InFormat(ctx, host, RowMajor(ctx.activation_type()));
    operands_[i] = ctx.Allocate({count}, ctx.activation_type());
    for (Index start = 0; start < count; start += kPatternPeriod) {
      Transfer(ctx, period, operands_[i].Slice(start, kPatternPeriod));
    }
  }
  activations_ = ctx.Allocate({images}, ctx.activation_type());
  weights_ = ctx.Allocate({weights}, ctx.real_type());
}

double OperandPool::value(int operand, Index index) const {
  return pattern_[operand * kPatternPeriod + index % kPatternPeriod];
}

Tensor OperandPool::operand(int operand, const Shape& shape) const {
  return operands_[operand].Slice(0, shape.count()).Reshaped(shape, Layout::kChannelsLast);
}

Tensor OperandPool::result(ConvDirection direction, const Shape& shape) const {
  const Tensor& memory = direction == ConvDirection::kWeightGradient ? weights_ : activations_;
  return memory.Slice(0, shape.count()).Reshaped(shape, Layout::kChannelsLast);
}

ConvTrial::ConvTrial(const Context& ctx, const ConvWork& work, const OperandPool& pool, bool sweep,
                     std::string_view algorithms)
    : ctx_(ctx), work_(work), pool_(&pool) {
  const Shape x = work.problem.input_shape();
  const Shape w = work.problem.weight_shape();
  const Shape y = work.problem.output_shape();
  const std::array<Shape, 3> kShapes[] = {{x, w, y}, {y, w, x}, {x, y, w}};
  const auto& [first, second, result] = kShapes[static_cast<int>(work.direction)];
  first_ = pool.operand(0, first);
  second_ = pool.operand(1, second);
  result_ = pool.result(work.direction, result);

  const ops::Epilogue none;
  const ops::ConvCall call{work.problem, work.direction, first_, second_, result_, none};
  candidates_.push_back({.algorithm = &ChooseConvAlgorithm(ctx, call)});
  if (!sweep) return;
  for (const ops::ConvAlgorithm* algorithm : ops::ConvAlgorithms()) {
    if (algorithm->name().find(algorithms) == std::string_view::npos) continue;
    if (algorithm->Refusal(ctx, call)) continue;
    std::vector<ops::ConvVariant> variants = algorithm->Variants(ctx, call);
    if (variants.empty()) variants.emplace_back();
    for (const ops::ConvVariant& variant : variants) candidates_.push_back({algorithm, variant});
  }
}

void ConvTrial::Run(Context& ctx, const Candidate& candidate) const {
  candidate.algorithm->Run(
      ctx, {work_.problem, work_.direction, first_, second_, result_, {}, candidate.variant});
}

void ConvTrial::WarmUp(Candidate& candidate) const {
  std::vector<WorkNote> notes;
  Context ctx = ctx_;
  ctx.notes = &notes;
  try {
    Run(ctx, candidate);
  } catch (const Error& error) {
    candidate.failure = error.what();
  }
  candidate.label = notes.empty() ? candidate.algorithm->name() : notes.back().algorithm;
}

void ConvTrial::Time(int repeats) {
  constexpr double kHopeless = 2;
  std::vector<Candidate*> contenders;
  for (Candidate& candidate : candidates_) {
    if (candidate.failure.empty()) contenders.push_back(&candidate);
  }
  for (int round = 0; round < repeats && !contenders.empty(); ++round) {
    TimeOnce(contenders);
    const double fastest =
        (*std::ranges::min_element(contenders, {}, &Candidate::seconds))->seconds;
    std::erase_if(contenders, [&](const Candidate* candidate) {
      return candidate != candidates_.data() && candidate->seconds > kHopeless * fastest;
    });
  }
}

void ConvTrial::TimeOnce(std::span<Candidate* const> contenders) const {
  // Each run's scope is its number.
  Context ctx = ctx_;
  ctx.device()->BeginTrace();
  for (size_t i = 0; i < contenders.size(); ++i) {
    const std::string scope = std::to_string(i);
    ctx.scope = scope;
    Run(ctx, *contenders[i]);
  }
  std::vector<Candidate> runs(contenders.size());
  for (const TracedLaunch& launch : ctx.device()->EndTrace()) {
    Candidate& run = runs[std::stoul(launch.scope)];
    run.kernels.emplace_back(launch.kernel,
                             static_cast<double>(launch.end_ns - launch.start_ns) / 1e9);
    run.seconds += run.kernels.back().second;
  }
  for (size_t i = 0; i < contenders.size(); ++i) {
    if (!contenders[i]->kernels.empty() && contenders[i]->seconds <= runs[i].seconds) continue;
    contenders[i]->seconds = runs[i].seconds;
    contenders[i]->kernels = runs[i].kernels;
  }
}

double ConvTrial::Expected(Index position) const {
  const ops::ConvProblem& problem = work_.problem;
  const Index channels = problem.in_channels / problem.groups;
  const Index filters = problem.out_channels / problem.groups;
  const Index taps = problem.weight_shape().count(2);
  const Index inputs = problem.input_shape().count(2);
  const Index outputs = problem.output_shape().count(2);
  // Adds the product that one pixel of y, tap, filter and channel of the filter's group make.
  double sum = 0;
  const auto add = [&](Index pixel, Index source, Index tap, Index filter, Index channel) {
    const Index x = source * problem.in_channels + filter / filters * channels + channel;
    const Index w = (filter * taps + tap) * channels + channel;
    const Index y = pixel * problem.out_channels + filter;
    sum += pool_->value(0, work_.direction == ConvDirection::kDataGradient ? y : x) *
           pool_->value(1, work_.direction == ConvDirection::kWeightGradient ? y : w);
  };
  if (work_.direction == ConvDirection::kForward) {
    const Index pixel = position / problem.out_channels;
    for (Index i = 0; i < taps * channels; ++i) {
      const Index source = PixelRead(problem, pixel, i / channels);
      if (source >= 0)
        add(pixel, source, i / channels, position % problem.out_channels, i % channels);
    }
  } else if (work_.direction == ConvDirection::kDataGradient) {
    const Index source = position / problem.in_channels;
    const Index channel = position % problem.in_channels;
    for (Index i = 0; i < outputs * taps; ++i) {
      const Index pixel = source / inputs * outputs + i / taps;
      const Index terms = PixelRead(problem, pixel, i % taps) == source ? filters : 0;
      for (Index filter = 0; filter < terms; ++filter) {
        add(pixel, source, i % taps, channel / channels * filters + filter, channel % channels);
      }
    }
  } else {
    const Index tap = position / channels % taps;
    for (Index pixel = 0; pixel < problem.batch * outputs; ++pixel) {
      const Index source = PixelRead(problem, pixel, tap);
      if (source >= 0) add(pixel, source, tap, position / channels / taps, position % channels);
    }
  }
  return sum;
}

void ConvTrial::Check() {
  constexpr int kSamples = 32;
  const Tensor flat = result_.Reshaped({result_.count()});
  RandomSequence random(RandomKey{3, 4});
  std::vector<Index> positions{0, flat.count() - 1};
  while (positions.size() < kSamples) {
    positions.push_back(random.Below(static_cast<std::uint32_t>(flat.count())));
  }
  std::vector<double> expected(kSamples);
#pragma omp parallel for
  for (int i = 0; i < kSamples; ++i) expected[i] = Expected(positions[i]);
  double scale = std::numeric_limits<double>::min();
  for (const double value : expected) scale = std::max(scale, std::abs(value));

  const Tensor gathered = ctx_.Allocate({kSamples}, DataType::kFloat);
  const Tensor found = Context::Host(DataType::kFloat).AllocateLike(gathered);
  for (Candidate& candidate : candidates_) {
    if (!candidate.failure.empty()) continue;
    Fill(ctx_, flat, std::numeric_limits<double>::quiet_NaN());
    Run(ctx_, candidate);
    for (int i = 0; i < kSamples; ++i) {
      Transfer(ctx_, flat.Slice(positions[i], 1), gathered.Slice(i, 1));
    }
    Transfer(ctx_, gathered, found);
    for (int i = 0; i < kSamples; ++i) {
      const double error = std::abs(found.host<float>()[i] - expected[i]) / scale;
      candidate.error = std::isnan(error) ? 1 : std::max(candidate.error, error);
    }
  }
}

}  // namespace caffe::benchmarks
