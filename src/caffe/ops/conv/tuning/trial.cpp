#include "caffe/ops/conv/tuning/trial.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/core/random.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/ops/conv/engines.hpp"
#include "caffe/ops/conv/fft/fft.hpp"
#include "caffe/ops/norm/moments.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kTrialFile = "ops/conv/tuning/trial.cl";
constexpr Kernel<Index, Plain<TrialPattern>, Out> kTrialFill{kTrialFile, "trial_fill"};
constexpr Kernel<Index, Divisor, In, Gapped, Out> kTrialGather{kTrialFile, "trial_gather"};
constexpr Kernel<Index, Index, Divisor, Real, Gapped, Gapped, Out> kTrialCompare{kTrialFile,
                                                                                 "trial_compare"};

enum class TrialOperand { kFirst, kSecond, kScale, kShift, kResidual };

bool RoundsOperands(const ConvUse& use) { return use.is_tf32 || SizeOf(use.type) == 2; }

/// Values that the precision holds exactly, and no shorter: a candidate that rounds more shows.
TrialPattern PatternOf(const ConvUse& use, TrialOperand operand) {
  return {static_cast<std::uint32_t>(operand) * 0x3243f6a9U, RoundsOperands(use) ? 8U : 24U};
}

/// Matrix units sum with fewer guard bits, which only the precisions that round anyway may accept.
double ToleranceOfUse(const ConvUse& use) {
  if (use.type == DataType::kDouble) return 1e-12;
  return RoundsOperands(use) ? 5e-4 : 3e-5;
}

/// The distance between neighbouring 16-bit values, relative to them.
double RoundingOfType(DataType type) {
  if (type == DataType::kHalf) return 0x1p-10;
  return type == DataType::kBFloat16 ? 0x1p-7 : 0;
}

Context ContextOfUse(Device& device, const ConvUse& use) {
  Precision precision = use.is_tf32 ? Precision::kTf32 : Precision::kFp32;
  if (use.type == DataType::kHalf) precision = Precision::kFp16;
  if (use.type == DataType::kBFloat16) precision = Precision::kBf16;
  return {&device, RealTypeOf(use.type), precision};
}

/// The first operand's, the second's and the result's.
std::array<Shape, 3> ShapesOfTask(const ConvTask& task) {
  const Shape x = task.problem.input_shape();
  const Shape w = task.problem.weight_shape();
  const Shape y = task.problem.output_shape();
  if (task.use.direction == ConvDirection::kForward) return {x, w, y};
  if (task.use.direction == ConvDirection::kDataGradient) return {y, w, x};
  return {x, y, w};
}

/// Spectra cannot pay for a 3x3 filter, and their programs are the dearest to build.
bool HasAChance(const ConvAlgorithm& algorithm, const ConvProblem& problem) {
  return &algorithm != &FftConvolution() || problem.engine == Engine::kFft ||
         problem.weight_shape().count(2) > 9;
}

Tensor AllocateAligned(const Context& ctx, const Shape& shape, DataType type, Index alignment) {
  const Index offset = alignment % ConvUse::kFullAlignment;
  return ctx.Allocate({offset + shape.count()}, type)
      .Slice(offset, shape.count())
      .Reshaped(shape, Layout::kChannelsLast);
}

void FillWithPattern(const Context& ctx, TrialPattern pattern, const Tensor& tensor) {
  if (!tensor) return;
  ctx.Launch(kTrialFill, Specialization(tensor.type()), Grid::Items(tensor.count()), tensor.count(),
             pattern, tensor);
}

/// Also the gaps between its pixels.
void FillWithNan(const Context& ctx, const Tensor& tensor) {
  const Index pixels = tensor.count() / tensor.shape()[1];
  const Index end = tensor.offset() + tensor.count() + (pixels - 1) * tensor.gap();
  Fill(ctx, {tensor.memory(), 0, {end}, RowMajor(tensor.type())},
       std::numeric_limits<double>::quiet_NaN());
}

