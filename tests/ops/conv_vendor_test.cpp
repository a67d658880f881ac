// The paths for GPUs that no test machine has. The test device runs them: with their units
// emulated, or described to the library as a device that it is not.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <map>

#include "caffe/config.hpp"
#include "caffe/ops/conv/implicit_gemm/implicit_gemm.hpp"
#include "caffe/ops/conv/implicit_gemm/tiles.hpp"
#include "caffe/ops/conv/matrix_unit/plan.hpp"
#include "caffe/ops/conv/short_launches.hpp"
#include "caffe/ops/conv/tuning/task.hpp"
#include "caffe/ops/gemm/batched_gemm.hpp"
#include "caffe/runtime/driver.hpp"
#include "ops/conv_trial.hpp"
#include "support/devices.hpp"

namespace caffe::testing {
namespace {

using ops::matrix_unit::Unit;
using ops::matrix_unit::UnitPlan;

/// On the real instructions where the test device has them. Later NVIDIA GPUs have Turing's too.
UnitPlan PlanOnTestDevice(std::string_view name, size_t tile, Index splits) {
  const Unit& unit = *std::ranges::find(ops::matrix_unit::Units(), name, &Unit::name);
  const DeviceInfo& device = TestDevice()->info();
  const bool has_halves = device.HasExtension("cl_khr_fp16") || device.ptx_arch >= 53;
  const bool has_lanes = name != "xe_packed" || device.HasExtension("cl_intel_subgroups");
  const bool is_real = unit.is_in(device) || (name == "turing_mma" && device.ptx_arch >= 75) ||
                       (unit.rounds_products() && has_halves && has_lanes);
  return {&unit, unit.tiles[tile], splits, !is_real};
}

class OneUnitPlan final : public ops::ConvAlgorithm {
 public:
  explicit OneUnitPlan(const UnitPlan& plan) : plan_(plan) {}

  std::string_view name() const override { return plan_.unit->name; }
  bool takes_gapped_result() const override { return true; }
  std::optional<std::string> Refusal(const Context& ctx, const ops::ConvCall& call) const override {
    return RefusalOfConvolution(ctx, call, plan_);
  }
  void Run(Context& ctx, const ops::ConvCall& call) const override {
    LaunchConvolution(ctx, call, plan_);
  }

