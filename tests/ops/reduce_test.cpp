// What the Reduction layer's table cannot state: NaN.
#include "caffe/ops/reduce/reduce.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "support/devices.hpp"
#include "support/tensors.hpp"

namespace caffe::testing {
namespace {

TEST(SumLinesTest, AMagnitudeHasNoSlopeAtZeroOrNaN) {
  for (Context ctx : FloatContexts()) {
    const Format format = RowMajor(DataType::kFloat);
    const Tensor x = MakeTensor(ctx, {4}, format, Values{-2, 0, std::nan(""), 7});
    const Tensor dx = PoisonedTensor(ctx, {4}, format);
    ops::SumLinesGradient(ctx, {.lines = {.length = 4}, .summand = ops::Summand::kMagnitude}, x,
                          MakeTensor(ctx, {1}, format, Values{3}), dx);
    EXPECT_EQ(ValuesOf(dx), (Values{-3, 0, 0, 3}));
  }
}

}  // namespace
}  // namespace caffe::testing
