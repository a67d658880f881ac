#include "support/layer_test.hpp"

#include <google/protobuf/text_format.h>

#include <algorithm>
#include <memory>
#include <numeric>

#include "caffe/core/transfer.hpp"
#include "caffe/layers/builtin_layer.hpp"
#include "support/devices.hpp"
#include "support/fast_host.hpp"

namespace caffe::testing {
namespace {

/// Values that differ, so that no maximum is tied, and that keep clear of the middle of the range,
/// where activations have their kinks. In 16 bits they are rounded to fit.
Values BottomValues(const BottomCase& bottom, int index, bool sixteen_bit) {
  if (!bottom.values.empty()) return bottom.values;
  const Index count = bottom.shape.count();
  if (sixteen_bit && bottom.classes == 0) {
    return RandomValues(count, index, bottom.low, bottom.high);
  }
  RandomSequence random(RandomKey::FromBits(index));
  Values values(count);
  for (Index i = 0; i < count; ++i) {
    const double place =
        (static_cast<double>(i) + 0.1 + 0.3 * random.Uniform()) / static_cast<double>(count);
    values[i] = bottom.classes > 0
                    ? static_cast<float>(random.Below(bottom.classes))
                    : static_cast<float>(bottom.low + (bottom.high - bottom.low) * place);
    std::swap(values[i], values[random.Below(i + 1)]);
  }
  return values;
}

/// One layer with its blobs, set up to run in one context.
class LayerRun {
 public:
  struct Options {
    Layout layout = Layout::kRowMajor;
    bool in_place = false;
    /// Inputs and parameters are rounded to eight significant bits.
    bool sixteen_bit = false;
  };

  LayerRun(const LayerCase& layer_case, const Context& ctx, Options options)
      : case_(layer_case), ctx_(ctx), options_(options) {
    LayerParameter param;
    if (!google::protobuf::TextFormat::ParseFromString(case_.settings, &param)) {
      throw std::invalid_argument("the case's settings do not parse");
    }
    param.set_type(case_.type);
    Caffe::set_random_seed(1);
    WithRealType(ctx_.real_type(), [&]<typename T>(T) {
      layer_ = LayerRegistry<T>::CreateLayer(param);
      const auto add = [&] { return blobs_.emplace_back(std::make_unique<Blob<T>>()).get(); };
      for (size_t i = 0; i < case_.bottoms.size(); ++i) bottoms_.push_back(add());
      for (int i = 0; i < case_.tops; ++i) {
        tops_.push_back(options.in_place && i == 0 ? bottoms_[0] : add());
      }
    });
    for (int i = 0; const BottomCase& bottom : case_.bottoms) {
      bottoms_[i]->variable().Reshape(bottom.shape);
      Set(bottoms_[i]->variable().data(), BottomValues(bottom, i, options.sixteen_bit),
          bottom.classes == 0);
      propagate_down_.push_back(bottom.gradient && bottom.classes == 0);
      ++i;
    }
    layer_->RunSetUp(bottoms_, tops_);
    if (options.sixteen_bit) RoundParams();
  }

  /// The tops, and then the parameters, which a forward pass may change.
  std::vector<Values> Forward() {
    layer_->RunReshape(bottoms_, tops_);
    layer_->RunForward(ctx_, bottoms_, tops_);
    std::vector<Values> results;
    for (const BlobBase* top : tops_) {
      results.push_back(ValuesOf(top->variable().data().ReadHost()));
    }
    for (int i = 0; i < layer_->num_params(); ++i) {
      results.push_back(ValuesOf(layer_->param(i).variable().data().ReadHost()));
    }
    return results;
  }

  /// The gradients of Objective, in the order of Differentiated().
  std::vector<Values> Backward() {
    for (int i = 0; i < case_.tops; ++i) Set(tops_[i]->variable().diff(), TopWeights(i), true);
    DiscardWhatBackwardDoesNotRead();
    // Parameter diffs start from a constant, to show that they are added to.
    constexpr double kEarlier = 0.125;
    for (int i = 0; i < layer_->num_params(); ++i) {
      Fill(ctx_, layer_->param(i).variable().diff().Write(ctx_), kEarlier);
    }
    layer_->RunBackward(ctx_, tops_, propagate_down_, bottoms_);
    std::vector<Values> gradients;
    for (const BlobBase* blob : Differentiated()) {
      Values& gradient = gradients.emplace_back(ValuesOf(blob->variable().diff().ReadHost()));
      if (std::ranges::find(bottoms_, blob) != bottoms_.end()) continue;
      for (double& value : gradient) value -= kEarlier;
    }
    return gradients;
  }

