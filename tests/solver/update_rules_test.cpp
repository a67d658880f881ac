// Each rule against its textbook formula, on a loss whose gradient is known: the sum of w^2.
#include <cmath>
#include <functional>

#include "caffe/sgd_solvers.hpp"
#include "solver/solver_fixture.hpp"

namespace caffe::testing {
namespace {

const Values kFirstWeights = {1.5, -0.75, 0, 0.25, -2};

std::string QuadraticText(const std::string& multipliers = "") {
  return LayerText("w", "Parameter", "", "w",
                   multipliers + " parameter_param { shape { dim: 5 } }") +
         LayerText("loss", "Reduction", "w", "loss",
                   "loss_weight: 1 reduction_param { operation: SUMSQ }");
}

/// One weight's history, and the step's number from 1.
struct RuleState {
  double first = 0;
  double second = 0;
  int t = 0;
};

struct RuleCase {
  const char* settings;
  /// What to subtract, for a rate of 0.125.
  std::function<double(double g, RuleState& s)> step;
};

const RuleCase kRuleCases[] = {
    {"type: 'SGD' momentum: 0.5",
     [](double g, RuleState& s) { return s.first = s.first / 2 + g / 8; }},
    {"type: 'Nesterov' momentum: 0.5",
     [](double g, RuleState& s) {
       s.first = s.first / 2 + g / 8;
       return s.first / 2 + g / 8;
     }},
    {"type: 'AdaGrad' delta: 0.25",
     [](double g, RuleState& s) {
       s.first += g * g;
       return g / 8 / (std::sqrt(s.first) + 0.25);
     }},
    {"type: 'RMSProp' rms_decay: 0.75 delta: 0.25",
     [](double g, RuleState& s) {
       s.first = std::lerp(g * g, s.first, 0.75);
       return g / 8 / (std::sqrt(s.first) + 0.25);
     }},
    {"type: 'AdaDelta' momentum: 0.75 delta: 0.25",
     [](double g, RuleState& s) {
       s.first = std::lerp(g * g, s.first, 0.75);
       const double change = g * std::sqrt(s.second + 0.25) / std::sqrt(s.first + 0.25);
       s.second = std::lerp(change * change, s.second, 0.75);
       return change / 8;
     }},
    {"solver_type: ADAM momentum: 0.5 momentum2: 0.75 delta: 0.25",
     [](double g, RuleState& s) {
       s.first = std::lerp(g, s.first, 0.5);
       s.second = std::lerp(g * g, s.second, 0.75);
       const double mean = s.first / (1 - std::pow(0.5, s.t));
       return mean / 8 * std::sqrt(1 - std::pow(0.75, s.t)) / (std::sqrt(s.second) + 0.25);
     }},
};

class UpdateRulesTest : public SolverFixture {
 protected:
  template <typename Dtype = float>
  static std::unique_ptr<Solver<Dtype>> MakeQuadratic(const std::string& settings,
                                                      const std::string& multipliers = "") {
    auto solver = MakeSolver<Dtype>(QuadraticText(multipliers),
                                    "base_lr: 0.125 lr_policy: 'fixed' " + settings);
    std::ranges::copy(kFirstWeights, solver->net()->learnable_params()[0]->mutable_cpu_data());
    return solver;
  }

  template <typename Dtype>
  static void ExpectRule(const RuleCase& rule, double tolerance) {
    const auto solver = MakeQuadratic<Dtype>(std::string(rule.settings) + " weight_decay: 0.5");
    solver->Step(4);
    Values weights = kFirstWeights;
    Values updates;
    for (double& w : weights) {
      double& update = updates.emplace_back();
      for (RuleState state; ++state.t <= 4; w -= update) update = rule.step(2.5 * w, state);
    }
    EXPECT_TRUE(AllClose(WeightsOf(*solver), weights, tolerance)) << rule.settings;
    const Array& diff = solver->net()->learnable_params()[0]->variable().diff();
    EXPECT_TRUE(AllClose(ValuesOf(diff), updates, tolerance)) << rule.settings;
  }

