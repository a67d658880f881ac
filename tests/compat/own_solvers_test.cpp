// Solvers that are subclassed and registered, as projects for Caffe do.
#include <csignal>

#include "caffe/sgd_solvers.hpp"
#include "caffe/util/signal_handler.h"
#include "solver/solver_fixture.hpp"

namespace caffe {

/// Subtracts the rate times the sum of all gradients so far, which it keeps in blobs of its own.
template <typename Dtype>
class SummingSolver : public SGDSolver<Dtype> {
 public:
  explicit SummingSolver(const SolverParameter& param) : SGDSolver<Dtype>(param) {
    for (const Blob<Dtype>* parameter : this->net_->learnable_params()) {
      this->history_.emplace_back(new Blob<Dtype>(parameter->shape()));
    }
  }
  const char* type() const override { return "Summing"; }

 protected:
  void ComputeUpdateValue(int id, Dtype rate) override {
    CHECK_EQ(Caffe::mode(), Caffe::CPU);
    Blob<Dtype>& parameter = *this->net_->learnable_params()[id];
    Dtype* const sums = this->history_[this->update_.size() + id]->mutable_cpu_data();
    caffe_axpy(parameter.count(), 1, parameter.cpu_diff(), sums);
    caffe_cpu_scale(parameter.count(), rate, sums, parameter.mutable_cpu_diff());
  }
};
REGISTER_SOLVER_CLASS(Summing);

namespace testing {
namespace {

/// Takes the base's rule step by step.
template <typename Base>
class StepwiseSolver final : public Base {
 public:
  using Base::Base;
  int steps = 0;

 protected:
  void ClipGradients() override {
    ++steps;
    Base::ClipGradients();
  }
};

class OpenSolver final : public SGDSolver<float> {
 public:
  using SGDSolver::SGDSolver;
  using Solver::iter_;
  using Solver::net_;
  using Solver::param_;
  using Solver::test_nets_;
  using Solver::TestAll;
};

class OwnSolverTest : public SolverFixture {
 protected:
  /// The loss is the one weight, which starts at 0, so that its gradient is 1.
  static std::string SlopeText() {
    return LayerText("w", "Parameter", "", "w", "parameter_param { shape { dim: 1 } }") +
           LayerText("loss", "Reduction", "w", "loss", "loss_weight: 1");
  }

  static SolverParameter SlopeSettings(const std::string& more = "") {
    return FromText<SolverParameter>(
        fmt::format("base_lr: 1 lr_policy: 'fixed' snapshot_prefix: 'run' net_param {{ {} }} {}",
                    SlopeText(), more));
  }

