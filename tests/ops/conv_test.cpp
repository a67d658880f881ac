// Every algorithm, and the host, against the definition of convolution.
#include "caffe/ops/conv/conv.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "caffe/base/error.hpp"
#include "caffe/ops/conv/algorithm.hpp"
#include "caffe/ops/conv/implicit_gemm/implicit_gemm.hpp"
#include "caffe/ops/conv/tensor_core/tensor_core.hpp"
#include "caffe/ops/conv/winograd/winograd.hpp"
#include "support/devices.hpp"
#include "support/tensors.hpp"

namespace caffe::testing {
namespace {

using ops::ConvDirection;
using ops::ConvProblem;

constexpr ConvDirection kConvDirections[] = {ConvDirection::kForward, ConvDirection::kDataGradient,
                                             ConvDirection::kWeightGradient};

struct ConvCase {
  const char* name;
  const char* problem;
  /// Whether CPU devices, which take seconds to build each program, run it in every precision.
  /// They run the other cases in float; GPUs run everything.
  bool every_precision = false;
};

const ConvCase kConvCases[] = {
    {"matrix", "n37 c24 k20 g1"},
    {"odd_matrix", "n5 c701 k3 g1"},
    {"pointwise", "n3 c72 k136 g1 9k1s1p0d1 7k1s1p0d1"},
    {"pointwise_groups", "n2 c24 k36 g3 5k1s1p0d1 7k1s1p0d1"},
    {"pointwise_strided", "n2 c16 k24 g1 7k1s2p0d1 8k1s2p0d1"},
    {"pointwise_padded", "n2 c8 k8 g1 3k1s1p1d1 4k1s1p2d1"},
    {"three_by_three", "n2 c40 k48 g1 9k3s1p1d1 7k3s1p1d1", true},
    {"wide", "n2 c128 k192 g1 6k3s1p1d1 11k3s1p1d1"},
    {"unpadded", "n1 c64 k64 g1 11k3s1p0d1 6k3s1p0d1"},
    {"overpadded", "n2 c8 k16 g1 3k3s1p4d1 2k3s1p2d1"},
    {"odd_channels", "n3 c5 k7 g1 6k3s1p1d1 9k3s1p1d1"},
    {"strided", "n2 c32 k40 g1 9k3s2p1d1 12k3s2p1d1"},
    {"first_layer", "n2 c3 k16 g1 21k7s2p3d1 18k7s2p3d1"},
    {"stride_four", "n1 c3 k8 g1 27k11s4p2d1 30k11s4p2d1"},
    {"five_by_five_groups", "n2 c32 k48 g2 7k5s1p2d1 6k5s1p2d1"},
    {"three_by_three_groups", "n2 c32 k16 g2 5k3s1p1d1 9k3s1p1d1"},
    {"dilated", "n2 c8 k16 g1 9k3s1p2d2 11k2s1p0d3"},
    {"dilated_and_strided", "n2 c6 k10 g2 13k3s2p2d2 17k3s4p1d6"},
    {"stride_beyond_kernel", "n2 c3 k5 g1 10k2s3p0d1 11k3s2p1d3"},
    {"depthwise", "n2 c24 k24 g24 9k3s1p1d1 10k3s1p1d1"},
    {"depthwise_strided", "n2 c7 k7 g7 9k3s2p1d1 10k3s2p1d1"},
    {"depthwise_multiplier", "n2 c3 k6 g3 6k5s1p2d1 7k2s2p0d2"},
    {"depthwise_wide", "n3 c172 k172 g172 15k3s2p0d1 6k3s2p3d1"},
    {"depthwise_dilated", "n2 c6 k6 g6 9k3s2p2d2 8k2s2p1d2"},
    {"depthwise_oblong", "n2 c4 k4 g4 6k5s1p2d1 7k1s1p0d1"},
    {"depthwise_large", "n2 c8 k8 g8 17k8s4p2d1 9k3s1p5d5"},
    {"depthwise_one_axis", "n3 c8 k8 g8 19k5s1p2d1"},
    {"many_pixels", "n3 c4 k8 g1 41k3s1p1d1 37k3s1p1d1"},
    {"one_axis", "n2 c6 k10 g2 23k4s2p3d2"},
    {"three_axes", "n2 c6 k6 g2 5k2s1p1d2 7k3s2p0d1 6k1s2p1d1"},
};

/// The input pixel that `tap` reads for the output `pixel`, or -1 in the padding.
Index InputPixel(const ConvProblem& problem, Index pixel, Index tap) {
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

/// kGapped is kEverything into a run of a wider tensor's channels.
enum class Ending { kPlain, kAccumulate, kEverything, kMoments, kGapped };

constexpr Index kGapChannels = 8;
constexpr double kGapValue = 3;

/// One call's tensors, and what it should leave in them.
class ConvTrial {
 public:
  ConvTrial(const Context& ctx, const ConvReference& reference, ConvDirection direction,
            Ending ending)
      : ctx_(ctx), problem_(reference.problem), direction_(direction) {
    const Format format = ChannelsLast(ctx.activation_type());
    const Tensor x = MakeTensor(ctx, problem_.input_shape(), format, reference.x);
    const Tensor w = MakeTensor(ctx, problem_.weight_shape(), format, reference.w);
    const Tensor dy = MakeTensor(ctx, problem_.output_shape(), format, reference.dy);
    if (direction == ConvDirection::kForward) {
      Prepare(x, w, dy.shape(), format, reference.y, ending);
    } else if (direction == ConvDirection::kDataGradient) {
      Prepare(dy, w, x.shape(), format, reference.dx, ending);
    } else {
      Prepare(x, dy, w.shape(), ChannelsLast(ctx.real_type()), reference.dw,
              ending == Ending::kPlain ? ending : Ending::kAccumulate);
    }
  }

  ops::ConvCall call(std::span<const Index> variant = {}) const {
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
    if (ending == Ending::kGapped && !ctx_.on_host()) {
      Shape wider = shape;
      wider[1] += kGapChannels;
      whole_ = MakeTensor(ctx_, wider, format, Values(wider.count(), kGapValue));
      result_ = whole_.Channels(kGapChannels, shape[1]);
    }
    const Values scale = RandomValues(shape[1], 5);
    const Values shift = RandomValues(shape[1], 6);
    epilogue_.scale = MakeTensor(ctx_, {shape[1]}, RowMajor(ctx_.real_type()), scale);
    epilogue_.shift = MakeTensor(ctx_, {shape[1]}, RowMajor(ctx_.real_type()), shift);
    epilogue_.rectifier = {.negative_slope = 0.5, .ceiling = 2};
    for (Index i = 0; i < shape.count(); ++i) {
      const double value = sums[i] * scale[ChannelOf(i)] + shift[ChannelOf(i)] + residual[i];
      expected_[i] = std::min(value > 0 ? value : value / 2, 2.0);
    }
  }

  Values ExpectedWithGaps() const {
    const Shape& shape = result_.shape();
    Values values;
    for (Index i = 0; i < shape.count(); ++i) {
      if (i % shape.count(1) == 0)
        values.insert(values.end(), kGapChannels * shape.count(2), kGapValue);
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

void CheckEntryPoints(const Context& ctx, const ConvReference& reference) {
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

/// An empty variant is the algorithm's own choice.
void CheckAlgorithm(Context& ctx, const ops::ConvAlgorithm& algorithm,
                    const ConvReference& reference, ConvDirection direction,
                    const ops::ConvVariant& variant) {
  for (const Ending ending : {Ending::kPlain, Ending::kAccumulate, Ending::kEverything,
                              Ending::kMoments, Ending::kGapped}) {
    SCOPED_TRACE(fmt::format("{} [{}] in {} ({}), direction {}, ending {}", algorithm.name(),
                             fmt::join(variant, ","), NameOf(ctx.activation_type()),
                             PrecisionName(ctx.precision()), static_cast<int>(direction),
                             static_cast<int>(ending)));
    const ConvTrial trial(ctx, reference, direction, ending);
    if (algorithm.Refusal(ctx, trial.call())) continue;
    if (ending == Ending::kGapped && !algorithm.takes_gapped_result()) continue;
    algorithm.Run(ctx, trial.call(variant));
    trial.Check();
  }
}

class ConvTest : public ::testing::TestWithParam<ConvCase> {
 protected:
  ConvReference reference_{ConvProblem::Parse(GetParam().problem)};
};

TEST_P(ConvTest, Host) {
  CheckEntryPoints(Context::Host(DataType::kFloat), reference_);
  CheckEntryPoints(Context::Host(DataType::kDouble), reference_);
}

TEST_P(ConvTest, EveryAlgorithm) {
  REQUIRE_DEVICE();
  for (Context ctx : DeviceContexts()) {
    const bool is_float = ctx.activation_type() == DataType::kFloat;
    if (!is_float && !GetParam().every_precision && !ctx.device_info().is_gpu) continue;
    for (const ops::ConvAlgorithm* algorithm : ops::ConvAlgorithms()) {
      // On a CPU device the GPUs' kernel keeps to one tile, and splits the sums of odd batches.
      ops::ConvVariant variant;
      if (algorithm == &ops::TiledImplicitGemm() && !ctx.device_info().is_gpu) {
        variant = {32, 32, 8, 4, 4, 1 + reference_.problem.batch % 2};
      }
      for (const ConvDirection direction : kConvDirections) {
        CheckAlgorithm(ctx, *algorithm, reference_, direction, variant);
      }
    }
  }
}

// The tensor-core kernels' indexing, padding and epilogue, where there are no tensor cores.
TEST_P(ConvTest, EmulatedTensorCores) {
  REQUIRE_DEVICE();
  if (TestDevice()->info().ptx_arch >= 80) GTEST_SKIP() << "the real ones are tested instead";
  Context ctx(TestDevice(), DataType::kFloat, Precision::kBf16);
  for (const ConvDirection direction : kConvDirections) {
    CheckAlgorithm(ctx, ops::EmulatedTensorCoreConvolution(), reference_, direction, {});
  }
}

INSTANTIATE_TEST_SUITE_P(Conv, ConvTest, ::testing::ValuesIn(kConvCases),
                         [](const auto& info) { return std::string(info.param.name); });

class ConvVariantTest : public ::testing::TestWithParam<int> {};

// On a CPU device, the first and the last variant stand for the rest.
TEST_P(ConvVariantTest, EveryVariantAgrees) {
  REQUIRE_DEVICE();
  const ConvDirection direction = kConvDirections[GetParam()];
  const ConvReference reference(ConvProblem::Parse("n2 c72 k40 g1 13k3s1p1d1 11k3s1p1d1"));
  Context ctx(TestDevice(), DataType::kFloat);
  const ConvTrial trial(ctx, reference, direction, Ending::kPlain);
  for (const ops::ConvAlgorithm* algorithm : ops::ConvAlgorithms()) {
    if (algorithm->Refusal(ctx, trial.call())) continue;
    std::vector<ops::ConvVariant> variants = algorithm->Variants(ctx, trial.call());
    if (!ctx.device_info().is_gpu && variants.size() > 2) {
      variants = {variants.front(), variants.back()};
    }
    for (const ops::ConvVariant& variant : variants) {
      CheckAlgorithm(ctx, *algorithm, reference, direction, variant);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Conv, ConvVariantTest, ::testing::Range(0, 3));

// Operands of eight bits would not show an algorithm that rounds its own.
TEST(ConvAccuracyTest, Fp32KeepsEveryBitOfItsOperands) {
  REQUIRE_DEVICE();
  const ConvReference reference(ConvProblem::Parse("n2 c128 k64 g1 13k3s1p1d1 11k3s1p1d1"), true);
  Context ctx(TestDevice(), DataType::kFloat);
  for (const ops::ConvAlgorithm* algorithm : ops::ConvAlgorithms()) {
    for (const ConvDirection direction : kConvDirections) {
      CheckAlgorithm(ctx, *algorithm, reference, direction, {});
    }
  }
}

// Each tile of each matrix unit, on an odd shape that takes every general path.
class TensorCoreTileTest : public ::testing::TestWithParam<std::tuple<Precision, ConvDirection>> {};

TEST_P(TensorCoreTileTest, AgreesWithTheDefinition) {
  REQUIRE_DEVICE();
  if (TestDevice()->info().ptx_arch < 80) GTEST_SKIP() << "no tensor cores";
  const auto [precision, direction] = GetParam();
  const ConvReference reference(ConvProblem::Parse("n3 c144 k560 g2 13k3s2p2d1 11k2s1p1d2"));
  Context ctx(TestDevice(), DataType::kFloat, precision);
  const ConvTrial trial(ctx, reference, direction, Ending::kPlain);
  const ops::ConvAlgorithm& algorithm = ops::TensorCoreConvolution();
  for (const ops::ConvVariant& variant : algorithm.Variants(ctx, trial.call())) {
    CheckAlgorithm(ctx, algorithm, reference, direction, variant);
  }
}

INSTANTIATE_TEST_SUITE_P(Conv, TensorCoreTileTest,
                         ::testing::Combine(::testing::Values(Precision::kFp32, Precision::kTf32,
                                                              Precision::kBf16, Precision::kFp16),
                                            ::testing::ValuesIn(kConvDirections)));

TEST(ConvWinogradTest, TakesLargeImagesInChunks) {
  REQUIRE_DEVICE();
  const ConvReference reference(ConvProblem::Parse("n3 c32 k8 g1 41k3s1p1d1 37k3s1p1d1"));
  Context ctx(TestDevice(), DataType::kFloat);
  for (const ConvDirection direction : kConvDirections) {
    CheckAlgorithm(ctx, ops::Winograd(), reference, direction, {1});
  }
}

TEST(ConvEntryTest, EmptyOperandsLeaveOnlyTheEpilogue) {
  for (const char* text : {"n0 c4 k4 g1 5k3s1p1d1", "n2 c0 k4 g1", "n2 c4 k4 g1 0k1s1p1d1"}) {
    SCOPED_TRACE(text);
    const ConvReference reference(ConvProblem::Parse(text));
    CheckEntryPoints(Context::Host(DataType::kFloat), reference);
    if (TestDevice() != nullptr) CheckEntryPoints({TestDevice(), DataType::kFloat}, reference);
  }
}

TEST(ConvEntryTest, RejectsAnOperandOfTheWrongSize) {
  Context ctx = Context::Host(DataType::kFloat);
  const Tensor four = ctx.Allocate({4}, DataType::kFloat);
  EXPECT_THROW(ops::Convolve(ctx, ConvProblem::Parse("n2 c2 k3 g1"), four, four, four), Error);
}

TEST(ConvProblemTest, ParsesWhatItPrints) {
  for (const ConvCase& conv_case : kConvCases) {
    EXPECT_EQ(ConvProblem::Parse(conv_case.problem).ToString(), conv_case.problem);
  }
  for (const char* text : {"", "n1 c3 k4", "n1 c3 k4 g2", "n1 c3 k4 g1 5k3s0p0d1", "n1 c3 k4 g1 5",
                           "n1 c3 k4 g1 2k3s1p0d1"}) {
    EXPECT_THROW(ConvProblem::Parse(text), Error) << text;
  }
}

}  // namespace
}  // namespace caffe::testing
