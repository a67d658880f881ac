// The fast host's ops on rows and matrices, against the plain host in double.
#include "support/fast_host.hpp"

#include <cmath>
#include <functional>

#include "caffe/core/transfer.hpp"
#include "caffe/ops/attention/attention.hpp"
#include "caffe/ops/gemm/batched_gemm.hpp"
#include "caffe/ops/norm/row_norm.hpp"
#include "caffe/ops/recurrent/recurrence.hpp"
#include "caffe/ops/resample/taps.hpp"
#include "caffe/ops/softmax/softmax.hpp"
#include "support/tensors.hpp"

namespace caffe::testing {
namespace {

Tensor GivenReals(const Context& ctx, const Shape& shape, const Values& values) {
  return MakeTensor(ctx, shape, RowMajor(ctx.real_type()), values);
}

Tensor SeededReals(const Context& ctx, const Shape& shape, int seed, double bound = 1) {
  return GivenReals(ctx, shape, RandomValues(shape.count(), seed, -bound, bound));
}

Tensor UnwrittenReals(const Context& ctx, const Shape& shape) {
  return PoisonedTensor(ctx, shape, RowMajor(ctx.real_type()));
}

using OpResults = std::vector<Tensor>;

void ExpectLikePlainHost(const std::function<OpResults(Context&)>& run) {
  Context plain = Context::Host(DataType::kDouble);
  const OpResults expected = run(plain);
  WithOneThreadAndThree([&] {
    OnEveryFastHost([&](Context& ctx) {
      const OpResults found = run(ctx);
      for (size_t i = 0; i < expected.size(); ++i) {
        EXPECT_TRUE(AllClose(ValuesOf(found[i]), ValuesOf(expected[i]), 1e-5)) << "result " << i;
      }
    });
  });
}

TEST(FastHostTest, MultipliesMatrices) {
  for (const Shape& sizes :
       {Shape{1, 67, 301, 531}, {1, 7, 131, 531}, {1, 2, 71, 9}, {5, 13, 1, 33}, {7, 41, 43, 45}}) {
    for (int flags = 0; flags < 4; ++flags) {
      SCOPED_TRACE(fmt::format("{}, transposes {}", sizes, flags));
      const ops::GemmProblem problem{sizes[1], sizes[2], sizes[3], flags % 2 != 0, flags >= 2};
      ExpectLikePlainHost([&](Context& ctx) {
        const Tensor a = SeededReals(ctx, {sizes[0], problem.m, problem.k}, 1);
        const Tensor b = SeededReals(ctx, {sizes[0], problem.k, problem.n}, 2);
        const Tensor c = UnwrittenReals(ctx, {sizes[0], problem.m, problem.n});
        ops::BatchedGemm(ctx, problem, a, b, c);
        ops::Gemm(ctx, problem, a.Slice(0, 1), b.Slice(0, 1), {c.Slice(0, 1), true});
        return OpResults{c};
      });
    }
  }
}

TEST(FastHostTest, SoftmaxGoesAlongRowsAndColumns) {
  for (const ops::Lines lines :
       {ops::Lines{5, 1, 1}, {701, 21, 1}, {3, 4999, 1}, {7, 17, 203}, {2, 301, 3}}) {
    const Shape shape{lines.outer, lines.length, lines.inner};
    SCOPED_TRACE(shape.ToString());
    // All are far below 0, which lanes beyond a row would hold.
    Values scores = RandomValues(shape.count(), 1, -8, 8);
    for (double& score : scores) score = static_cast<float>(score - 200);
    if (lines.length > 1) scores[0] = -HUGE_VAL;
    ExpectLikePlainHost([&](Context& ctx) {
      const Tensor x = GivenReals(ctx, shape, scores);
      ops::Softmax(ctx, lines, x, x);
      return OpResults{x};
    });
  }
}

TEST(FastHostTest, ASoftmaxOfNanOrOfNoScoreIsNan) {
  OnEveryFastHost([](Context& ctx) {
    for (const ops::Lines lines : {ops::Lines{2, 2, 1}, {1, 2, 2}}) {
      const bool by_rows = lines.inner == 1;
      const Tensor x =
          GivenReals(ctx, {4}, {NAN, by_rows ? 1 : -HUGE_VAL, by_rows ? -HUGE_VAL : 1, -HUGE_VAL});
      ops::Softmax(ctx, lines, x, x);
      for (const double value : ValuesOf(x)) EXPECT_TRUE(std::isnan(value));
    }
  });
}

TEST(FastHostTest, NormalizesRows) {
  for (const Shape& shape : {Shape{3, 5}, {401, 99}, {2, 4999}}) {
    for (const bool is_full : {false, true}) {
      ExpectLikePlainHost([&](Context& ctx) {
        const ops::RowNorm norm{is_full,
                                GivenReals(ctx, shape, RandomValues(shape.count(), 1, 2, 5)),
                                is_full ? SeededReals(ctx, {shape[1]}, 2) : Tensor(),
                                UnwrittenReals(ctx, {shape[0], 2})};
        const Tensor y = UnwrittenReals(ctx, shape);
        ops::NormalizeRows(ctx, norm, 0.01, is_full ? SeededReals(ctx, {shape[1]}, 3) : Tensor(),
                           y);
        return OpResults{y, norm.statistics};
      });
    }
  }
}

void CheckFastAttention(Index queries, Index keys, bool is_causal, const Shape& mask_shape) {
  SCOPED_TRACE(fmt::format("{} by {}, causal {}, mask {}", queries, keys, is_causal, mask_shape));
  // With a causal or a single column of it, some queries see no key.
  Values mask = RandomValues(mask_shape.count(), 4);
  for (size_t i = 0; i < mask.size(); i += 3) mask[i] = -HUGE_VAL;
  ExpectLikePlainHost([&](Context& ctx) {
    const ops::AttentionCall call{
        .scale = 0.3,
        .is_causal = is_causal,
        .q = SeededReals(ctx, {2, queries, 2, 11}, 1, 3),
        .k = SeededReals(ctx, {2, keys, 2, 11}, 2, 3),
        .v = SeededReals(ctx, {2, keys, 2, 19}, 3),
        .mask = mask_shape.rank() > 0 ? GivenReals(ctx, mask_shape, mask) : Tensor(),
        .normalizers = UnwrittenReals(ctx, {2, queries, 2, 2})};
    const Tensor y = UnwrittenReals(ctx, {2, queries, 2, 19});
    ops::Attend(ctx, call, y);
    return OpResults{y, call.normalizers};
  });
}

TEST(FastHostTest, Attends) {
  for (const bool is_causal : {false, true}) {
    CheckFastAttention(251, 139, is_causal, {});
    CheckFastAttention(13, 37, is_causal, {2, 1, 1, 37});
    CheckFastAttention(37, 13, is_causal, {1, 2, 37, 13});
    CheckFastAttention(5, 3, is_causal, {2, 2, 5, 1});
  }
}

/// Outputs of 0 to 3 taps.
Tensor MixingTable(const Context& ctx, Index inputs, Index outputs) {
  ops::AxisTaps taps{inputs, std::vector<std::vector<ops::AxisTaps::Tap>>(outputs)};
  for (Index i = 0; i < 4 * outputs; ++i) {
    if (i % 4 >= i / 4 % 4) continue;
    taps.outputs[i / 4].push_back({i % inputs, 0.25 * static_cast<double>(1 + i % 3)});
  }
  const Values table = taps.Table();
  return GivenReals(ctx, {std::ssize(table)}, table);
}

TEST(FastHostTest, Resamples) {
  for (const Index inner : {1, 3, 21, 97}) {
    ExpectLikePlainHost([&](Context& ctx) {
      const Tensor y = UnwrittenReals(ctx, {2, 19, 23, inner});
      ops::ApplyTaps(ctx, MixingTable(ctx, 7, 19), MixingTable(ctx, 29, 23),
                     SeededReals(ctx, {2, 7, 29, inner}, 1), y);
      return OpResults{y};
    });
  }
}

OpResults SweepForward(Context& ctx, ops::Cell cell, Index streams, Index hidden, bool is_kept) {
  constexpr Index kSteps = 5;
  const Index width = ops::GatesOf(cell) * hidden;
  Values cont(kSteps * streams, 1);
  for (size_t i = 2; i < cont.size(); i += 3) cont[i] = i % 2 == 0 ? 0 : 0.5;
  const ops::Recurrence recurrence{cell, SeededReals(ctx, {width, hidden}, 1, 0.25),
                                   GivenReals(ctx, {kSteps, streams}, cont),
                                   is_kept ? SeededReals(ctx, {streams, width}, 2) : Tensor()};
  if (cell == ops::Cell::kGru) Fill(ctx, recurrence.weights.Slice(3 * hidden, hidden), 0);
  const ops::Trajectory trajectory{
      is_kept, SeededReals(ctx, {kSteps, streams, width}, 3),
      SeededReals(ctx, {1, streams, hidden}, 4), UnwrittenReals(ctx, {kSteps, streams, hidden}),
      ops::HasC(cell) ? SeededReals(ctx, {is_kept ? kSteps + 1 : 1, streams, hidden}, 5)
                      : Tensor()};
  ops::Recur(ctx, recurrence, trajectory);
  return {trajectory.h, trajectory.gates, trajectory.c ? trajectory.c : trajectory.h};
}

TEST(FastHostTest, Recurs) {
  using enum ops::Cell;
  for (const ops::Cell cell : {kTanh, kRelu, kLstm, kGru}) {
    for (const Shape& sizes : {Shape{1, 45}, {2, 3}, {15, 91}}) {
      for (const bool is_kept : {false, true}) {
        SCOPED_TRACE(fmt::format("cell {}, {}, kept {}", static_cast<int>(cell), sizes, is_kept));
        ExpectLikePlainHost(
            [&](Context& ctx) { return SweepForward(ctx, cell, sizes[0], sizes[1], is_kept); });
      }
    }
  }
}

}  // namespace
}  // namespace caffe::testing