  /// The sum of the tops, each element with a weight of its own.
  double Objective() {
    const std::vector<Values> results = Forward();
    double sum = 0;
    for (int i = 0; i < case_.tops; ++i) {
      sum = std::inner_product(results[i].begin(), results[i].end(), TopWeights(i).begin(), sum);
    }
    return sum;
  }

  std::vector<BlobBase*> Differentiated() const {
    std::vector<BlobBase*> blobs;
    for (size_t i = 0; i < bottoms_.size(); ++i) {
      if (propagate_down_[i]) blobs.push_back(bottoms_[i]);
    }
    for (int i = 0; i < layer_->num_params(); ++i) {
      if (layer_->param_propagate_down(i)) blobs.push_back(&layer_->param(i));
    }
    return blobs;
  }

 private:
  /// A loss passes no gradient back from its further tops.
  Values TopWeights(int top) const {
    const bool counts = top == 0 || !layer_->AutoTopBlobs();
    const Index count = tops_[top]->count();
    return counts ? RandomValues(count, 100 + top) : Values(count);
  }

  void Set(Array& array, const Values& values, bool may_be_narrow) {
    const DataType type = may_be_narrow ? ctx_.activation_type() : ctx_.real_type();
    const Tensor staged =
        MakeTensor(Context::Host(array.type()), array.shape(), RowMajor(array.type()), values);
    Transfer(ctx_, staged, array.Write(ctx_, {options_.layout, type}));
  }

  void RoundParams() {
    for (int i = 0; i < layer_->num_params(); ++i) {
      WithRealType(ctx_.real_type(), [&]<typename T>(T) {
        for (T& value : layer_->param(i).variable().data().ModifyHost().template host<T>()) {
          const T step =
              std::max<T>(0x1p-14, std::ldexp(T{1}, value == 0 ? 0 : std::ilogb(value) - 7));
          value = std::round(value / step) * step;
        }
      });
    }
  }

  /// Holds the layer to its traits, as the plan's memory pass will.
  void DiscardWhatBackwardDoesNotRead() {
    const BuiltinLayer* builtin = layer_->builtin();
    if (builtin == nullptr || ctx_.on_host()) return;
    const LayerTraits& traits = builtin->traits();
    const auto discard = [](const auto& unread, const auto& others, bool others_are_read) {
      for (BlobBase* blob : unread) {
        Array& data = blob->variable().data();
        const auto is_alias = [&](BlobBase* other) {
          return other->variable().data().SharesWith(data);
        };
        if (!others_are_read || std::ranges::none_of(others, is_alias)) data.Discard();
      }
    };
    if (!traits.backward_reads_bottoms) discard(bottoms_, tops_, traits.backward_reads_tops);
    if (!traits.backward_reads_tops) discard(tops_, bottoms_, traits.backward_reads_bottoms);
  }

