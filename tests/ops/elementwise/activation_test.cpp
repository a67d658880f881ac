#include "caffe/ops/elementwise/activation.hpp"

#include <cfloat>
#include <cmath>

#include "support/fast_host.hpp"
#include "support/tensors.hpp"

namespace caffe::testing {
namespace {

// Each value is held to its own size, which AllClose would not do for the small ones.
TEST(FastActivationTest, KeepsItsDigitsOverTheWholeRange) {
  Values inputs = {0, HUGE_VAL, -HUGE_VAL, std::nan("")};
  for (float x = 1e-30F; x < 1e4F; x *= 1.03F) inputs.insert(inputs.end(), {x, -x});
  const auto results = [&](Context ctx, const ops::Activation& f) {
    const Tensor x = MakeTensor(ctx, {std::ssize(inputs)}, RowMajor(ctx.real_type()), inputs);
    ops::Activate(ctx, f, x, x);
    return ValuesOf(x);
  };
  for (const auto function :
       {ops::Activation::kSigmoid, ops::Activation::kTanh, ops::Activation::kElu}) {
    const Values expected = results(Context::Host(DataType::kDouble), {function, 0.5});
    OnEveryFastHost([&](const Context& ctx) {
      const Values found = results(ctx, {function, 0.5});
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (found[i] == expected[i] || (std::isnan(found[i]) && std::isnan(inputs[i]))) continue;
        ASSERT_NEAR(found[i], expected[i], 3 * FLT_EPSILON * std::abs(expected[i]) + FLT_MIN)
            << "function " << function << " of " << inputs[i];
      }
    });
  }
}

}  // namespace
}  // namespace caffe::testing
