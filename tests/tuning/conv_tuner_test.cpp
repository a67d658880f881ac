#include "caffe/core/transfer.hpp"
#include "caffe/ops/conv/implicit_gemm/tiles.hpp"
#include "caffe/ops/conv/tuning/trial.hpp"
#include "caffe/ops/conv/tuning/tuner.hpp"
#include "support/devices.hpp"
#include "support/tensors.hpp"
#include "tuning/folder_test.hpp"

namespace caffe::ops {
namespace {

using testing::MakeTensor;
using testing::RandomValues;
using testing::TestDevice;
using testing::Values;
using testing::ValuesOf;

TEST(ConvDefinitionTest, AgreesWithTheHostsConvolution) {
  const ConvProblem problem = ConvProblem::Parse("n2 c4 k6 g2 9k3s2p2d2 7k2s3p1d1");
  Context host = Context::Host(DataType::kDouble);
  const TrialPattern patterns[] = {{1, 24}, {1000, 8}};
  const auto channels_last = [](const Shape& shape, Index i) {
    const Index pixels = shape.count(2);
    return (i / shape.count(1) * pixels + i % pixels) * shape[1] + i / pixels % shape[1];
  };
  const auto operand = [&](const Shape& shape, int which) {
    Values values(shape.count());
    for (Index i = 0; i < shape.count(); ++i) values[i] = patterns[which][channels_last(shape, i)];
    return MakeTensor(host, shape, RowMajor(DataType::kDouble), values);
  };
  const Shape x = problem.input_shape();
  const Shape w = problem.weight_shape();
  const Shape y = problem.output_shape();
  const Tensor results[] = {operand(y, 0), operand(x, 0), operand(w, 0)};
  Convolve(host, problem, operand(x, 0), operand(w, 1), results[0]);
  ConvolveDataGradient(host, problem, operand(y, 0), operand(w, 1), results[1]);
  ConvolveWeightGradient(host, problem, operand(x, 0), operand(y, 1), {results[2]});
  for (int direction = 0; direction < 3; ++direction) {
    const Tensor& result = results[direction];
    Values sums(result.count());
    for (Index i = 0; i < result.count(); ++i) {
      sums[i] = SumByDefinition(problem, static_cast<ConvDirection>(direction), patterns[0],
                                patterns[1], channels_last(result.shape(), i));
    }
    EXPECT_TRUE(testing::AllClose(sums, ValuesOf(result), 1e-13)) << direction;
  }
}

TEST(ConvTaskTest, NamesAllThatMatters) {
  const ConvProblem problem = ConvProblem::Parse("n2 c3 k4 g1 5k3s1p1d1");
  EXPECT_EQ(ConvTask({problem, {.is_tf32 = true, .shifts = true, .rectifies = true}}).ToString(),
            "n2 c3 k4 g1 5k3s1p1d1 forward tf32 DEFAULT shift rectifier");
  EXPECT_EQ(ConvTask({problem,
                      {.direction = ConvDirection::kDataGradient,
                       .type = DataType::kHalf,
                       .is_gapped = true,
                       .result_alignment = 2}})
                .ToString(),
            "n2 c3 k4 g1 5k3s1p1d1 data fp16 DEFAULT gapped aligned8/2");
}

tuning::Choice SmallGemmTile(Index splits = 1) {
  return {"implicit_gemm", ToVariant(GemmPlan{{32, 32, 8, 4, 4}, splits})};
}

/// A forward call on the test device that adds to its result.
class ConvTunerTest : public testing::TuningFolderTest {
 protected:
  void SetUp() override {
    REQUIRE_DEVICE();
    ctx_ = Context(TestDevice(), DataType::kFloat);
    Resize("n2 c8 k8 g1 9k3s1p1d1 9k3s1p1d1");
  }

  void Resize(const std::string& text) {
    problem_ = ConvProblem::Parse(text);
    x_ = Operand(problem_.input_shape(), 1);
    w_ = Operand(problem_.weight_shape(), 2);
  }

  Tensor Operand(const Shape& shape, int seed) const {
    return MakeTensor(ctx_, shape, ChannelsLast(DataType::kFloat),
                      RandomValues(shape.count(), seed));
  }

  /// Returns the algorithm's note.
  std::string Run() {
    y_ = Operand(problem_.output_shape(), 3);
    std::vector<WorkNote> notes;
    Context ctx = ctx_;
    ctx.notes = &notes;
    Convolve(ctx, problem_, x_, w_, y_, {.residual = y_});
    return notes.back().algorithm;
  }

  ConvTask task() const { return {problem_, {.adds = true}}; }

  void Store(const tuning::Choice& choice) const {
    tuning::StoreResult({KeyOfTask(ctx_.device_info(), task()), choice});
  }

