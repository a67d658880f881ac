// The fused kernels, in every tiling that the device has, against the host's separate products.
#include "caffe/ops/recurrent/recurrence.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "caffe/core/transfer.hpp"
#include "caffe/ops/recurrent/fused.hpp"
#include "support/devices.hpp"
#include "support/tensors.hpp"

namespace caffe::testing {
namespace {

using ops::Cell;
using ops::Sweep;

struct SequenceCase {
  std::string name;
  Cell cell;
  Index steps;
  Index streams;
  Index hidden;
  Precision precision;
  /// For what only the matrix unit's tilings tell apart.
  bool needs_matrix_unit = false;
};

/// A case's tensors in one context, with its inputs set and its results poisoned.
class SequenceRun {
 public:
  SequenceRun(const Context& context, const SequenceCase& c, bool is_kept = true) : ctx(context) {
    const Format format = RowMajor(ctx.activation_type());
    const Format real = RowMajor(ctx.real_type());
    const Index width = ops::GatesOf(c.cell) * c.hidden;
    const auto random = [&](const Shape& shape, Format wanted, int seed, double bound = 1) {
      return MakeTensor(ctx, shape, wanted, RandomValues(shape.count(), seed, -bound, bound));
    };
    Values cont(c.steps * c.streams, 1);
    for (size_t i = 0; i < cont.size(); i += 7) cont[i] = i % 2 == 0 ? 0 : 0.5;
    recurrence = {c.cell, random({width, c.hidden}, format, 1, 1.5 / std::sqrt(c.hidden)),
                  MakeTensor(ctx, {c.steps, c.streams}, real, cont),
                  random({c.streams, width}, format, 2)};
    trajectory = {is_kept, random({c.steps, c.streams, width}, format, 3),
                  random({1, c.streams, c.hidden}, format, 4),
                  PoisonedTensor(ctx, {c.steps, c.streams, c.hidden}, format)};
    if (c.cell == Cell::kLstm) {
      trajectory.c = PoisonedTensor(ctx, {is_kept ? c.steps + 1 : 1, c.streams, c.hidden}, real);
      Transfer(ctx, random({1, c.streams, c.hidden}, real, 5), trajectory.CBefore(0));
    }
    dh = random(trajectory.h.shape(), format, 6);
    dz = PoisonedTensor(ctx, trajectory.gates.shape(), format);
  }

  void RunAsChosen() {
    ops::Recur(ctx, recurrence, trajectory);
    if (trajectory.is_kept) ops::RecurGradient(ctx, recurrence, trajectory, dh, dz);
  }

  void Run(Sweep sweep, const ops::SequenceTiling& tiling) const {
    const ops::FusedRecurrence fused(ctx, recurrence, sweep, tiling);
    sweep == Sweep::kForward ? fused.Forward(trajectory) : fused.Backward(trajectory, dh, dz);
  }

  /// The device's, and the best of them cut into as many launches as it can be.
  std::vector<ops::SequenceTiling> Tilings(Sweep sweep) const {
    std::vector<ops::SequenceTiling> tilings = ops::RankSequenceTilings(ctx, recurrence, sweep);
    ops::SequenceTiling cut = tilings.at(0);
    cut.stream_groups = 1;
    cut.steps = std::min<Index>(cut.steps, 2);
    tilings.push_back(cut);
    return tilings;
  }

  void ExpectClose(const Tensor& actual, const Tensor& expected) const {
    // Each step works on the rounded results of the last.
    const DataType rounded =
        ctx.precision() == Precision::kTf32 ? DataType::kHalf : ctx.activation_type();
    EXPECT_TRUE(AllClose(ValuesOf(actual), ValuesOf(expected), 2 * ToleranceFor(rounded)));
  }

  void ExpectStatesOf(const SequenceRun& reference) const {
    ExpectClose(trajectory.h, reference.trajectory.h);
    if (trajectory.is_kept) ExpectClose(trajectory.gates, reference.trajectory.gates);
    if (!trajectory.c) return;
    ExpectClose(trajectory.c, trajectory.is_kept
                                  ? reference.trajectory.c
                                  : reference.trajectory.CBefore(recurrence.steps()));
  }

  Context ctx;
  ops::Recurrence recurrence;
  ops::Trajectory trajectory;
  Tensor dh;
  Tensor dz;
};

class FusedRecurrenceTest : public ::testing::TestWithParam<SequenceCase> {
 protected:
  void SetUp() override {
    REQUIRE_DEVICE();
    if (GetParam().needs_matrix_unit && TestDevice()->info().ptx_arch < 80) {
      GTEST_SKIP() << "no matrix unit";
    }
  }

