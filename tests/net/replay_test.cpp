// A replay must do exactly what launch-by-launch execution does, and ask nothing else of the
// driver.
#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "caffe/core/cell.hpp"
#include "caffe/core/replayer.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/runtime/recorder.hpp"
#include "caffe/settings.hpp"
#include "net/small_nets.hpp"
#include "support/devices.hpp"
#include "support/driver_shim.hpp"
#include "support/nets.hpp"

namespace caffe::testing {
namespace {

class ReplayTest : public ::testing::Test {
 protected:
  using Script = std::function<void(Net<float>&, Values& results)>;

  void SetUp() override { REQUIRE_DEVICE(); }

  static std::unique_ptr<Net<float>> Make(const std::string& layers, Phase phase,
                                          const char* disabled = "") {
    Caffe::set_random_seed(7);
    return Build({.layers = layers}, phase, disabled);
  }

  static void Append(const Array& array, Values& results) {
    const Values values = ValuesOf(array);
    results.insert(results.end(), values.begin(), values.end());
  }

  void Train(Net<float>& net, int passes = 1) {
    net.impl().ClearParamDiffs();
    for (int pass = 0; pass < passes; ++pass) {
      net.impl().Forward(ctx_);
      net.impl().Backward(ctx_);
    }
  }

  static void ExpectSameBits(const std::string& layers, Phase phase, const Script& script) {
    Values replayed;
    Values launched;
    script(*Make(layers, phase), replayed);
    script(*Make(layers, phase, "replay"), launched);
    ASSERT_FALSE(launched.empty());
    EXPECT_EQ(replayed, launched);
  }

  /// What `pass` asks of the driver once it has run a few times.
  static DriverCounts SteadyCounts(const std::function<void()>& pass) {
    for (int i = 0; i < 5; ++i) pass();
    const DriverCounts before = CountDriverCalls();
    pass();
    const DriverCounts after = CountDriverCalls();
    return {.allocations = after.allocations - before.allocations,
            .kernel_objects = after.kernel_objects - before.kernel_objects,
            .arguments = after.arguments - before.arguments,
            .launches = after.launches - before.launches,
            .waits = after.waits - before.waits};
  }

