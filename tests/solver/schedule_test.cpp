#include "caffe/solver/schedule.hpp"

#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include "support/tensors.hpp"

namespace caffe::testing {
namespace {

struct ScheduleCase {
  const char* settings;
  /// From iteration 0 on, for a base_lr of 8.
  Values rates;
};

TEST(ScheduleTest, GivesEachPolicysRates) {
  const ScheduleCase cases[] = {
      {"lr_policy: 'fixed'", {8, 8, 8}},
      {"lr_policy: 'step' gamma: 0.5 stepsize: 2", {8, 8, 4, 4, 2}},
      {"lr_policy: 'multistep' gamma: 0.5 stepvalue: [1, 4]", {8, 4, 4, 4, 2, 2}},
      {"lr_policy: 'multistep' gamma: 0.5 stepvalue: [1, 1, 1]", {8, 4, 2, 1, 1}},
      {"lr_policy: 'multistep' gamma: 0.5 stepvalue: [4, 1]", {8, 4, 4, 4, 2, 2}},
      {"lr_policy: 'exp' gamma: 0.25", {8, 2, 0.5}},
      {"lr_policy: 'inv' gamma: 1 power: 2", {8, 2, 8.0 / 9, 0.5}},
      {"lr_policy: 'poly' power: 2 max_iter: 4", {8, 4.5, 2, 0.5, 0, 0}},
      {"lr_policy: 'sigmoid' gamma: -1.0986123 stepsize: 1", {6, 4, 2, 0.8}},
  };
  for (const ScheduleCase& test : cases) {
    SolverParameter settings;
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(test.settings, &settings));
    settings.set_base_lr(8);
    Schedule::Check(settings);
    const Schedule schedule(settings);
    Values rates;
    for (int i = 0; i < std::ssize(test.rates); ++i) rates.push_back(schedule.Rate(i));
    EXPECT_TRUE(AllClose(rates, test.rates, 1e-7)) << test.settings;
  }
}

}  // namespace
}  // namespace caffe::testing