std::vector<double> RealsOnHost(const Tensor& reals) {
  const Tensor copy = InFormat(Context::Host(reals.type()), reals, RowMajor(reals.type()));
  return WithRealType(copy.type(), [&]<typename T>(T) {
    return std::vector<double>(copy.host<T>().begin(), copy.host<T>().end());
  });
}

/// A NaN is as wrong as can be.
double WorseError(double so_far, double error) {
  return std::isnan(error) ? std::numeric_limits<double>::infinity() : std::max(so_far, error);
}

Moments MomentsOfTrial(const Context& ctx, const Tensor& result, const Tensor& moments) {
  return moments ? MomentsOfEpilogue(ctx, moments) : MeasureMoments(ctx, result, {1, 2});
}

/// The means, and the factors that a normalisation would take.
std::array<std::vector<double>, 2> StatisticsOfTrial(const Context& ctx, const Tensor& result,
                                                     const Tensor& from_epilogue) {
  const Moments moments = MomentsOfTrial(ctx, result, from_epilogue);
  const Index channels = result.shape()[1];
  const auto means_of = [&](const Tensor& parts) {
    const std::vector<double> values = RealsOnHost(Dense(ctx, parts));
    std::vector<double> means(channels);
    for (size_t i = 0; i < values.size(); ++i) means[i % channels] += values[i];
    for (double& mean : means)
      mean *= static_cast<double>(channels) / static_cast<double>(result.count());
    return means;
  };
  std::vector<double> means = means_of(moments.sums);
  std::vector<double> scales = means_of(moments.squares);
  const std::vector pivots =
      moments.pivots ? RealsOnHost(moments.pivots) : std::vector(channels, 0.0);
  for (Index c = 0; c < channels; ++c) {
    scales[c] = 1 / std::sqrt(std::max(scales[c] - means[c] * means[c], 0.0) + 1e-5);
    means[c] += pivots[c];
  }
  return {means, scales};
}

}  // namespace

TuningTrial::TuningTrial(Device& device, const ConvTask& task)
    : task_(task), ctx_(ContextOfUse(device, task.use)) {
  const ConvUse& use = task_.use;
  const auto [first, second, result] = ShapesOfTask(task_);
  result_shape_ = result;
  terms_ = task_.problem.flops() / 2 / static_cast<double>(result.count());
  first_ = AllocateAligned(ctx_, first, use.type, use.operand_alignment);
  second_ = AllocateAligned(ctx_, second, use.type, use.operand_alignment);
  result_ = AllocateResult();
  if (use.scales) epilogue_.scale = ctx_.Allocate({result[1]}, ctx_.real_type());
  if (use.shifts) epilogue_.shift = ctx_.Allocate({result[1]}, ctx_.real_type());
  if (use.adds) epilogue_.residual = ctx_.AllocateLike(result_);
  // A slope of zero would hide half of the sums.
  if (use.rectifies) epilogue_.activation.negative_slope = 0.5;
}

Tensor TuningTrial::AllocateResult() const {
  const ConvUse& use = task_.use;
  const DataType type = is_for_weights() ? ctx_.real_type() : use.type;
  if (!use.is_gapped) return AllocateAligned(ctx_, result_shape_, type, use.result_alignment);
  Shape wider = result_shape_;
  wider[1] += use.result_alignment;
  return ctx_.Allocate(wider, ChannelsLast(type)).Channels(use.result_alignment, result_shape_[1]);
}

ConvCall TuningTrial::call(const Epilogue& epilogue, tuning::VariantView variant) const {
  return {task_.problem, task_.use.direction, first_, second_, result_, epilogue, variant};
}

bool TuningTrial::IsAcceptedBy(const ConvAlgorithm& algorithm) const {
  return !algorithm.Refusal(ctx_, call(epilogue_));
}

