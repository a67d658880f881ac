// Attention and batched products on a warp's matrix unit: the device's, or else the emulated one.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "caffe/core/transfer.hpp"
#include "caffe/ops/attention/flash/flash.hpp"
#include "caffe/ops/gemm/batched_gemm.hpp"
#include "support/devices.hpp"
#include "support/tensors.hpp"

namespace caffe::testing {
namespace {

using ops::tensor_core::MatrixUnit;

MatrixUnit WarpUnitOfTestDevice() {
  const bool is_real = HasUnit(TestDevice()->info(), MatrixUnit::kMmaSync);
  return is_real ? MatrixUnit::kMmaSync : MatrixUnit::kEmulated;
}

/// Two batch entries of two heads. Each position has its queries, keys and values side by side.
struct PackedHeads {
  Index queries;
  Index keys;
  Index width;
  Index value_width;
  bool is_causal;
  bool is_masked;
};

/// y, the packed gradients and any dscores, from `flash` or else from whatever `ctx` has.
std::vector<Values> AttendPacked(Context ctx, DataType type, const PackedHeads& sizes,
                                 const ops::FlashAttention* flash) {
  const Shape whole{2, std::max(sizes.queries, sizes.keys), 3, 2, sizes.width};
  const ops::HeadSteps steps{whole.count(1), whole.count(2), sizes.width};
  const auto part = [&](const Tensor& packed, Index i) {
    return Tensor(
        packed.memory(), i * whole.count(3),
        {2, i == 0 ? sizes.queries : sizes.keys, 2, i == 2 ? sizes.value_width : sizes.width},
        packed.format());
  };
  const auto random = [&](const Shape& shape, std::uint64_t seed) {
    return MakeTensor(ctx, shape, RowMajor(type), RandomValues(shape.count(), seed));
  };
  const Format reals = RowMajor(DataType::kFloat);
  const Tensor qkv = random(whole, 1);
  // The first query sees no key, and the second none of the first stage.
  Values mask = RandomValues(2 * sizes.queries * sizes.keys, 2);
  std::fill_n(mask.begin(), 2 * sizes.keys - 2, -std::numeric_limits<double>::infinity());
  const ops::AttentionCall call{
      0.75,
      sizes.is_causal,
      part(qkv, 0),
      part(qkv, 1),
      part(qkv, 2),
      sizes.is_masked ? MakeTensor(ctx, {1, 2, sizes.queries, sizes.keys}, reals, mask) : Tensor(),
      PoisonedTensor(ctx, {2, sizes.queries, 2, 2}, reals),
      {steps, steps, steps}};
  const Tensor y = PoisonedTensor(ctx, call.result_shape(), RowMajor(type));
  flash != nullptr ? flash->Attend(ctx, call, y) : ops::Attend(ctx, call, y);

  // What lies between the gradients must stay as it is.
  const Tensor dqkv = random(whole, 3);
  const ops::AttentionGradients gradients{
      .y = y,
      .dy = random(y.shape(), 4),
      .dq = part(dqkv, 0),
      .dk = part(dqkv, 1),
      .dv = part(dqkv, 2),
      .steps = call.steps,
      .dscores = sizes.is_masked ? PoisonedTensor(ctx, {2, 2, sizes.queries, sizes.keys}, reals)
                                 : Tensor()};
  flash != nullptr ? flash->AttendGradient(ctx, call, gradients)
                   : ops::AttendGradient(ctx, call, gradients);
  std::vector results = {ValuesOf(y), ValuesOf(dqkv)};
  if (sizes.is_masked) results.push_back(ValuesOf(gradients.dscores));
  return results;
}

void ExpectAttentionOfHost(DataType type, const PackedHeads& sizes,
                           const ops::FlashAttention* flash) {
  SCOPED_TRACE(fmt::format("{} by {}, causal: {}", sizes.queries, sizes.keys, sizes.is_causal));
  const Context device(TestDevice(), DataType::kFloat);
  const std::vector<Values> found = AttendPacked(device, type, sizes, flash);
  const std::vector<Values> expected =
      AttendPacked(Context::Host(DataType::kFloat), DataType::kFloat, sizes, nullptr);
  // Weights and their gradients are rounded on the way, and then the results.
  for (size_t i = 0; i < found.size(); ++i) {
    EXPECT_TRUE(AllClose(found[i], expected[i], 2 * ToleranceFor(type))) << "result " << i;
  }
  EXPECT_EQ(AttendPacked(device, type, sizes, flash), found);
}

TEST(WarpUnitTest, MaskedAttentionIsTheHosts) {
  REQUIRE_DEVICE();
  const ops::FlashTiling tiling{2, 1, 32, 16};
  const ops::FlashAttention flash{WarpUnitOfTestDevice(), 32, true, tiling, tiling, tiling};
  for (const bool is_causal : {false, true}) {
    ExpectAttentionOfHost(DataType::kBFloat16, {37, 75, 24, 16, is_causal, true}, &flash);
    ExpectAttentionOfHost(DataType::kBFloat16, {69, 3, 32, 8, is_causal, true}, &flash);
  }

  ops::WarpTrial trial(*TestDevice(), DataType::kBFloat16);
  flash.TryForward(trial);
  flash.TryGradient(trial);
  EXPECT_EQ(trial.failure(), std::nullopt);
}

// A group of one warp skips what a real warp would.
TEST(WarpUnitTest, AttentionOfTwoBlocksIsTheHosts) {
  REQUIRE_DEVICE();
  const ops::FlashTiling tiling{1, 2, 32, 32};
  const ops::FlashAttention flash{WarpUnitOfTestDevice(), 16, false, tiling, tiling, tiling};
  ExpectAttentionOfHost(DataType::kBFloat16, {97, 97, 16, 16, true, false}, &flash);
  ExpectAttentionOfHost(DataType::kBFloat16, {1, 65, 8, 8, false, false}, &flash);
}

TEST(WarpUnitTest, TheDevicesOwnChoiceTakesPackedHeads) {
  REQUIRE_DEVICE();
  ExpectAttentionOfHost(DataType::kBFloat16, {37, 41, 16, 8, true, true}, nullptr);
}

// The gradients of the scores are then small differences of large numbers, which a delta from the
// rounded y would drown.
TEST(WarpUnitTest, GradientsOfValuesWithALargeCommonPartAreRight) {
  REQUIRE_DEVICE();
  const Shape shape{1, 20, 1, 16};
  Values values = RandomValues(shape.count(), 3);
  for (double& value : values) value = 24 + std::round(8 * value) / 8;
  const auto gradients_of = [&](Context ctx, DataType type, const ops::FlashAttention* flash) {
    const auto random = [&](std::uint64_t seed) {
      return MakeTensor(ctx, shape, RowMajor(type), RandomValues(shape.count(), seed));
    };
    const ops::HeadSteps steps{shape.count(1), shape.count(2), shape[3]};
    const ops::AttentionCall call{
        1,
        false,
        random(1),
        random(2),
        MakeTensor(ctx, shape, RowMajor(type), values),
        {},
        PoisonedTensor(ctx, {1, shape[1], 1, 2}, RowMajor(DataType::kFloat)),
        {steps, steps, steps}};
    const ops::AttentionGradients gradients{.y = random(4),
                                            .dy = random(5),
                                            .dq = random(6),
                                            .dk = random(7),
                                            .dv = random(8),
                                            .steps = call.steps};
    flash != nullptr ? flash->Attend(ctx, call, gradients.y) : ops::Attend(ctx, call, gradients.y);
    flash != nullptr ? flash->AttendGradient(ctx, call, gradients)
                     : ops::AttendGradient(ctx, call, gradients);
    return std::vector{ValuesOf(gradients.dq), ValuesOf(gradients.dk)};
  };
  const std::vector expected =
      gradients_of(Context::Host(DataType::kFloat), DataType::kFloat, nullptr);
  const ops::FlashTiling tiling{1, 2, 32, 32};
  const ops::FlashAttention flash{WarpUnitOfTestDevice(), 16, false, tiling, tiling, tiling};
  for (const ops::FlashAttention* kernels :
       {&flash, static_cast<const ops::FlashAttention*>(nullptr)}) {
    const std::vector found =
        gradients_of({TestDevice(), DataType::kFloat}, DataType::kBFloat16, kernels);
    for (size_t i = 0; i < found.size(); ++i) {
      EXPECT_TRUE(AllClose(found[i], expected[i], 2 * ToleranceFor(DataType::kBFloat16))) << i;
    }
  }
}

TEST(WarpUnitTest, AWrongResultFailsTheProof) {
  REQUIRE_DEVICE();
  const Context ctx(TestDevice(), DataType::kFloat);
  const auto is_proved = [&](const char* variant, std::function<void(ops::WarpTrial&)> trial) {
    return ops::IsProvedOnWarpUnit(ctx, "test", DataType::kBFloat16, variant, std::move(trial));
  };
  EXPECT_TRUE(is_proved("the same", [](ops::WarpTrial& trial) {
    const Tensor values = trial.Random({9});
    trial.Compare("x", values, values);
  }));
  EXPECT_FALSE(is_proved("others", [](ops::WarpTrial& trial) {
    trial.Compare("x", trial.Random({9}), trial.Random({9}));
  }));
  EXPECT_FALSE(is_proved("unwritten", [](ops::WarpTrial& trial) {
    trial.Compare("x", trial.Blank({9}), trial.Random({9}));
  }));
}

TEST(WarpUnitTest, BatchedProductsAreTheHosts) {
  REQUIRE_DEVICE();
  const ops::GemmProblem problems[] = {{72, 40, 136, true, false}, {101, 99, 35, false, true}};
  for (const ops::GemmProblem& problem : problems) {
    const auto multiply = [&](Context ctx, DataType type) {
      const auto random = [&](Index count, std::uint64_t seed) {
        return MakeTensor(ctx, {2, count}, RowMajor(type), RandomValues(2 * count, seed));
      };
      const Tensor a = random(problem.m * problem.k, 1);
      const Tensor b = random(problem.k * problem.n, 2);
      const Tensor c = PoisonedTensor(ctx, {2, problem.m, problem.n}, RowMajor(type));
      ctx.on_host() ? ops::BatchedGemm(ctx, problem, a, b, c)
                    : ops::BatchedGemmByWarps(ctx, WarpUnitOfTestDevice(), problem, a, b, c);
      return ValuesOf(c);
    };
    EXPECT_TRUE(AllClose(multiply({TestDevice(), DataType::kFloat}, DataType::kHalf),
                         multiply(Context::Host(DataType::kFloat), DataType::kFloat),
                         ToleranceFor(DataType::kHalf)))
        << problem.m;
  }
}

}  // namespace
}  // namespace caffe::testing
