// Solvers that train together, as threads on the host or on the one test device.
// tests/python/test_parallel.py has those on several devices and in several processes.
#include <atomic>
#include <future>

#include "caffe/io/database.hpp"
#include "caffe/solver/parallel/thread_ranks.hpp"
#include "caffe/solver/snapshot_files.hpp"
#include "caffe/solver/solver_impl.hpp"
#include "solver/solver_fixture.hpp"

namespace caffe::testing {
namespace {

class RankGroupTest : public SolverFixture {
 protected:
  using Script = std::function<void(Solver<float>& solver)>;

  void SetUp() override {
    REQUIRE_OPTION("USE_LMDB");
    SolverFixture::SetUp();
    io::DatabaseWriter writer(DataParameter::LMDB, "db");
    for (int i = 0; i < 29; ++i) {
      writer.Put(fmt::format("{:02}", i), CountingImage(3, 6, 6, i * i % 140, i % 4));
    }
    writer.Finish();
  }

  /// Crops at random from a random start, has filters, and uses one matrix twice.
  static std::string AugmentedNet(int batch_size) {
    const std::string square =
        "param { name: 'twice' } inner_product_param { num_output: 4 "
        "weight_filler { type: 'xavier' } }";
    return LayerText("data", "Data", "", "x label",
                     fmt::format("data_param {{ source: 'db' backend: LMDB rand_skip: 20 "
                                 "batch_size: {} }} transform_param {{ crop_size: 5 mirror: true "
                                 "scale: 0.01 }}",
                                 batch_size)) +
           LayerText("conv", "Convolution", "x", "conv",
                     "convolution_param { num_output: 4 kernel_size: 3 "
                     "weight_filler { type: 'xavier' } }") +
           LayerText("a", "InnerProduct", "conv", "a",
                     "param { } param { lr_mult: 0 } inner_product_param { num_output: 4 "
                     "weight_filler { type: 'xavier' } }") +
           LayerText("b", "InnerProduct", "a", "b", square) +
           LayerText("c", "InnerProduct", "b", "c", square) +
           LayerText("loss", "SoftmaxWithLoss", "c label", "loss");
  }

  /// The weights that `script` leaves, which must be the same to the bit on all `count` ranks.
  static Values Train(
      int count, const std::string& net, const std::string& settings,
      const Script& script = [](Solver<float>& solver) { solver.Step(5); }) {
    MakeSolver(net, "base_lr: 0.05 lr_policy: 'fixed' snapshot_prefix: 'run' " + settings);
    std::vector<Values> weights(count);
    RunThreadRanks(count, [&](const auto& ranks) {
      const std::unique_ptr<Solver<float>> solver(
          SolverRegistry<float>::CreateSolver("solver.prototxt"));
      if (count > 1) solver->impl().Join(ranks);
      script(*solver);
      weights[ranks->rank()] = WeightsOf(*solver);
    });
    for (const Values& replica : weights) EXPECT_EQ(replica, weights.front());
    return weights.front();
  }