 private:
  UnitPlan plan_;
};

struct VendorUnitCase {
  const char* unit;
  Precision precision;
  size_t tile;
  const char* problem;
  std::string_view usual_directions;
};

// Each instruction gets one tile and one alignment of the
// channels. Among them, they have every length of run, phases, groups, and from none to three axes.
const VendorUnitCase kVendorUnitCases[] = {
    {"rdna3_wmma", Precision::kBf16, 0, "n2 c40 k136 g1 9k3s1p1d1 8k3s1p1d1", "forward weights"},
    {"rdna4_wmma", Precision::kFp16, 1, "n2 c3 k21 g1 21k7s2p3d1 18k5s2p2d1", "data"},
    {"cdna3_mfma", Precision::kBf16, 2, "n2 c24 k40 g2 7k2s2p1d3 7k3s2p0d1 6k1s2p1d1", "data"},
    {"cdna1_mfma", Precision::kFp32, 4, "n3 c72 k38 g1 9k1s1p0d1 7k1s1p0d1", "forward"},
    {"xe_dpas", Precision::kFp16, 0, "n2 c26 k70 g1 9k3s1p1d1 9k2s1p1d1", "forward weights"},
    {"xe2_dpas", Precision::kBf16, 5, "n2 c48 k32 g1 9k3s2p1d1 12k3s2p1d1", "data"},
    {"turing_mma", Precision::kFp16, 3, "n2 c72 k72 g1 5k3s1p2d2 9k3s1p1d1", "data"},
    {"vega_dot2", Precision::kFp16, 3, "n70 c72 k40 g1", "data"},
    {"amd_packed", Precision::kFp16, 3, "n2 c40 k36 g1 7k3s1p1d1 6k2s1p0d1", "data"},
    {"xe_packed", Precision::kFp16, 1, "n2 c40 k36 g1 7k3s1p1d1 6k2s1p0d1", "forward"},
};

/// A CPU's driver takes two seconds for each program, so it keeps to some directions unless
/// CAFFE_TEST_EVERY_DIRECTION is set. A data gradient reads one operand in each order.
bool IsDirectionToTest(ConvDirection direction, std::string_view usual) {
  return TestDevice()->info().is_gpu || std::getenv("CAFFE_TEST_EVERY_DIRECTION") != nullptr ||
         usual.find(NameOf(direction)) != std::string_view::npos;
}

class VendorUnitTest : public ::testing::TestWithParam<VendorUnitCase> {};

TEST_P(VendorUnitTest, AgreesWithTheDefinition) {
  REQUIRE_DEVICE();
  const VendorUnitCase& unit_case = GetParam();
  const ConvReference reference(ConvProblem::Parse(unit_case.problem),
                                unit_case.precision == Precision::kFp32);
  Context ctx(TestDevice(), DataType::kFloat, unit_case.precision);
  for (const ConvDirection direction : kConvDirections) {
    if (!IsDirectionToTest(direction, unit_case.usual_directions)) continue;
    for (const Index splits : {1, 3}) {
      const UnitPlan plan = PlanOnTestDevice(unit_case.unit, unit_case.tile, splits);
      if (!plan.unit->Takes(direction)) continue;
      CheckAlgorithm(ctx, OneUnitPlan(plan), reference, direction, {});
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Conv, VendorUnitTest, ::testing::ValuesIn(kVendorUnitCases),
                         [](const auto& info) { return std::string(info.param.unit); });

/// Row-major, on the context's device or on the host.
Values ProductsOfMatrices(Context ctx, const ops::GemmProblem& problem, const Values& a,
                          const Values& b, std::string_view unit = {}) {
  const Format format = RowMajor(ctx.activation_type());
  const Tensor first = MakeTensor(ctx, {std::ssize(a)}, format, a);
  const Tensor second = MakeTensor(ctx, {std::ssize(b)}, format, b);
  const Index matrices = std::ssize(a) / (problem.m * problem.k);
  const Tensor c = PoisonedTensor(ctx, {matrices, problem.m, problem.n}, format);
  if (ctx.on_host()) {
    ops::BatchedGemm(ctx, problem, first, second, c);
  } else {
    LaunchBatch(ctx, problem, first, second, c, PlanOnTestDevice(unit, 3, 1));
  }
  return ValuesOf(c);
}

void CheckProductsOnUnit(std::string_view unit, Precision precision,
                         const ops::GemmProblem& problem, const Values& a, const Values& b) {
  const Context ctx(TestDevice(), DataType::kFloat, precision);
  EXPECT_TRUE(AllClose(ProductsOfMatrices(ctx, problem, a, b, unit),
                       ProductsOfMatrices(Context::Host(DataType::kDouble), problem, a, b),
                       ToleranceFor(ctx.activation_type())))
      << unit;
}

TEST(VendorUnitBatchTest, MultipliesMatricesInEitherOrderOfEach) {
  REQUIRE_DEVICE();
  constexpr Index kMatrices = 3;
  for (const auto& [unit, precision, problem] :
       {std::tuple{"rdna3_wmma", Precision::kBf16, ops::GemmProblem{70, 68, 40, false, false}},
        {"xe_dpas", Precision::kBf16, {66, 33, 45, true, true}},
        {"turing_mma", Precision::kFp16, {66, 36, 40, false, true}}}) {
    CheckProductsOnUnit(unit, precision, problem,
                        RandomValues(kMatrices * problem.m * problem.k, 1),
                        RandomValues(kMatrices * problem.k * problem.n, 2));
  }
}

// Every sum here is exact, and a half holds it, but not the products that it is made of.
TEST(VendorUnitBatchTest, PackedProductsNeitherOverflowNorUnderflow) {
  REQUIRE_DEVICE();
  constexpr Index kDepth = 96;
  const Context ctx(TestDevice(), DataType::kFloat, Precision::kFp16);
  const auto dot = [&](const Values& a, const Values& b) {
    return ProductsOfMatrices(ctx, {1, 1, kDepth, false, true}, a, b, "amd_packed").at(0);
  };
  const Values tiny(kDepth, 0x1p-13);
  EXPECT_EQ(dot(tiny, tiny), kDepth * 0x1p-26);

  // The large terms come in the second step, and cancel.
  Values a(kDepth, 1);
  Values b(kDepth, 1);
  std::fill_n(a.begin() + 40, 16, 1024);
  std::fill_n(b.begin() + 40, 8, 1024);
  std::fill_n(b.begin() + 48, 8, -1024);
  EXPECT_EQ(dot(a, b), kDepth - 16);

  a[3] = HUGE_VAL;
  EXPECT_EQ(dot(a, b), HUGE_VAL);
}

/// The test device under another GPU's description. Like any device, it is never closed.
Device* TestDeviceAs(const std::string& name, const std::string& platform, Vendor vendor,
                     std::vector<std::string> extensions = {}) {
  static auto* const devices = new std::map<std::string, std::unique_ptr<Device>>;
  DeviceInfo info = TestDevice()->info();
  info.name = name;
  info.platform = platform;
  info.vendor = vendor;
  info.is_gpu = true;
  info.ptx_arch = 0;
  info.extensions = std::move(extensions);
  std::unique_ptr<Device>& device = (*devices)[name];
#if CAFFE_HAS_OPENCL
  if (device == nullptr) device = opencl::CreateDevice(info);
#endif
  return device.get();
}

/// Runs the call as a net would, checks it, and returns the note of what ran.
std::string DispatchAndCheck(Context ctx, const ConvReference& reference, ConvDirection direction,
                             Ending ending) {
  std::vector<WorkNote> notes;
  ctx.notes = &notes;
  ConvTrial trial(ctx, reference, direction, ending);
  trial.Dispatch();
  trial.Check();
  return notes.at(0).algorithm;
}

TEST(DescribedDeviceTest, AUnitThatDoesNotBuildGivesOneWarningAndTheRightResult) {
  REQUIRE_DEVICE();
  if (TestDevice()->info().vendor == Vendor::kAmd && TestDevice()->info().is_gpu) {
    GTEST_SKIP() << "this driver may know the instruction";
  }
  const Context ctx(TestDeviceAs("gfx1100", "AMD Accelerated Parallel Processing", Vendor::kAmd),
                    DataType::kFloat, Precision::kBf16);
  const ConvReference reference(ConvProblem::Parse("n2 c72 k40 g1 9k3s1p1d1 11k3s1p1d1"));
  ::testing::internal::CaptureStderr();
  for (const Ending ending : {Ending::kPlain, Ending::kAccumulate}) {
    EXPECT_TRUE(DispatchAndCheck(ctx, reference, ConvDirection::kForward, ending)
                    .starts_with("implicit_gemm"));
  }
  const std::string log = ::testing::internal::GetCapturedStderr();
  EXPECT_NE(log.find("\"matrix_unit rdna3_wmma\" has failed its proof"), std::string::npos) << log;
  EXPECT_EQ(log.find("failed its proof"), log.rfind("failed its proof")) << log;
}

TEST(DescribedDeviceTest, MaliMultipliesWithoutLocalMemory) {
  REQUIRE_DEVICE();
  Device* const mali = TestDeviceAs("Mali-G610", "ARM Platform", Vendor::kArm);
  for (const auto& [text, precision, usual] :
       {std::tuple{"n2 c24 k40 g2 9k3s2p1d1 11k3s1p2d2", Precision::kFp16, "forward data"},
        {"n3 c5 k7 g1 6k3s1p1d1 9k2s1p1d1", Precision::kFp32, "weights"}}) {
    Context ctx(mali, DataType::kFloat, precision);
    const ConvReference reference(ConvProblem::Parse(text));
    for (const ConvDirection direction : kConvDirections) {
      if (!IsDirectionToTest(direction, usual)) continue;
      const ConvTrial trial(ctx, reference, direction, Ending::kPlain);
      auto plan = ops::FromVariant<ops::GemmPlan>(
          ops::TiledImplicitGemm().Variants(ctx, trial.call()).front());
      EXPECT_PRED_FORMAT2(::testing::IsSubstring, "unstaged",
                          DispatchAndCheck(ctx, reference, direction, Ending::kMoments));
      for (const Index splits : {1, 3}) {
        plan.splits = splits;
        CheckAlgorithm(ctx, ops::TiledImplicitGemm(), reference, direction, ops::ToVariant(plan));
      }
    }
  }
}

// Where the test device has no halves, plain OpenCL C rounds as they would.
TEST(DescribedDeviceTest, MaliMultipliesInHalfWhileThatKeepsTheRange) {
  REQUIRE_DEVICE();
  Context ctx(TestDeviceAs("Mali-G710", "ARM Platform", Vendor::kArm, {"cl_khr_fp16"}),
              DataType::kFloat, Precision::kFp16);
  const ConvReference reference(ConvProblem::Parse("n2 c144 k40 g2 9k3s2p1d1 11k3s1p2d2"));
  for (const Ending ending : {Ending::kMoments, Ending::kEverything}) {
    CheckEnding(ctx, ops::PackedGemm(), reference, ConvDirection::kForward, {}, ending);
  }

  // One window of 72 terms. A half holds these sums, but not their products.
  constexpr Index kTerms = 72;
  const ConvProblem window = ConvProblem::Parse("n1 c8 k20 g1 3k3s1p0d1 3k3s1p0d1");
  const auto sum = [&](const Values& x, double weight) {
    const Format format = ChannelsLast(DataType::kHalf);
    const Tensor y = PoisonedTensor(ctx, window.output_shape(), format);
    ops::PackedGemm().Run(
        ctx, {window,
              ConvDirection::kForward,
              MakeTensor(ctx, window.input_shape(), format, x),
              MakeTensor(ctx, window.weight_shape(), format, Values(20 * kTerms, weight)),
              y,
              {}});
    return ValuesOf(y).at(0);
  };
  EXPECT_EQ(sum(Values(kTerms, 0x1p-13), 0x1p-13), kTerms * 0x1p-26);
  Values x(kTerms, 0x1p-10);
  x[0] = 1024;
  x[1] = -1024;
  EXPECT_EQ(sum(x, 1024), kTerms - 2);

  // Within the range, the sum stands as halves made it: to them, 2048 + 1 is 2048.
  Values cancelling(kTerms, 0);
  cancelling[0] = 2048;
  cancelling[1] = -2048;
  cancelling[2] = 5;
  cancelling[18] = 1;  // The first tap of channel 2.
  EXPECT_EQ(sum(cancelling, 1), 5);
}

TEST(ShortLaunchTest, OnlyASlowGpuCutsALargeBatch) {
  const ConvProblem large = ConvProblem::Parse("n64 c64 k64 g1 224k3s1p1d1 224k3s1p1d1");
  const auto samples = [](const ConvProblem& problem, Vendor vendor, Index units) {
    return SamplesOfAShortLaunch({.vendor = vendor, .is_gpu = true, .compute_units = units},
                                 problem);
  };
  EXPECT_EQ(samples(large, Vendor::kNvidia, 132), 64);
  EXPECT_EQ(samples(large, Vendor::kAmd, 60), 64);
  EXPECT_EQ(samples(large, Vendor::kArm, 4), 4);
  EXPECT_EQ(samples(ConvProblem::Parse("n2 c512 k512 g1 224k3s1p1d1 224k3s1p1d1"), Vendor::kArm, 4),
            1);
}

TEST(ShortLaunchTest, ThePartsOfABatchMakeTheWhole) {
  REQUIRE_DEVICE();
  const ConvReference reference(ConvProblem::Parse("n5 c8 k12 g1 6k3s2p1d1 5k3s1p0d1"));
  Context ctx(TestDevice(), DataType::kFloat);
  ctx.engine = Engine::kLibDnn;
  for (const ConvDirection direction : kConvDirections) {
    for (const Ending ending : {Ending::kPlain, Ending::kAccumulate, Ending::kEverything,
                                Ending::kMoments, Ending::kGapped}) {
      const ConvTrial trial(ctx, reference, direction, ending);
      std::vector<Index> batches;
      RunByPartsOfBatch(ctx, trial.call(), 2, [&](const ops::ConvCall& part) {
        batches.push_back(part.problem.batch);
        ops::RunConvolution(ctx, part);
      });
      EXPECT_EQ(batches, (std::vector<Index>{2, 2, 1}));
      trial.Check();
    }
  }
}

}  // namespace
}  // namespace caffe::testing
