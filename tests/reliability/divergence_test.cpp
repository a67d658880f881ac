// A loss that is not finite is traced to its first blob, however late the host learns of it.
#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "caffe/io/database.hpp"
#include "solver/solver_fixture.hpp"

namespace caffe::testing {
namespace {

class DivergenceTest : public SolverFixture {
 protected:
  /// Trains on batches of one sample, all ones but for one value of sample 41.
  static std::unique_ptr<Solver<float>> MakeSolverWithOutlier(float outlier, int iter_size) {
    io::DatabaseWriter database(DataParameter::LMDB, "samples");
    for (int i = 0; i < 60; ++i) {
      auto sample = FromText<Datum>("channels: 3 height: 1 width: 1 float_data: [1, 1, 1]");
      if (i == 41) sample.set_float_data(1, outlier);
      database.Put(fmt::format("{:02}", i), sample);
    }
    database.Finish();
    return MakeSolver(LayerText("data", "Data", "", "x",
                                "data_param { source: 'samples' backend: LMDB batch_size: 1 }") +
                          LayerText("log", "Log", "x", "log") +
                          DenseText("y", "log", "loss_weight: 1"),
                      fmt::format("base_lr: 0.01 lr_policy: 'fixed' iter_size: {}", iter_size));
  }
};

TEST_P(DivergenceTest, NamesBadData) {
  REQUIRE_OPTION("USE_LMDB");
  const auto solver = MakeSolverWithOutlier(std::numeric_limits<float>::quiet_NaN(), 1);
  EXPECT_ERROR(solver->Step(55),
               "the loss in iteration 41 is NaN. The first blob that is not finite is \"x\", from "
               "net.prototxt: layer \"data\" (Data).");
  for (const double weight : WeightsOf(*solver)) EXPECT_TRUE(std::isfinite(weight));
}

TEST_P(DivergenceTest, NamesAnInnerBlobInAnyPassOfAnIteration) {
  REQUIRE_OPTION("USE_LMDB");
  EXPECT_ERROR(MakeSolverWithOutlier(-1, 3)->Step(19),
               "the loss in iteration 13 is NaN. The first blob that is not finite is \"log\"");
}

TEST_P(DivergenceTest, NamesABadParameter) {
  const auto solver = MakeSolver(
      InputText("x", {1, 3}) + DenseText("y", "x") + DenseText("z", "y", "loss_weight: 1"),
      "base_lr: 0.01 lr_policy: 'fixed'");
  solver->net()->params()[3]->mutable_cpu_data()[0] = std::numeric_limits<float>::infinity();
  EXPECT_ERROR(solver->Step(1),
               "is \"z\", from net.prototxt: layer \"z\" (InnerProduct), whose parameter 1 is not");
}

TEST_P(DivergenceTest, WarnsOfARunThatCannotLearn) {
  const auto solver =
      MakeSolver(InputText("x", {1, 3}) + DenseText("y", "x"), "lr_policy: 'fixed'");
  ::testing::internal::CaptureStderr();
  solver->Solve();
  const std::string log = ::testing::internal::GetCapturedStderr();
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "net.prototxt: the training net has no loss", log);
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "base_lr is 0", log);
}

RUN_IN_BOTH_MODES(DivergenceTest);

}  // namespace
}  // namespace caffe::testing