  static double Distance(const Values& a, const Values& b) {
    double largest = 0;
    for (size_t i = 0; i < a.size(); ++i) largest = std::max(largest, std::abs(a[i] - b.at(i)));
    return largest;
  }
};

TEST_P(RankGroupTest, GivesTheWeightsOfOneSolverAtTheCombinedBatchSize) {
  for (const char* settings :
       {"momentum: 0.9 weight_decay: 0.01", "momentum: 0.9 iter_size: 2 clip_gradients: 0.3",
        "layer_wise_reduce: false"}) {
    const Values alone = Train(1, AugmentedNet(6), settings);
    EXPECT_GT(Distance(alone, Train(1, AugmentedNet(3), settings)), 1e-3) << settings;
    EXPECT_LT(Distance(alone, Train(2, AugmentedNet(3), settings)), 1e-5) << settings;
    EXPECT_LT(Distance(alone, Train(3, AugmentedNet(2), settings)), 1e-5) << settings;
  }
}

TEST_P(RankGroupTest, SixteenBitExchangeOnlyRounds) {
  const Values exact = Train(2, AugmentedNet(3), "");
  for (const auto& [type, tolerance] : {std::pair{"bf16", 2e-3}, std::pair{"fp16", 3e-4}}) {
    const std::string settings = fmt::format("exchange_precision: '{}'", type);
    const double distance = Distance(exact, Train(2, AugmentedNet(3), settings));
    EXPECT_GT(distance, 0) << type;
    EXPECT_LT(distance, tolerance) << type;
  }
  EXPECT_ERROR(Train(2, AugmentedNet(3), "exchange_precision: 'tf32'"), "fp32, bf16 or fp16");
}

TEST_P(RankGroupTest, ManualStepsAndEditsOnRankZeroReachAll) {
  const Script by_hand = [](Solver<float>& solver) {
    if (Caffe::root_solver()) solver.net()->learnable_params()[1]->mutable_cpu_data()[0] = 3;
    solver.Step(1);
    solver.net()->ClearParamDiffs();
    solver.net()->ForwardBackward();
    solver.ApplyUpdate();
  };
  EXPECT_LT(
      Distance(Train(1, AugmentedNet(6), "", by_hand), Train(2, AugmentedNet(3), "", by_hand)),
      1e-5);
}

TEST_P(RankGroupTest, ResumesExactlyWithStatisticsAndRandomMasks) {
  const std::string settings = "momentum: 0.9 snapshot: 3 average_loss: 2";
  const Values unbroken = Train(2, ClassifierText(), settings);
  const Script resume = [](Solver<float>& solver) {
    solver.Restore(Caffe::root_solver() ? "run_iter_3.solverstate" : "only rank 0 reads");
    solver.Step(2);
  };
  EXPECT_EQ(ReadSolverState("run_iter_3.solverstate").solver_count(), 2);
  EXPECT_EQ(Train(2, ClassifierText(), settings, resume), unbroken);
}

TEST_P(RankGroupTest, ResumesWithAnotherNumberOfRanks) {
  const Values unbroken = Train(2, AugmentedNet(3), "momentum: 0.9 snapshot: 3");
  const Script resume = [](Solver<float>& solver) {
    solver.Restore("run_iter_3.solverstate");
    solver.Step(2);
  };
  EXPECT_LT(Distance(Train(3, AugmentedNet(2), "momentum: 0.9", resume), unbroken), 1e-5);
  EXPECT_LT(Distance(Train(1, AugmentedNet(6), "momentum: 0.9", resume), unbroken), 1e-5);
}

TEST_P(RankGroupTest, RequestsOfAnyRankAreServedByAll) {
  Train(3, AugmentedNet(2), "max_iter: 100 snapshot_after_train: false", [](Solver<float>& solver) {
    solver.SetActionFunction([&solver] {
      if (Caffe::solver_rank() == 1 && solver.iter() == 2) return SolverAction::SNAPSHOT;
      const bool stops = Caffe::solver_rank() == 2 && solver.iter() == 4;
      return stops ? SolverAction::STOP : SolverAction::NONE;
    });
    solver.Solve();
    EXPECT_EQ(solver.iter(), 4);
  });
  EXPECT_EQ(ReadSolverState("run_iter_2.solverstate").solver_count(), 3);
}

TEST_P(RankGroupTest, RanksThatDisagreeAreTold) {
  const Script uneven = [](Solver<float>& solver) { solver.Step(1 + Caffe::solver_rank()); };
  EXPECT_ERROR(Train(2, AugmentedNet(2), "", uneven), "rank 1 differs from rank 0 in which iter");
}

TEST_P(RankGroupTest, AnOverflowOnOneRankLowersEveryRanksLossScale) {
  if (GetParam() == Caffe::CPU) GTEST_SKIP() << "the CPU computes in fp32";
  const std::string net = InputText("x", {2, 4}) + InputText("target", {2, 4}) +
                          DenseText("y", "x") +
                          LayerText("loss", "EuclideanLoss", "y target", "loss");
  Train(2, net, "precision: 'fp16'", [](Solver<float>& solver) {
    solver.net()->blob_by_name("target")->mutable_cpu_data()[0] = Caffe::root_solver() ? 0.1F : 100;
    const Values before = WeightsOf(solver);
    solver.Step(1);
    EXPECT_EQ(WeightsOf(solver), before);
    EXPECT_EQ(solver.impl().optimizer().loss_scale(), 0x1p14);
  });
}

/// Alone, and notes when it is first asked for a mean.
class AlertCommunicator final : public Communicator {
 public:
  AlertCommunicator() : Communicator(0, {0}) {}
  void Average(Bytes /*values*/, DataType /*type*/) override {
    if (calls++ == 0) first_call.set_value();
  }
  void Abandon() override {}

  std::atomic<int> calls = 0;
  std::promise<void> first_call;

 private:
  void Swap(std::span<const Bytes> /*outgoing*/, std::span<const Bytes> /*incoming*/) override {}
};

TEST_P(RankGroupTest, ABucketLeavesWhileBackwardIsStillRunning) {
  const auto solver = MakeSolver(
      InputText("x", {2, 4}) + DenseText("first", "x") +
          LayerText("wide", "InnerProduct", "first", "wide",
                    "loss_weight: 1 inner_product_param { num_output: 70000 bias_term: false }"),
      "base_lr: 0.1 lr_policy: 'fixed'");
  const auto ranks = std::make_shared<AlertCommunicator>();
  solver->impl().Join(ranks);
  const NetGraph& graph = solver->net()->impl().graph();
  solver->net()->impl().AddCallback(Moment::kBeforeBackward, [&](int layer) {
    if (graph.layer_names[layer] != "first") return;
    EXPECT_EQ(ranks->first_call.get_future().wait_for(std::chrono::minutes(2)),
              std::future_status::ready);
    EXPECT_EQ(ranks->calls, 1);
  });
  solver->Step(1);
  EXPECT_EQ(ranks->calls, 2);
}

RUN_IN_BOTH_MODES(RankGroupTest);

}  // namespace
}  // namespace caffe::testing