  /// One SGD step must turn each weight into `expected` of it.
  static void ExpectStep(const std::string& settings, const std::string& multipliers,
                         const std::function<double(double)>& expected) {
    const auto solver = MakeQuadratic(settings, multipliers);
    solver->Step(1);
    Values weights = kFirstWeights;
    for (double& w : weights) w = expected(w);
    EXPECT_TRUE(AllClose(WeightsOf(*solver), weights, 1e-6)) << settings << multipliers;
  }
};

TEST_P(UpdateRulesTest, FollowTheirFormulas) {
  for (const RuleCase& rule : kRuleCases) ExpectRule<float>(rule, 1e-5);
}

TEST_P(UpdateRulesTest, KeepDoublePrecision) {
  if (GetParam() == Caffe::GPU && !TestDevice()->info().has_double) GTEST_SKIP();
  ExpectRule<double>(kRuleCases[5], 1e-13);
}

TEST_P(UpdateRulesTest, MultipliersScaleRateAndDecay) {
  ExpectStep("weight_decay: 0.5", "param { lr_mult: 2 decay_mult: 3 }",
             [](double w) { return w - (2 * w + 1.5 * w) / 4; });
  ExpectStep("weight_decay: 0.5", "param { lr_mult: 0 }", [](double w) { return w; });
}

TEST_P(UpdateRulesTest, L1DecaysBySign) {
  ExpectStep("weight_decay: 0.5 regularization_type: 'L1'", "",
             [](double w) { return w == 0 ? 0 : w - (2 * w + std::copysign(0.5, w)) / 8; });
}

TEST_P(UpdateRulesTest, ClipsTheSumThenAveragesThenDecays) {
  const double norm = std::sqrt(1.5 * 1.5 + 0.75 * 0.75 + 0.25 * 0.25 + 4);
  ExpectStep("iter_size: 4 clip_gradients: 3 weight_decay: 0.5", "",
             [&](double w) { return w - (3 * w / norm / 4 + 0.5 * w) / 8; });
  ExpectStep("iter_size: 4 clip_gradients: 100", "", [](double w) { return w - 2 * w / 8; });
}

TEST_P(UpdateRulesTest, ApplyUpdateUsesTheCallersDiffs) {
  MakeQuadratic("type: 'Adam' momentum: 0.5");
  SGDSolver<float> solver("solver.prototxt");
  EXPECT_STREQ(solver.type(), "SGD");
  std::fill_n(solver.net()->learnable_params()[0]->mutable_cpu_diff(), 5, 8.0F);
  solver.ApplyUpdate();
  EXPECT_EQ(solver.iter(), 1);
  EXPECT_EQ(WeightsOf(solver), Values(5, -1));
  ASSERT_EQ(solver.history().size(), 1);
  EXPECT_EQ(solver.history()[0]->cpu_data()[4], 1);
}

TEST_P(UpdateRulesTest, SeeWeightsEditedBetweenSteps) {
  const auto solver = MakeQuadratic("");
  solver->Step(2);
  std::fill_n(solver->net()->learnable_params()[0]->mutable_cpu_data(), 5, 4.0F);
  solver->Step(1);
  EXPECT_EQ(WeightsOf(*solver), Values(5, 3));
}

TEST_P(UpdateRulesTest, TwoSolversCanTrainTheSameWeights) {
  const auto first = MakeQuadratic("");
  const auto second = MakeQuadratic("");
  second->Step(1);
  second->net()->ShareTrainedLayersWith(first->net().get());
  for (Solver<float>* solver : {first.get(), second.get(), first.get()}) solver->Step(1);
  Values expected = kFirstWeights;
  for (double& w : expected) w *= 0.75 * 0.75 * 0.75;
  EXPECT_EQ(WeightsOf(*first), expected);
  EXPECT_EQ(WeightsOf(*second), expected);
}

RUN_IN_BOTH_MODES(UpdateRulesTest);

}  // namespace
}  // namespace caffe::testing
