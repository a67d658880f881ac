#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <utility>

#include "caffe/solver/latest_snapshot.hpp"
#include "caffe/solver/snapshot_files.hpp"
#include "solver/solver_fixture.hpp"

namespace caffe::testing {
namespace {

namespace fs = std::filesystem;

const std::string kResumableRun =
    "base_lr: 0.05 lr_policy: 'multistep' gamma: 0.5 stepvalue: [2, 5] momentum: 0.9 "
    "weight_decay: 0.01 max_iter: 7 average_loss: 6 test_iter: 1 test_interval: 2 ";

class SnapshotTest : public SolverFixture {
 protected:
  /// Resumes a differently seeded solver from iteration 3, after the snapshots have been moved.
  static void ExpectExactResume(const std::string& extra, const std::string& suffix = "",
                                const std::string& net = ClassifierText()) {
    SCOPED_TRACE(extra);
    fs::remove_all("moved");
    fs::create_directory("out");
    const std::string settings = kResumableRun + "snapshot: 3 snapshot_prefix: 'out/run' " + extra;
    const auto unbroken = MakeSolver(net, settings);
    unbroken->Solve();
    fs::rename("out", "moved");
    fs::create_directory("out");

    SolverParameter reseeded = unbroken->param();
    reseeded.set_random_seed(4);
    const std::unique_ptr<Solver<float>> resumed(SolverRegistry<float>::CreateSolver(reseeded));
    resumed->Solve("moved/run_iter_3.solverstate" + suffix);
    EXPECT_EQ(WeightsOf(*resumed), WeightsOf(*unbroken));

    SolverState expected = ReadSolverState("moved/run_iter_7.solverstate" + suffix);
    expected.set_learned_net("out/run_iter_7.caffemodel" + suffix);
    EXPECT_EQ(expected.recent_losses_size(), 6);
    EXPECT_EQ(ReadSolverState("out/run_iter_7.solverstate" + suffix).DebugString(),
              expected.DebugString());
  }
};

TEST_P(SnapshotTest, ResumesToTheSameBits) {
  ExpectExactResume("");
  ExpectExactResume("type: 'Adam' snapshot_diff: true");
}

TEST_P(SnapshotTest, ResumesToTheSameBitsFromHdf5) {
  REQUIRE_OPTION("USE_HDF5");
  ExpectExactResume("type: 'Adam' snapshot_format: HDF5", ".h5");
}

TEST_P(SnapshotTest, ResumesTheLossScale) { ExpectExactResume("precision: 'fp16'"); }

TEST_P(SnapshotTest, ResumesTheStateThatARecurrentLayerCarriesOver) {
  ExpectExactResume(
      "", "",
      LayerText("data", "DummyData", "", "x cont",
                "dummy_data_param { shape { dim: [2, 3, 4] } shape { dim: [2, 3] } "
                "data_filler { type: 'gaussian' } data_filler { value: 1 } }") +
          LayerText("lstm", "LSTM", "x cont", "h",
                    "loss_weight: 1 "
                    "recurrent_param { num_output: 5 weight_filler { type: 'xavier' } }"));
}

RUN_IN_BOTH_MODES(SnapshotTest);

class SnapshotFilesTest : public SolverFixture {};

TEST_P(SnapshotFilesTest, AnUnwritableDestinationIsFoundBeforeTraining) {
  const auto solver = MakeSolver(ClassifierText(), kResumableRun + "snapshot_prefix: 'no/run'");
  EXPECT_ERROR(solver->Solve(), "snapshot_prefix \"no/run\"");
  EXPECT_EQ(solver->iter(), 0);
}

TEST_P(SnapshotFilesTest, ANetTooLargeForTheBinaryFormatIsFoundBeforeTraining) {
  // The weights would fit, but not Adam's history. Memory that nothing touches costs nothing.
  const auto solver = MakeSolver(ClassifierText(), kResumableRun + "type: 'Adam'");
  solver->net()->params()[0]->Reshape(std::vector{300'000'000});
  EXPECT_ERROR(solver->Solve(), "limit is 2 GiB. Set snapshot_format: HDF5");
}

TEST_P(SnapshotFilesTest, NamesakesThatHdf5CannotHoldAreFoundBeforeTraining) {
  REQUIRE_OPTION("USE_HDF5");
  const std::string net = ClassifierText() + LayerText("score", "PReLU", "score", "other");
  EXPECT_ERROR(MakeSolver(net, kResumableRun + "snapshot: 3 snapshot_format: HDF5"),
               "layer \"score\" (PReLU): an earlier layer has the same name");
}

/// Each step by which `action` changes what the working directory shows: "+NAME" for a file that
/// appears or is replaced, and "-NAME" for one that goes.
template <typename Action>
std::vector<std::string> VisibleChangesBy(const Action& action) {
  const int watcher = inotify_init1(IN_NONBLOCK);
  EXPECT_GE(inotify_add_watch(watcher, ".", IN_CREATE | IN_MOVE | IN_DELETE), 0);
  action();
  alignas(inotify_event) std::array<char, 1 << 14> events{};
  const ssize_t size = read(watcher, events.data(), events.size());
  close(watcher);
  std::vector<std::string> changes;
  for (size_t at = 0; std::cmp_less(at, size);) {
    const auto* const event = reinterpret_cast<const inotify_event*>(&events[at]);
    const std::string name(&events[at + sizeof(inotify_event)]);
    const bool appears = (event->mask & (IN_CREATE | IN_MOVED_TO)) != 0;
    if (!name.starts_with('.')) changes.push_back((appears ? "+" : "-") + name);
    at += sizeof(inotify_event) + event->len;
  }
  return changes;
}

// A kill can come between any two of the steps.
TEST_P(SnapshotFilesTest, AStateNeverLiesBesideTheWeightsOfAnotherRun) {
  using Changes = std::vector<std::string>;
  const auto first = MakeSolver(ClassifierText(), kResumableRun);
  first->Step(2);
  EXPECT_EQ(VisibleChangesBy([&] { first->Snapshot(); }),
            (Changes{"+solver_iter_2.caffemodel", "+solver_iter_2.solverstate"}));

  const auto second = MakeSolver(ClassifierText(), kResumableRun + "iter_size: 2");
  second->Step(2);
  ASSERT_NE(WeightsOf(*second), WeightsOf(*first));
  EXPECT_EQ(VisibleChangesBy([&] { second->Snapshot(); }),
            (Changes{"+replaced_1", "-solver_iter_2.solverstate", "-solver_iter_2.caffemodel",
                     "+solver_iter_2.caffemodel", "+solver_iter_2.solverstate"}));
  EXPECT_EQ(NamesIn(), (Changes{"net.prototxt", "replaced_1", "solver.prototxt",
                                "solver_iter_2.caffemodel", "solver_iter_2.solverstate"}));
  const Values earlier = WeightsOf(*first);
  first->Restore("solver_iter_2.solverstate");
  EXPECT_EQ(WeightsOf(*first), WeightsOf(*second));
  first->Restore("replaced_1/solver_iter_2.solverstate");
  EXPECT_EQ(WeightsOf(*first), earlier);
}

TEST_P(SnapshotFilesTest, AStateThatDoesNotFitChangesNothing) {
  MakeSolver(ClassifierText(), kResumableRun)->Solve();
  const auto adam = MakeSolver(ClassifierText(), kResumableRun + "type: 'Adam'");
  const Values before = WeightsOf(*adam);
  EXPECT_ERROR(adam->Restore("solver_iter_7.solverstate"), "Adam on this net keeps 12");
  EXPECT_ERROR(adam->Restore("solver_iter_7.caffemodel"), "solver_iter_7.caffemodel: ");
  EXPECT_EQ(WeightsOf(*adam), before);
  EXPECT_EQ(adam->iter(), 0);
}

TEST_P(SnapshotFilesTest, WeightsStartARun) {
  const auto trained = MakeSolver(ClassifierText(), kResumableRun);
  trained->Solve();
  const auto tuned =
      MakeSolver(ClassifierText(), kResumableRun + "weights: ' solver_iter_7.caffemodel,'");
  EXPECT_EQ(WeightsOf(*tuned), WeightsOf(*trained));
  EXPECT_EQ(tuned->iter(), 0);
}

TEST_P(SnapshotFilesTest, LayersThatTheWeightsLeaveOutGetAWarning) {
  MakeSolver(ClassifierText(), kResumableRun)->Snapshot();
  ::testing::internal::CaptureStderr();
  MakeSolver(ClassifierText() + DenseText("added", "score"),
             kResumableRun + "weights: 'solver_iter_0.caffemodel'");
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "in solver_iter_0.caffemodel for \"added\"",
                      ::testing::internal::GetCapturedStderr());
}

TEST_P(SnapshotFilesTest, TheLatestStateHasTheHighestIteration) {
  fs::create_directory("out");
  const auto solver = MakeSolver(ClassifierText(), kResumableRun + "snapshot_prefix: 'out'");
  EXPECT_EQ(FindLatestSolverState(solver->param()), std::nullopt);
  for (const char* name : {"solver_iter_9.solverstate", "solver_iter_10.solverstate.h5",
                           "solver_iter_11.caffemodel", "other_iter_12.solverstate"}) {
    WriteFile(std::string("out/") + name, "");
  }
  EXPECT_EQ(FindLatestSolverState(solver->param()), "out/solver_iter_10.solverstate.h5");

  WriteFile("out/solver_iter_10.solverstate", "");
  SolverParameter settings = solver->param();
  EXPECT_EQ(FindLatestSolverState(settings), "out/solver_iter_10.solverstate");
  settings.set_snapshot_format(SolverParameter::HDF5);
  EXPECT_EQ(FindLatestSolverState(settings), "out/solver_iter_10.solverstate.h5");
}

INSTANTIATE_TEST_SUITE_P(, SnapshotFilesTest, ::testing::Values(Caffe::CPU));

}  // namespace
}  // namespace caffe::testing