  const LayerCase& case_;
  Context ctx_;
  Options options_;
  shared_ptr<LayerBase> layer_;
  std::vector<std::unique_ptr<BlobBase>> blobs_;
  std::vector<BlobBase*> bottoms_;
  std::vector<BlobBase*> tops_;
  std::vector<bool> propagate_down_;
};

void ExpectAllClose(const std::string& what, const std::vector<Values>& actual,
                    const std::vector<Values>& expected, double tolerance) {
  ASSERT_GE(actual.size(), expected.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_TRUE(AllClose(actual[i], expected[i], tolerance)) << what << " " << i;
  }
}

void ExpectLayerError(const LayerCase& layer_case, const Context& ctx) {
  try {
    LayerRun(layer_case, ctx, {}).Forward();
    ADD_FAILURE() << "nothing was thrown";
  } catch (const Error& error) {
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, layer_case.error, error.what());
  }
}

/// Compares a run in `ctx` with the plain run on the host in double.
void ExpectMatchesReference(const LayerCase& layer_case, const Context& ctx,
                            LayerRun::Options options) {
  SCOPED_TRACE(fmt::format("{} {}{}{}", ctx.on_host() ? "host" : "device",
                           NameOf(ctx.activation_type()),
                           options.layout == Layout::kChannelsLast ? " channels-last" : "",
                           options.in_place ? " in place" : ""));
  LayerRun reference(layer_case, Context::Host(DataType::kDouble),
                     {.sixteen_bit = options.sixteen_bit});
  LayerRun run(layer_case, ctx, options);
  // A 16-bit gradient may be computed from rounded results, and is then rounded itself.
  const double tolerance = ToleranceFor(ctx.activation_type()) * (options.sixteen_bit ? 2 : 1);
  ExpectAllClose("top or parameter", run.Forward(), reference.Forward(), tolerance);
  if (!layer_case.backward) return;
  ExpectAllClose("gradient", run.Backward(), reference.Backward(), tolerance);
}

void ExpectFiniteDifferences(const LayerCase& layer_case) {
  const Context host = Context::Host(DataType::kDouble);
  LayerRun run(layer_case, host, {});
  run.Forward();
  const std::vector<Values> gradients = run.Backward();
  // A fresh layer for each evaluation draws the same random numbers and starts from the same state.
  const auto objective = [&](size_t blob, size_t element, double change) {
    LayerRun moved(layer_case, host, {});
    moved.Differentiated()[blob]->variable().data().ModifyHost().host<double>()[element] += change;
    return moved.Objective();
  };
  constexpr double kStep = 1e-6;
  constexpr size_t kMostElements = 48;
  for (size_t blob = 0; blob < gradients.size(); ++blob) {
    const Values& gradient = gradients[blob];
    Values estimate = gradient;
    for (size_t k = 0; k < std::min(gradient.size(), kMostElements); ++k) {
      const size_t i = gradient.size() <= kMostElements ? k : k * 7919 % gradient.size();
      estimate[i] = (objective(blob, i, kStep) - objective(blob, i, -kStep)) / (2 * kStep);
    }
    // A floor keeps the rounding of the objective from counting where the gradient vanishes.
    Values padded = gradient;
    padded.push_back(1e-2);
    estimate.push_back(1e-2);
    EXPECT_TRUE(AllClose(padded, estimate, 1e-5)) << "finite differences of gradient " << blob;
  }
}

}  // namespace

TEST_P(LayerTest, Host) {
  const LayerCase& layer_case = GetParam();
  const Context host = Context::Host(DataType::kFloat);
  if (!layer_case.error.empty()) return ExpectLayerError(layer_case, host);
  ExpectAllClose("top", LayerRun(layer_case, host, {}).Forward(), layer_case.expected,
                 ToleranceFor(DataType::kFloat));
  ExpectMatchesReference(layer_case, host, {});
  if (layer_case.in_place) ExpectMatchesReference(layer_case, host, {.in_place = true});
  if (layer_case.backward && layer_case.finite_differences) ExpectFiniteDifferences(layer_case);
}

TEST_P(LayerTest, FastHost) {
  const LayerCase& layer_case = GetParam();
  if (!layer_case.error.empty()) return ExpectLayerError(layer_case, FastHostContext());
  ExpectMatchesReference(layer_case, FastHostContext(), {});
  OnEveryFastHost([&](const Context& ctx) {
    ExpectMatchesReference(layer_case, ctx, {Layout::kChannelsLast});
    if (layer_case.in_place) ExpectMatchesReference(layer_case, ctx, {Layout::kChannelsLast, true});
  });
}

TEST_P(LayerTest, Device) {
  REQUIRE_DEVICE();
  const LayerCase& layer_case = GetParam();
  const Context single(TestDevice(), DataType::kFloat);
  if (!layer_case.error.empty()) return ExpectLayerError(layer_case, single);
  ExpectMatchesReference(layer_case, single, {});
  for (const Context& ctx : DeviceContexts()) {
    const bool sixteen_bit = ctx.precision() != Precision::kFp32;
    if (sixteen_bit && !layer_case.sixteen_bit) continue;
    ExpectMatchesReference(layer_case, ctx, {Layout::kChannelsLast, false, sixteen_bit});
    if (!layer_case.in_place) continue;
    ExpectMatchesReference(layer_case, ctx, {Layout::kChannelsLast, true, sixteen_bit});
  }
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(LayerTest);

std::vector<LayerCase> CasesFor(const std::string& type, std::span<const LayerCase> cases) {
  std::vector<LayerCase> typed(cases.begin(), cases.end());
  for (LayerCase& layer_case : typed) layer_case.type = type;
  return typed;
}

std::string CaseName(const ::testing::TestParamInfo<LayerCase>& info) { return info.param.name; }

void PrintTo(const LayerCase& layer_case, std::ostream* out) {
  *out << layer_case.type << " { " << layer_case.settings << " }";
}

}  // namespace caffe::testing