  static Context OnDevice() { return {TestDevice(), DataType::kFloat, GetParam().precision}; }
};

TEST_P(FusedRecurrenceTest, MatchesTheHostInEveryTiling) {
  SequenceRun reference(Context::Host(DataType::kDouble), GetParam());
  reference.RunAsChosen();
  SequenceRun run(OnDevice(), GetParam());
  for (const ops::SequenceTiling& tiling : run.Tilings(Sweep::kForward)) {
    for (const bool is_kept : {false, true}) {
      SCOPED_TRACE(fmt::format("forward {}, kept {}", tiling.ToString(), is_kept));
      run = SequenceRun(OnDevice(), GetParam(), is_kept);
      run.Run(Sweep::kForward, tiling);
      run.ExpectStatesOf(reference);
    }
  }
  for (const ops::SequenceTiling& tiling : run.Tilings(Sweep::kBackward)) {
    SCOPED_TRACE("backward " + tiling.ToString());
    Fill(run.ctx, run.dz, NAN);
    run.Run(Sweep::kBackward, tiling);
    run.ExpectClose(run.dz, reference.dz);
  }
}

TEST_P(FusedRecurrenceTest, RepeatsBitForBit) {
  SequenceRun first(OnDevice(), GetParam());
  SequenceRun second(OnDevice(), GetParam());
  first.RunAsChosen();
  second.RunAsChosen();
  EXPECT_EQ(ValuesOf(first.trajectory.h), ValuesOf(second.trajectory.h));
  EXPECT_EQ(ValuesOf(first.dz), ValuesOf(second.dz));
}

// A NaN must neither be taken for mail that has not come, nor outlast its sequence.
TEST_P(FusedRecurrenceTest, ForgetsNaNWhereASequenceStarts) {
  const SequenceCase& c = GetParam();
  SequenceRun run(OnDevice(), c);
  const std::vector<std::byte> ones(run.trajectory.initial_h.bytes(), std::byte{0xff});
  TestDevice()->Write(*run.trajectory.initial_h.memory(), 0, ones);
  Fill(run.ctx, run.recurrence.cont, 1);
  Fill(run.ctx, run.recurrence.cont.Slice(2, 1), 0);
  run.RunAsChosen();
  const auto is_nan = [](double value) { return std::isnan(value); };
  EXPECT_TRUE(std::ranges::all_of(ValuesOf(run.trajectory.h.Slice(0, 2)), is_nan));
  EXPECT_TRUE(std::ranges::none_of(ValuesOf(run.trajectory.h.Slice(2, c.steps - 2)), is_nan));
  EXPECT_TRUE(std::ranges::none_of(ValuesOf(run.dz.Slice(2, c.steps - 2)), is_nan));
}

const SequenceCase kSequenceCases[] = {
    {"lstm_in_one_group", Cell::kLstm, 5, 19, 13, Precision::kBf16},
    {"lstm_in_many_groups", Cell::kLstm, 5, 21, 67, Precision::kFp32},
    {"tanh_in_pairs", Cell::kTanh, 5, 35, 70, Precision::kFp16},
    {"lstm_in_tf32", Cell::kLstm, 5, 21, 150, Precision::kTf32, true},
    {"lstm_beyond_registers", Cell::kLstm, 6, 70, 1001, Precision::kBf16, true},
    {"lstm_beyond_the_chip", Cell::kLstm, 4, 9, 1500, Precision::kFp16, true},
    {"tanh_beyond_registers", Cell::kTanh, 5, 33, 777, Precision::kFp32, true},
};
INSTANTIATE_TEST_SUITE_P(Sequences, FusedRecurrenceTest, ::testing::ValuesIn(kSequenceCases),
                         [](const auto& info) { return info.param.name; });

TEST(RecurrenceTest, RunsBySeparateProductsInSixteenBits) {
  REQUIRE_DEVICE();
  const SequenceCase& c = kSequenceCases[0];
  SequenceRun reference(Context::Host(DataType::kDouble), c);
  reference.RunAsChosen();
  SequenceRun run({TestDevice(), DataType::kFloat, c.precision}, c);
  ops::RecurBySeparateProducts(run.ctx, run.recurrence, run.trajectory);
  ops::RecurGradientBySeparateProducts(run.ctx, run.recurrence, run.trajectory, run.dh, run.dz);
  run.ExpectStatesOf(reference);
  run.ExpectClose(run.dz, reference.dz);
}

}  // namespace
}  // namespace caffe::testing