std::vector<tuning::Choice> TuningTrial::Candidates() const {
  constexpr size_t kHeadStart = 3;
  const ConvAlgorithm& untuned = ChooseConvAlgorithm(ctx_, call(epilogue_));
  std::multimap<size_t, tuning::Choice> by_turn;
  for (const ConvAlgorithm* algorithm : AlgorithmsOfEngine(task_.problem.engine)) {
    if (!HasAChance(*algorithm, task_.problem) || !IsAcceptedBy(*algorithm)) continue;
    std::vector<ConvVariant> variants = algorithm->Variants(ctx_, call(epilogue_));
    if (variants.empty() && algorithm != &untuned) variants.emplace_back();
    for (size_t turn = 0; turn < variants.size(); ++turn) {
      const size_t place = algorithm == &untuned ? turn : kHeadStart * (turn + 1);
      by_turn.insert({place, {std::string(algorithm->name()), variants[turn]}});
    }
  }
  std::vector<tuning::Choice> candidates{{std::string(untuned.name()), {}}};
  for (const auto& [turn, choice] : by_turn) candidates.push_back(choice);
  return candidates;
}

tuning::Rules TuningTrial::rules() {
  return {[this](Context& ctx, const tuning::Choice& choice) { RunForTime(ctx, choice); },
          [this](Context& ctx, const tuning::Choice& choice) {
            return ErrorOf(ctx, AlgorithmOf(choice), choice.variant);
          },
          ToleranceOfUse(task_.use)};
}

void TuningTrial::Prepare() {
  constexpr double kSampledTerms = 2e6;
  constexpr double kFewestSamples = 4;
  constexpr double kMostSamples = 1 << 14;
  for (const auto& [operand, tensor] : {std::pair{TrialOperand::kFirst, first_},
                                        {TrialOperand::kSecond, second_},
                                        {TrialOperand::kScale, epilogue_.scale},
                                        {TrialOperand::kShift, epilogue_.shift},
                                        {TrialOperand::kResidual, epilogue_.residual}}) {
    FillWithPattern(ctx_, PatternOf(task_.use, operand), tensor);
  }

  const Index total = result_.count();
  const Index count = std::min(
      total, static_cast<Index>(std::clamp(kSampledTerms / terms_, kFewestSamples, kMostSamples)));
  const Tensor positions = Context::Host(ctx_.real_type()).Allocate({count}, DataType::kInt32);
  const std::span<std::int32_t> chosen = positions.host<std::int32_t>();
  std::vector<double> expected(count);
#pragma omp parallel for schedule(dynamic)
  for (Index i = 0; i < count; ++i) {
    // One from each stretch of the result; and the last element, where tiles are cut short.
    const Index start = i * total / count;
    const Index length = (i + 1) * total / count - start;
    const Index position = i + 1 == count ? total - 1 : start + RandomKey().Word(i) % length;
    chosen[i] = static_cast<std::int32_t>(position);
    expected[i] = Expected(position);
  }
  sample_positions_ = InFormat(ctx_, positions, positions.format());
  expected_samples_ = std::move(expected);
}

double TuningTrial::Expected(Index position) const {
  const ConvUse& use = task_.use;
  const Index channel = position % result_shape_[1];
  double value = SumByDefinition(task_.problem, use.direction, PatternOf(use, TrialOperand::kFirst),
                                 PatternOf(use, TrialOperand::kSecond), position);
  if (use.scales) value *= PatternOf(use, TrialOperand::kScale)[channel];
  if (use.shifts) value += PatternOf(use, TrialOperand::kShift)[channel];
  if (use.adds || is_for_weights()) value += PatternOf(use, TrialOperand::kResidual)[position];
  return value > 0 ? value : value * epilogue_.activation.negative_slope;
}