  template <typename Base>
  static void ExpectStepsToEqualTheFusedRule(const std::string& more) {
    const auto settings = FromText<SolverParameter>(fmt::format(
        "base_lr: 0.1 lr_policy: 'fixed' weight_decay: 0.1 clip_gradients: 1 iter_size: 2 "
        "random_seed: 1 {} net_param {{ {} {} }}",
        more,
        LayerText("x", "DummyData", "", "x",
                  "dummy_data_param { shape { dim: [2, 3] } data_filler { type: 'gaussian' } }"),
        LayerText("y", "InnerProduct", "x", "y",
                  "loss_weight: 1 param { lr_mult: 2 decay_mult: 3 } "
                  "inner_product_param { num_output: 2 weight_filler { type: 'xavier' } }")));
    Base fused(settings);
    fused.Step(3);
    StepwiseSolver<Base> stepwise(settings);
    stepwise.Step(3);
    EXPECT_EQ(stepwise.steps, 3);
    EXPECT_TRUE(AllClose(WeightsOf(stepwise), WeightsOf(fused), 1e-5)) << fused.type();
  }
};
RUN_IN_BOTH_MODES(OwnSolverTest);

TEST_P(OwnSolverTest, TheStepsOfABaseMakeUpItsRule) {
  ExpectStepsToEqualTheFusedRule<SGDSolver<float>>("momentum: 0.9");
  ExpectStepsToEqualTheFusedRule<AdamSolver<float>>("momentum: 0.9");
  if (GetParam() == Caffe::GPU) return;  // The steps are the host's in either mode.
  ExpectStepsToEqualTheFusedRule<NesterovSolver<float>>("momentum: 0.5 regularization_type: 'L1'");
  ExpectStepsToEqualTheFusedRule<AdaDeltaSolver<float>>("momentum: 0.5");
  ExpectStepsToEqualTheFusedRule<AdamWSolver<float>>("");
  ExpectStepsToEqualTheFusedRule<LARSSolver<float>>("");
  ExpectStepsToEqualTheFusedRule<LAMBSolver<float>>("");
}

TEST_P(OwnSolverTest, ARegisteredRuleResumesWithItsOwnHistory) {
  const std::string settings = "type: 'Summing' base_lr: 1 lr_policy: 'fixed' delta: 1";
  const auto first = MakeSolver(SlopeText(), settings);
  EXPECT_STREQ(first->type(), "Summing");
  first->Step(2);
  EXPECT_EQ(WeightsOf(*first), Values{-3});
  first->Snapshot();
  const auto second = MakeSolver(SlopeText(), settings);
  second->Restore("solver_iter_2.solverstate");
  second->Step(1);
  EXPECT_EQ(WeightsOf(*second), Values{-6});
  EXPECT_EQ(Caffe::mode(), GetParam());
}

TEST_P(OwnSolverTest, AnOverrideOfApplyUpdateRunsOnceInEachIteration) {
  struct Doubling final : SGDSolver<float> {
    using SGDSolver::SGDSolver;
    void ApplyUpdate() override {
      seen.push_back(iter_);
      net_->learnable_params()[0]->scale_diff(2);
      SGDSolver::ApplyUpdate();
    }
    std::vector<int> seen;
  };
  Doubling solver(SlopeSettings());
  solver.Step(2);
  solver.ApplyUpdate();  // On the last update, of 2, which the diff still holds.
  EXPECT_EQ(solver.seen, (std::vector{0, 1, 2}));
  EXPECT_EQ(solver.iter(), 3);
  EXPECT_EQ(WeightsOf(solver), Values{-8});
}

TEST_P(OwnSolverTest, ADirectSubclassMayCountItsIterations) {
  struct Plain final : Solver<float> {
    explicit Plain(const SolverParameter& param) : Solver(param) {}
    void ApplyUpdate() override {
      net_->Update();
      ++iter_;
    }
  };
  Plain solver(SlopeSettings());
  solver.Step(3);
  EXPECT_EQ(solver.iter(), 3);
  EXPECT_EQ(WeightsOf(solver), Values{-3});
}

TEST_P(OwnSolverTest, OnlyARuleOfOnesOwnIsRefusedAnAverage) {
  StepwiseSolver<SGDSolver<float>> stepwise(SlopeSettings("ema_decay: 0.5"));
  EXPECT_ERROR(stepwise.Step(1), "neither fp16 nor ema_decay");
  OpenSolver open(SlopeSettings("ema_decay: 0.5"));
  open.Step(1);
  EXPECT_EQ(WeightsOf(open), Values{-1});
}

TEST_P(OwnSolverTest, ASubclassMayReplaceTheNetsAndChangeTheSettings) {
  OpenSolver solver(SlopeSettings("test_iter: 1 test_interval: 100"));
  const auto own = FromText<NetParameter>(
      LayerText("w", "Parameter", "", "w", "parameter_param { shape { dim: 2 } }") +
      LayerText("loss", "Reduction", "w", "loss", "loss_weight: 1"));
  solver.net_.reset(new Net<float>(own));
  solver.test_nets_[0].reset(new Net<float>(own));
  solver.Step(1);
  solver.param_.set_base_lr(10);
  solver.iter_ = 5;
  solver.Step(1);
  EXPECT_EQ(solver.iter(), 6);
  EXPECT_EQ(WeightsOf(solver), (Values{-11, -11}));
  solver.TestAll();
  EXPECT_EQ(solver.test_nets()[0]->output_blobs()[0]->cpu_data()[0], -22);

  solver.net_.reset(new Net<float>(own));
  EXPECT_ERROR(solver.Step(1), "only before the first iteration");
}

TEST_P(OwnSolverTest, ASignalHandlerStopsTheSolverOnce) {
  SGDSolver<float> solver(SlopeSettings());
  const SignalHandler handler(SolverAction::STOP, SolverAction::NONE);
  EXPECT_ERROR(SignalHandler(SolverAction::STOP, SolverAction::STOP), "already");
  solver.SetActionFunction(handler.GetActionFunction());
  std::raise(SIGINT);
  solver.Step(5);
  EXPECT_EQ(solver.iter(), 1);
  std::raise(SIGHUP);
  solver.Step(5);
  EXPECT_EQ(solver.iter(), 6);
}

}  // namespace
}  // namespace testing
}  // namespace caffe