  Context ctx_ = Context::Host(DataType::kFloat);
  ConvProblem problem_;
  Tensor x_;
  Tensor w_;
  Tensor y_;
};

TEST_F(ConvTunerTest, AnExportedResultServesTheFamilyUntilADeviceHasItsOwn) {
  const std::string untuned = Run();
  DeviceInfo other = ctx_.device_info();
  other.name = "another model";
  other.driver = "another driver";
  const auto export_from = [&](const DeviceInfo& device) {
    tuning::ExportResult(device, {KeyOfTask(device, task()), SmallGemmTile()}, "results");
    tuning::ReloadResults();
  };
  DeviceInfo stranger = other;
  stranger.is_gpu = !other.is_gpu;
  export_from(stranger);
  EXPECT_EQ(Run(), untuned);
  export_from(other);
  EXPECT_EQ(Run(), "implicit_gemm 32x32x8");
  Store({"im2col_gemm", {}});
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "im2col_gemm", Run());
}

TEST_F(ConvTunerTest, ACallRunsItsStoredChoiceIfTheAlgorithmOffersIt) {
  const std::string untuned = Run();
  const Values expected = ValuesOf(y_);
  Store(SmallGemmTile());
  EXPECT_EQ(Run(), "implicit_gemm 32x32x8");
  EXPECT_TRUE(testing::AllClose(ValuesOf(y_), expected, 1e-6));

  // Release 0.1 stored numbers without names.
  tuning::Choice unnamed = SmallGemmTile();
  for (tuning::VariantField& field : unnamed.variant) field.name.clear();
  for (const tuning::Choice& choice : {SmallGemmTile(0),
                                       SmallGemmTile(1 << 30),
                                       unnamed,
                                       {"implicit_gemm", {{"rows", 32}}},
                                       {"depthwise_tiled", {}},
                                       {"unheard_of", {}}}) {
    Store(choice);
    EXPECT_EQ(Run(), untuned) << choice.ToString();
    EXPECT_EQ(ValuesOf(y_), expected);
  }
}

TEST_F(ConvTunerTest, AStoredChoiceStaysWithItsEngine) {
  Store(SmallGemmTile());
  ctx_.engine = Engine::kCaffe;
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "im2col", Run());
}

TEST_F(ConvTunerTest, RecordsEachDistinctTaskAndRunsItUntuned) {
  const std::string untuned = Run();
  Store(SmallGemmTile());
  const ConvRecorder recorder;
  EXPECT_EQ(Run(), untuned);
  Run();
  ASSERT_EQ(recorder.records().size(), 1);
  EXPECT_EQ(recorder.records()[0].task, task());
  EXPECT_EQ(recorder.records()[0].uses, 2);
}

TEST_F(ConvTunerTest, IntelSpatialTunesALargeProblemOnceAndLeavesItsOperandsAlone) {
  ctx_.engine = Engine::kSpatial;
  Run();
  EXPECT_TRUE(testing::NamesIn().empty());

  Resize("n4 c32 k32 g1 28k3s1p1d1 28k3s1p1d1");
  const Values x = ValuesOf(x_);
  const Values w = ValuesOf(w_);
  const std::string tuned = Run();
  EXPECT_TRUE(tuned.starts_with("spatial")) << tuned;
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "INTEL_SPATIAL_residual", OnlyResultFile());
  EXPECT_EQ(ValuesOf(x_), x);
  EXPECT_EQ(ValuesOf(w_), w);
  const Values y = ValuesOf(y_);

  // As a new process would: it finds the file, and launches no more than the call itself.
  tuning::ReloadResults();
  const auto launches_of_a_run = [&] {
    const Index before = TestDevice()->statistics().launches;
    EXPECT_EQ(Run(), tuned);
    return TestDevice()->statistics().launches - before;
  };
  const Index first = launches_of_a_run();
  EXPECT_EQ(first, launches_of_a_run());
  EXPECT_EQ(ValuesOf(y_), y);

  ctx_.engine = Engine::kDefault;
  Run();
  EXPECT_TRUE(testing::AllClose(y, ValuesOf(y_), 2e-5));
}

/// The untuned algorithm, but for one element of the result, which is a little off.
class SlightlyWrongConvolution final : public ConvAlgorithm {
 public:
  explicit SlightlyWrongConvolution(Index position) : position_(position) {}
  std::string_view name() const override { return "slightly_wrong"; }
  std::optional<std::string> Refusal(const Context& /*ctx*/,
                                     const ConvCall& /*call*/) const override {
    return std::nullopt;
  }
  void Run(Context& ctx, const ConvCall& call) const override {
    ChooseConvAlgorithm(ctx, call).Run(ctx, call);
    const Tensor element = call.result.Reshaped({call.result.count()}).Slice(position_, 1);
    Fill(ctx, element, ValuesOf(element)[0] + 1e-3);
  }

 private:
  Index position_;
};

TEST_F(ConvTunerTest, ATrialSeesOneElementThatIsSlightlyWrong) {
  // First against the definition; then, where it is too large for that, against a right result.
  for (const char* text : {"n2 c8 k8 g1 9k3s1p1d1 9k3s1p1d1", "n64 c8 k8 g1 9k3s1p1d1 9k3s1p1d1"}) {
    problem_ = ConvProblem::Parse(text);
    TuningTrial trial(*TestDevice(), task());
    const tuning::Rules rules = trial.rules();
    if (problem_.batch > 2) {
      EXPECT_LT(rules.error(ctx_, trial.Candidates()[0]), rules.tolerance / 10);
    }
    for (const Index position : {0, 77, 1001}) {
      EXPECT_GT(trial.ErrorOf(ctx_, SlightlyWrongConvolution(position), {}), rules.tolerance);
    }
  }
}

TEST_F(ConvTunerTest, ATrialTakesEveryPartOfAnEpilogue) {
  const ConvUse use{.scales = true,
                    .shifts = true,
                    .adds = true,
                    .rectifies = true,
                    .is_gapped = true,
                    .operand_alignment = 2,
                    .result_alignment = 4};
  TuningTrial trial(*TestDevice(), {problem_, use});
  tuning::Ranking ranking(trial.context(), trial.rules());
  for (int turn = 0; turn < 2; ++turn) EXPECT_EQ(ranking.Add(trial.Candidates()[0]).failure, "");
}

}  // namespace
}  // namespace caffe::ops