Tensor TuningTrial::Run(Context& ctx, const ConvAlgorithm& algorithm, tuning::VariantView variant,
                        Epilogue epilogue) const {
  Tensor moments;
  if (task_.use.sums_moments) epilogue.moments = &moments;
  RunConvAlgorithm(ctx, algorithm, call(epilogue, variant));
  return moments;
}

const ConvAlgorithm& TuningTrial::AlgorithmOf(const tuning::Choice& choice) const {
  const ConvAlgorithm* algorithm = FindConvAlgorithm(Engine::kDefault, choice.algorithm);
  if (algorithm == nullptr) throw ConfigError("there is no algorithm {}", choice.algorithm);
  return *algorithm;
}

// An algorithm that leaves out the moments costs the normalisation a further pass.
void TuningTrial::RunForTime(Context& ctx, const tuning::Choice& choice) const {
  const Tensor moments = Run(ctx, AlgorithmOf(choice), choice.variant, epilogue_);
  if (task_.use.sums_moments) MomentsOfTrial(ctx, result_, moments);
}

double TuningTrial::ErrorOf(Context& ctx, const ConvAlgorithm& algorithm,
                            tuning::VariantView variant) {
  if (expected_samples_.empty()) Prepare();
  Epilogue epilogue = epilogue_;
  if (is_for_weights()) {
    epilogue.residual = result_;
    FillWithPattern(ctx_, PatternOf(task_.use, TrialOperand::kResidual), result_);
  } else {
    FillWithNan(ctx_, result_);
  }
  const Tensor moments = Run(ctx, algorithm, variant, epilogue);

  // A product of two values has a deviation of 1/3, and few sums lie beyond four deviations.
  const double largest_sum = 1 + 4 * std::sqrt(terms_) / 3;
  double error = std::max(ErrorOfSamples(), ErrorAgainstReference()) / largest_sum;
  if (moments) error = std::max(error, ErrorOfMoments(moments));
  if (!reference_ && error <= ToleranceOfUse(task_.use)) {
    reference_ = std::exchange(result_, AllocateResult());
  }
  return error;
}

double TuningTrial::ErrorOfSamples() const {
  const Index count = std::ssize(expected_samples_);
  const Tensor gathered = ctx_.Allocate({count}, ctx_.real_type());
  ctx_.Launch(kTrialGather, Specialization(result_.type()), Grid::Items(count), count,
              result_shape_[1], sample_positions_, result_, gathered);
  const std::vector<double> found = RealsOnHost(gathered);
  const double rounding = RoundingOfType(result_.type());
  double error = 0;
  for (Index i = 0; i < count; ++i) {
    const double expected = expected_samples_[i];
    error = WorseError(error, std::abs(found[i] - expected) - rounding * std::abs(expected));
  }
  return error;
}

// Without a reference the result meets itself, which shows any element that was left unwritten.
double TuningTrial::ErrorAgainstReference() const {
  constexpr Index kMostShares = 1 << 15;
  const Index shares = std::min(result_.count(), kMostShares);
  const Tensor largest = ctx_.Allocate({shares}, ctx_.real_type());
  ctx_.Launch(kTrialCompare, Specialization(result_.type()), Grid::Items(shares), result_.count(),
              shares, result_shape_[1], RoundingOfType(result_.type()), result_,
              reference_ ? reference_ : result_, largest);
  return std::ranges::max(RealsOnHost(largest));
}

double TuningTrial::ErrorOfMoments(const Tensor& moments) const {
  const auto [means, scales] = StatisticsOfTrial(ctx_, result_, moments);
  const auto [true_means, true_scales] = StatisticsOfTrial(ctx_, result_, {});
  double error = 0;
  for (size_t channel = 0; channel < means.size(); ++channel) {
    error =
        WorseError(error, std::abs(means[channel] - true_means[channel]) * true_scales[channel]);
    error = WorseError(error, std::abs(scales[channel] / true_scales[channel] - 1));
  }
  return error - RoundingOfType(result_.type());
}

}  // namespace caffe::ops