  const std::string residual_ = kSmallNets[0].layers;
  const std::string with_dropout_ = residual_ + LayerText("drop", "Dropout", "y", "y");
  Context ctx_{TestDevice(), DataType::kFloat};
};

TEST_F(ReplayTest, TrainingFollowsInputsWeightsAndMasks) {
  ExpectSameBits(with_dropout_, TRAIN, [&](Net<float>& net, Values& results) {
    net.KeepOnly({});
    for (int step = 0; step < 8; ++step) {
      FillRandomly(BlobOf(net, "x").data(), 50 + step);
      if (step == 5) net.params()[0]->scale_data(0.5F);
      // The first pass overwrites the gradients, and the second adds to them.
      Train(net, 2);
      Append(BlobOf(net, "loss").data(), results);
      if (step % 4 == 3) Append(net.params()[0]->variable().diff(), results);
    }
    for (const auto& param : net.params()) Append(param->variable().data(), results);
  });
}

TEST_F(ReplayTest, InferenceFollowsWeightsThatWereFolded) {
  ctx_.backward_follows = false;
  ExpectSameBits(residual_, TEST, [&](Net<float>& net, Values& results) {
    net.KeepOnly({"y"});
    for (size_t step = 0; step < 4 + net.params().size(); ++step) {
      // On the device, so that the tape still matches.
      if (step >= 4) {
        Array& values = net.params()[step - 4]->variable().data();
        Fill(ctx_, values.Modify(ctx_, values.format(ctx_)), 0.25);
      }
      net.impl().Forward(ctx_);
      Append(BlobOf(net, "y").data(), results);
    }
  });
}

TEST_F(ReplayTest, ACopyOfAResultOutlivesTheNextPass) {
  const auto net = Make(residual_, TRAIN);
  net->KeepOnly({"y"});
  for (int step = 0; step < 6; ++step) {
    FillRandomly(BlobOf(*net, "x").data(), 50 + step);
    Train(*net);
    const Array& y = BlobOf(*net, "y").data();
    Array copy(DataType::kFloat);
    copy.Reshape(y.shape());
    copy.CopyFrom(ctx_, y);
    const Values expected = ValuesOf(y);
    FillRandomly(BlobOf(*net, "x").data(), 90 + step);
    Train(*net);
    EXPECT_EQ(ValuesOf(copy), expected);
    EXPECT_NE(ValuesOf(y), expected);
  }
}

TEST_F(ReplayTest, ALayerThatNeedsTheHostRunsBetweenTwoTapes) {
  const std::string layers = Conv("a", "x") + InputText("order", {3}) +
                             LayerText("b", "BatchReindex", "a order", "b") + Conv("y", "b");
  ExpectSameBits(layers, TRAIN, [&](Net<float>& net, Values& results) {
    net.KeepOnly({});
    for (int step = 0; step < 6; ++step) {
      float* const order = net.blob_by_name("order")->mutable_cpu_data();
      for (int i = 0; i < 3; ++i) order[i] = static_cast<float>((i * i + step) % 3);
      Train(net);
      Append(net.params()[0]->variable().diff(), results);
    }
  });
}

// Were the copy's source given back at its place in the list, the fill would get it.
TEST_F(ReplayTest, ALaunchInTheSideQueueKeepsItsBuffers) {
  const Shape shape{1 << 18};
  const Format floats = RowMajor(DataType::kFloat);
  Array input(DataType::kFloat);
  Array result(DataType::kFloat);
  input.Reshape(shape);
  result.Reshape(shape);
  Cell copy;
  const auto run_step = [&](Context& ctx, int step) {
    if (step == 0) {
      copy.Set(ctx.Allocate(shape, floats));
      Transfer(ctx, input.Read(ctx), *copy.Get());
    } else if (step == 1) {
      const Tensor target = result.Write(ctx, floats);
      Recorder::Current()->NoteFinalResult(*target.memory());
      Transfer(ctx, *copy.Get(), target);
      copy.Clear();
    } else {
      Fill(ctx, ctx.Allocate(shape, floats), -1);
    }
  };
  Replayer replayer({}, 1, nullptr);
  bool was_replayed = false;
  for (int pass = 0; pass < 5; ++pass) {
    FillRandomly(input, pass);
    was_replayed = replayer.Run(ctx_, 0, 3, run_step);
    ASSERT_EQ(ValuesOf(result), ValuesOf(input)) << pass;
  }
  EXPECT_TRUE(was_replayed);
}

TEST_F(ReplayTest, ASteadyStepOnlyEnqueues) {
  const auto net = Make(residual_, TRAIN);
  net->KeepOnly({});
  const DriverCounts counts = SteadyCounts([&] {
    FillRandomly(BlobOf(*net, "x").data(), 5);
    Train(*net);
  });
  EXPECT_GT(counts.launches, 20);
  EXPECT_EQ(counts.allocations, 0);
  EXPECT_EQ(counts.kernel_objects, 0);
  EXPECT_EQ(counts.arguments, 0);
  EXPECT_EQ(counts.waits, 0);
}

TEST_F(ReplayTest, DropoutSetsOnlyItsKeyAgain) {
  const auto net = Make(with_dropout_, TRAIN);
  net->KeepOnly({});
  EXPECT_EQ(SteadyCounts([&] { Train(*net); }).arguments, 2);
}

TEST_F(ReplayTest, WorkOnUnchangedWeightsIsNotRepeated) {
  ctx_.backward_follows = false;
  ctx_.engine = Engine::kSpatial;  // It repacks its filters.
  const auto launches = [&](const char* disabled) {
    const auto net = Make(Conv("a", "x") + Conv("y", "a"), TEST, disabled);
    return SteadyCounts([&] { net->impl().Forward(ctx_); }).launches;
  };
  EXPECT_LE(launches(""), launches("replay") - 2);
}

TEST_F(ReplayTest, ManySizesBuildNothingAndLeaveMemoryFlat) {
  TestDevice()->Trim();  // What other tests left idle changes how soon the pool settles.
  ctx_.backward_follows = false;
  const auto net = MakeNet(InputText("x", {1, 8, 9, 9}) + residual_, TEST);
  net->KeepOnly({});
  const auto run_sizes = [&](int first, int last) {
    for (int i = first; i < last; ++i) {
      BlobOf(*net, "x").Reshape({1, 8, 9 + i * 7 % 13, 9 + i * 5 % 17});
      net->impl().Forward(ctx_);
    }
    TestDevice()->Finish();
    return TestDevice()->statistics();
  };
  const DeviceStatistics warm = run_sizes(0, 40);
  // By the end of all 13 x 17 sizes, the pool has a buffer for each.
  const Index reserved_bytes = run_sizes(40, 221).reserved_bytes;
  const std::int64_t references = CountDriverCalls().references;
  const DeviceStatistics later = run_sizes(221, 2000);
  EXPECT_EQ(later.programs_compiled + later.programs_loaded,
            warm.programs_compiled + warm.programs_loaded);
  EXPECT_LE(later.reserved_bytes, reserved_bytes + (1 << 20));
  EXPECT_LE(CountDriverCalls().references, references + 32);
}

}  // namespace
}  // namespace caffe::testing
