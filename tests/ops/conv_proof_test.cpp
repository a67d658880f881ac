// What keeps a matrix unit from giving wrong numbers on a driver that nobody has tried.
#include <gtest/gtest.h>

#include "caffe/base/error.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/ops/conv/tuning/proof.hpp"
#include "caffe/runtime/hidden_ptx.hpp"
#include "ops/conv_trial.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace caffe::testing {
namespace {

constexpr const char* kHidingPtx =
    ".version 8.5\n.target sm_90, texmode_independent\n"
    ".entry first()\n{\n\tret;\n}\n"
    ".entry second()\n.reqntid 384, 1, 1\n{\n"
    "\t//sm_90a .maxnreg 168\n"
    "\t//sm_90a wgmma.fence.sync.aligned;\n"
    "\t// a comment\n}\n";

TEST(HiddenPtxTest, UncoversInstructionsAndMovesDirectivesToTheirKernel) {
  EXPECT_EQ(UncoverPtx(kHidingPtx),
            ".version 8.5\n.target sm_90a, texmode_independent\n"
            ".entry first()\n{\n\tret;\n}\n"
            ".entry second()\n.reqntid 384, 1, 1\n         .maxnreg 168\n{\n"
            "\t\n"
            "\t         wgmma.fence.sync.aligned;\n"
            "\t// a comment\n}\n");
}

TEST(HiddenPtxTest, RefusesABinaryThatHasLostItsInstructions) {
  EXPECT_ERROR(UncoverPtx(".target sm_90\n.entry k()\n{\n\tret;\n}\n"), "stripped");
  EXPECT_ERROR(UncoverPtx("\177ELF"), "not PTX");
  EXPECT_ERROR(UncoverPtx(".target sm_90\n//sm_90a .maxnreg 8\n"), "outside any kernel");
}

// No driver's binary of this program holds a hidden instruction.
TEST(HiddenPtxTest, ADeviceRefusesSuchAProgram) {
  REQUIRE_DEVICE();
  const KernelName kernel{"ops/conv/tuning/trial.cl", "trial_fill"};
  Specialization specialization(DataType::kFloat);
  EXPECT_FALSE(TestDevice()->Refusal(kernel, specialization, 1));
  EXPECT_TRUE(TestDevice()->Refusal(kernel, specialization.Define(kHidesPtx, 1), 1));
}

/// Stands for a path to a matrix unit.
class FakeUnit final : public ops::ConvAlgorithm {
 public:
  enum class Manner { kRight, kMultipliesNothing, kDoesNotLaunch };

  explicit FakeUnit(Manner manner) : manner_(manner) {}

  std::string_view name() const override { return "fake"; }
  std::optional<std::string> Refusal(const Context& /*ctx*/,
                                     const ops::ConvCall& /*call*/) const override {
    return std::nullopt;
  }
  void Run(Context& ctx, const ops::ConvCall& call) const override {
    ++runs;
    if (manner_ == Manner::kDoesNotLaunch) throw DeviceError("no launch");
    if (manner_ == Manner::kMultipliesNothing) return Fill(ctx, call.result, 0);
    ops::RunConvolution(ctx, call);
  }

  mutable int runs = 0;

 private:
  Manner manner_;
};

class UnitProofTest : public FileTest {
 protected:
  static std::optional<std::string> FailureOf(ops::UnitProofs& proofs, const FakeUnit& unit,
                                              ConvDirection direction = ConvDirection::kForward) {
    const Context ctx(TestDevice(), DataType::kFloat);
    const ConvReference reference(ConvProblem::Parse("n1 c2 k2 g1"));
    return proofs.Failure(ctx, ConvTrial(ctx, reference, direction, Ending::kPlain).call(),
                          {unit, "unit", {}});
  }
};

TEST_F(UnitProofTest, ARightPathIsProvedOnceForEachDirection) {
  REQUIRE_DEVICE();
  const FakeUnit unit(FakeUnit::Manner::kRight);
  ops::UnitProofs proofs("proofs");
  EXPECT_FALSE(FailureOf(proofs, unit));
  EXPECT_FALSE(FailureOf(proofs, unit));
  ops::UnitProofs next_process("proofs");
  EXPECT_FALSE(FailureOf(next_process, unit));
  EXPECT_EQ(unit.runs, 1);
  EXPECT_FALSE(FailureOf(proofs, unit, ConvDirection::kWeightGradient));
  EXPECT_EQ(unit.runs, 2);
}

TEST_F(UnitProofTest, AWrongPathIsRefusedWithOneWarning) {
  REQUIRE_DEVICE();
  const FakeUnit unit(FakeUnit::Manner::kMultipliesNothing);
  ops::UnitProofs proofs("proofs");
  ::testing::internal::CaptureStderr();
  EXPECT_TRUE(FailureOf(proofs, unit).value_or("").starts_with("its result is off"));
  EXPECT_TRUE(FailureOf(proofs, unit));
  const std::string log = ::testing::internal::GetCapturedStderr();
  EXPECT_NE(log.find("\"fake unit\" has failed its proof"), std::string::npos) << log;
  EXPECT_EQ(log.find("failed its proof"), log.rfind("failed its proof")) << log;

  ops::UnitProofs next_process("proofs");
  EXPECT_TRUE(FailureOf(next_process, unit));
  EXPECT_EQ(unit.runs, 1);
}

TEST_F(UnitProofTest, AnErrorIsNotHeldAgainstAPathForEver) {
  REQUIRE_DEVICE();
  ops::UnitProofs proofs("proofs");
  EXPECT_EQ(FailureOf(proofs, FakeUnit(FakeUnit::Manner::kDoesNotLaunch)), "no launch");
  ops::UnitProofs next_process("proofs");
  EXPECT_FALSE(FailureOf(next_process, FakeUnit(FakeUnit::Manner::kRight)));
}

TEST_F(UnitProofTest, ADamagedVerdictIsMadeAgain) {
  REQUIRE_DEVICE();
  const FakeUnit unit(FakeUnit::Manner::kRight);
  ops::UnitProofs proofs("proofs");
  EXPECT_FALSE(FailureOf(proofs, unit));
  Truncate("proofs/" + NamesIn("proofs").at(0));
  ops::UnitProofs next_process("proofs");
  EXPECT_FALSE(FailureOf(next_process, unit));
  EXPECT_EQ(unit.runs, 2);
}

}  // namespace
}  // namespace caffe::testing
