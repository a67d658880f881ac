// The loop: its settings, test nets, requests, divergence, and what it does on a device.
#include <filesystem>
#include <limits>

#include "caffe/solver/solver_impl.hpp"
#include "caffe/solver/solver_settings.hpp"
#include "solver/solver_fixture.hpp"

namespace caffe::testing {
namespace {

const std::string kFixedRate = "base_lr: 0.05 lr_policy: 'fixed' ";

class SolverLoopTest : public SolverFixture {};

TEST_P(SolverLoopTest, TestNetsComeInOrderWithTheirStatesAndShareWeights) {
  const std::string staged =
      LayerText("extra", "Power", "score", "extra", "include { stage: 'a' }");
  WriteFile("other.prototxt", "name: 'from file' " + ClassifierText());
  const auto solver =
      MakeSolver("name: 'general' " + ClassifierText() + staged,
                 kFixedRate + "test_net: 'other.prototxt' test_net_param { name: 'inline' " +
                     ClassifierText() +
                     "} test_iter: [1, 1, 1, 1] test_interval: 9 "
                     "test_state {} test_state {} test_state { stage: 'a' } test_state {}");
  solver->Step(2);
  std::vector<std::string> names;
  for (const auto& net : solver->test_nets()) {
    names.push_back(net->name() + (net->has_layer("extra") ? "+" : ""));
    EXPECT_EQ(net->phase(), TEST);
    EXPECT_EQ(net->params()[0]->cpu_data()[0], solver->net()->params()[0]->cpu_data()[0]);
  }
  EXPECT_EQ(names, (std::vector<std::string>{"inline", "from file", "general+", "general"}));
  EXPECT_EQ(solver->net()->phase(), TRAIN);
}

TEST_P(SolverLoopTest, ServesRequestsToSnapshotAndStop) {
  const auto solver = MakeSolver(ClassifierText(), kFixedRate + "max_iter: 100");
  solver->SetActionFunction([&] {
    if (solver->iter() == 2) return SolverAction::SNAPSHOT;
    return solver->iter() == 5 ? SolverAction::STOP : SolverAction::NONE;
  });
  solver->Solve();
  EXPECT_EQ(solver->iter(), 5);
  EXPECT_TRUE(std::filesystem::exists("solver_iter_2.solverstate"));
  EXPECT_TRUE(std::filesystem::exists("solver_iter_5.solverstate"));
}

TEST_P(SolverLoopTest, NamesTheIterationOfANonFiniteLossAndDoesNotSnapshotIt) {
  struct Spoiler : Solver<float>::Callback {
    void on_start() override {
      if (solver->iter() != 7) return;
      solver->net()->params()[0]->mutable_cpu_data()[0] = std::numeric_limits<float>::quiet_NaN();
    }
    void on_gradients_ready() override {}
    Solver<float>* solver = nullptr;
  } spoiler;
  const auto solver = MakeSolver(InputText("x", {2, 3}) + DenseText("y", "x", "loss_weight: 1"),
                                 kFixedRate + "max_iter: 20");
  spoiler.solver = solver.get();
  solver->add_callback(&spoiler);
  EXPECT_ERROR(solver->Solve(), "the loss in iteration 7 is NaN");
  EXPECT_ERROR(solver->Snapshot(), "layer \"y\" (InnerProduct): parameter 0 is not finite");
  EXPECT_FALSE(std::filesystem::exists(fmt::format("solver_iter_{}.caffemodel", solver->iter())));
}

TEST_P(SolverLoopTest, WarnsOfHiddenLayersThatStartAtZero) {
  const auto log_of_a_step = [](const std::string& net) {
    const auto solver = MakeSolver(net, kFixedRate);
    ::testing::internal::CaptureStderr();
    solver->Step(1);
    return ::testing::internal::GetCapturedStderr();
  };
  const std::string input = InputText("x", {2, 3});
  EXPECT_PRED_FORMAT2(
      ::testing::IsSubstring, "weight_filler",
      log_of_a_step(input + DenseText("h", "x") + DenseText("y", "h", "loss_weight: 1")));
  EXPECT_PRED_FORMAT2(::testing::IsNotSubstring, "weight_filler",
                      log_of_a_step(input + DenseText("y", "x", "loss_weight: 1")));
}

RUN_IN_BOTH_MODES(SolverLoopTest);

class SolverOnDeviceTest : public SolverFixture {
 protected:
  static Values Train(Caffe::Brew mode, const std::string& settings) {
    Caffe::set_mode(mode);
    const auto solver = MakeSolver(ClassifierText(), kFixedRate + settings);
    solver->Step(6);
    return WeightsOf(*solver);
  }
};

TEST_P(SolverOnDeviceTest, AgreesWithTheHost) {
  const std::string settings = "momentum: 0.9 weight_decay: 0.1 clip_gradients: 1 iter_size: 2 ";
  const Values expected = Train(Caffe::CPU, settings);
  EXPECT_TRUE(AllClose(Train(Caffe::GPU, settings), expected, 1e-5));
  EXPECT_TRUE(AllClose(Train(Caffe::GPU, settings + "precision: 'bf16'"), expected, 1e-2));
  EXPECT_TRUE(AllClose(Train(Caffe::GPU, settings + "precision: 'fp16'"), expected, 2e-3));
}

TEST_P(SolverOnDeviceTest, CarriesItsHistoryBetweenHostAndDevice) {
  const Values expected = Train(Caffe::CPU, "momentum: 0.9");
  const auto solver = MakeSolver(ClassifierText(), kFixedRate + "momentum: 0.9");
  for (const Caffe::Brew mode : {Caffe::GPU, Caffe::CPU, Caffe::GPU}) {
    Caffe::set_mode(mode);
    solver->Step(2);
  }
  EXPECT_TRUE(AllClose(WeightsOf(*solver), expected, 1e-5));
}

TEST_P(SolverOnDeviceTest, UpdatesAndNarrowsInOneLaunch) {
  const auto solver = MakeSolver(ClassifierText(), kFixedRate + "precision: 'bf16'");
  solver->Step(2);
  TestDevice()->BeginTrace();
  solver->Step(1);
  const Array& filters = solver->net()->params()[0]->variable().data();
  const Context ctx(TestDevice(), DataType::kFloat, Precision::kBf16);
  const Index launches = TestDevice()->statistics().launches;
  const Tensor narrow = filters.Read(ctx, ChannelsLast(DataType::kBFloat16));
  EXPECT_EQ(TestDevice()->statistics().launches, launches);

  std::vector<std::string> kernels;
  for (const TracedLaunch& launch : TestDevice()->EndTrace()) {
    if (launch.scope == "update") kernels.push_back(launch.kernel);
  }
  EXPECT_EQ(kernels, (std::vector<std::string>{"weighted_sum", "update_parameters"}));
  EXPECT_TRUE(AllClose(ValuesOf(narrow), ValuesOf(filters), ToleranceFor(DataType::kBFloat16)));
}

TEST_P(SolverOnDeviceTest, Fp16SkipsStepsUntilTheLossScaleFits) {
  // A gradient of 16 fits half precision under a scale of 2^11 at most.
  const auto solver = MakeSolver(InputText("x", {1, 3}) + DenseText("y", "x") +
                                     LayerText("loss", "Reduction", "y", "loss", "loss_weight: 16"),
                                 "base_lr: 0.125 lr_policy: 'fixed' precision: 'fp16'");
  std::fill_n(solver->net()->input_blobs()[0]->mutable_cpu_data(), 3, 1.0F);
  solver->Step(4);
  EXPECT_EQ(WeightsOf(*solver), Values(16, 0));
  solver->Step(1);
  EXPECT_EQ(WeightsOf(*solver), Values(16, -2));
  EXPECT_EQ(solver->impl().optimizer().loss_scale(), 2048);
}

INSTANTIATE_TEST_SUITE_P(, SolverOnDeviceTest, ::testing::Values(Caffe::GPU));

class SolverSettingsTest : public FileTest {};

TEST_F(SolverSettingsTest, MistakesAreNamed) {
  const std::pair<std::string, std::string> cases[] = {
      {"lr_policy: 'fixed'", "0 of net, net_param, train_net and train_net_param are set"},
      {"net: 'a' train_net: 'b'", "2 of net,"},
      {"net: 'a'", "lr_policy is \"\", but must be one of fixed, step,"},
      {"net: 'a' lr_policy: 'fixd'", "Did you mean \"fixed\"?"},
      {"net: 'a' lr_policy: 'step' gamma: 0.1", "needs a stepsize"},
      {"net: 'a' lr_policy: 'multistep' stepvalue: 4 max_iter: 5", "needs a gamma"},
      {"net: 'a' lr_policy: 'poly'", "needs a max_iter"},
      {"net: 'a' type: 'adam'", "Did you mean \"Adam\"?"},
      {"net: 'a' type: 'AdaGrad' momentum: 0.9", "AdaGrad has no momentum"},
      {"net: 'a' type: 'RMSProp' rms_decay: 1", "rms_decay is 1, but"},
      {"net: 'a' regularization_type: 'L3'", "regularization_type is \"L3\""},
      {"net: 'a' test_iter: 1", "test_interval is 0, but must be at least 1"},
      {"train_net: 'a' test_iter: 1", "0 test nets and 1 values of test_iter"},
      {"net: 'a' test_iter: [1, 1] test_state {}", "2 test nets and 1 values of test_state"},
      {"net: 'a' lr_policy: 'fixed' iter_size: 0", "iter_size is 0"},
      {"net: 'a' lr_policy: 'fixed' average_loss: 0", "average_loss is 0"},
      {"net: 'a' lr_policy: 'fixed' precision: 'fp8'", "fp8"},
  };
  for (const auto& [settings, message] : cases) {
    WriteFile("solver.prototxt", settings);
    const std::string error = ErrorOf([] { ReadSolverSettings("solver.prototxt"); });
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, message, error);
    EXPECT_TRUE(error.starts_with("solver.prototxt: ")) << error;
  }
}

}  // namespace
}  // namespace caffe::testing
