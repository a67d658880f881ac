// Nets in processes that run long, have threads, fork, and exit.
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <barrier>
#include <filesystem>
#include <future>
#include <thread>

#include "caffe/io/database.hpp"
#include "solver/solver_fixture.hpp"
#include "support/driver_shim.hpp"

namespace caffe::testing {
namespace {

/// What a leak would add to.
struct Holdings {
  static Holdings Now() {
    if (Caffe::mode() == Caffe::GPU) TestDevice()->Finish();
    const struct mallinfo2 heap = mallinfo2();
    return {static_cast<Index>(heap.uordblks + heap.hblkhd), CountDriverCalls().references};
  }

  Index heap_bytes;
  Index driver_references;
};

/// Runs `body` in a child, which is ended if it hangs. Returns the child's wait status.
template <typename Body>
int StatusOfChild(const Body& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(body() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

class ProcessTest : public SolverFixture {
 protected:
  void SetUp() override {
    REQUIRE_OPTION("USE_LMDB");
    io::DatabaseWriter database(DataParameter::LMDB, "images");
    for (int i = 0; i < 7; ++i) database.Put(std::to_string(i), CountingImage(3, 2, 2, i, i % 4));
    database.Finish();
    SolverFixture::SetUp();
  }

  static std::string FedNetText() {
    return LayerText("data", "Data", "", "x label",
                     "data_param { source: 'images' backend: LMDB batch_size: 4 } "
                     "transform_param { scale: 0.05 mirror: true }") +
           DenseText("score", "x") + LayerText("loss", "SoftmaxWithLoss", "score label", "loss");
  }

  static std::unique_ptr<Solver<float>> MakeFedSolver(const std::string& settings = "") {
    return MakeSolver(FedNetText(), "base_lr: 0.01 lr_policy: 'fixed' momentum: 0.9 " + settings);
  }
};

TEST_P(ProcessTest, HoldsNoMoreAfter20000Iterations) {
  constexpr int kIterations = 20000;
  const auto solver =
      MakeFedSolver("display: 50 average_loss: 10 test_iter: 2 test_interval: 100 snapshot: 500");
  solver->Step(1000);
  const Holdings before = Holdings::Now();
  solver->Step(kIterations);
  const Holdings after = Holdings::Now();
  // The smallest block that can leak has 32 bytes. Batches in flight hold an event or two each.
  EXPECT_LT(after.heap_bytes - before.heap_bytes, 8 * kIterations);
  EXPECT_LE(after.driver_references - before.driver_references, 16);
}

TEST_P(ProcessTest, HoldsNoMoreAfter100NetsMadeAndDropped) {
  const auto make_and_drop = [](int count) {
    for (int i = 0; i < count; ++i) MakeFedSolver()->Step(6);
    return Holdings::Now();
  };
  const Holdings before = make_and_drop(10);
  const Holdings after = make_and_drop(100);
  EXPECT_LT(after.heap_bytes - before.heap_bytes, 64 << 10);
  EXPECT_LE(after.driver_references - before.driver_references, 16);
}

TEST_P(ProcessTest, SolversOnSeparateThreadsLearnWhatOneLearnsAlone) {
  const SolverParameter settings = MakeFedSolver()->param();
  const auto train = [&] {
    const std::unique_ptr<Solver<float>> solver(SolverRegistry<float>::CreateSolver(settings));
    solver->Step(100);
    return WeightsOf(*solver);
  };
  const Values alone = train();
  std::vector<std::future<Values>> runs(4);
  for (std::future<Values>& run : runs) run = std::async(std::launch::async, train);
  for (std::future<Values>& run : runs) EXPECT_EQ(run.get(), alone);
}

TEST_P(ProcessTest, ABadLabelIsThrownAtTheThreadOfItsOwnNet) {
  const auto make_net = [](float label) {
    auto net = MakeNet(InputText("score", {4, 4}) + InputText("label", {4}) +
                       LayerText("loss", "SoftmaxWithLoss", "score label", "loss"));
    std::fill_n(net->blob_by_name("label")->mutable_cpu_data(), 4, label);
    return net;
  };
  std::barrier turn(2);
  std::future<std::string> spoilt = std::async(std::launch::async, [&] {
    const auto net = make_net(9);
    Context ctx = Context::Current(DataType::kFloat);
    const std::string at_once = ErrorOf([&] { net->impl().Forward(ctx); });
    turn.arrive_and_wait();
    turn.arrive_and_wait();
    return at_once + ErrorOf([&] { net->impl().Loss(); });
  });
  turn.arrive_and_wait();
  EXPECT_EQ(ErrorOf([&] { make_net(1)->Forward(); }), "");
  turn.arrive_and_wait();
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "label 9", spoilt.get());
}

TEST_P(ProcessTest, AForkedChildComputesOnTheCpuAndIsRefusedADevice) {
  const std::string text =
      InputText("x", {8, 16, 64, 64}) + LayerText("y", "TanH", "x", "y") + DenseText("score", "y");
  auto net = MakeNet(text);
  auto solver = MakeFedSolver();
  net->Forward();
  solver->Step(1);
  const int status = StatusOfChild([&] {
    const std::string error = ErrorOf([&] { net->Forward(); });
    const bool is_as_promised =
        GetParam() == Caffe::CPU ? error.empty() : error.find("fork") != std::string::npos;
    const bool feed_refuses = ErrorOf([&] { solver->Step(1); }).find("fork") != std::string::npos;
    net.reset();
    solver.reset();
    Caffe::set_mode(Caffe::CPU);
    MakeNet(text)->Forward();
    MakeFedSolver()->Step(1);
    return is_as_promised && feed_refuses;
  });
  EXPECT_EQ(status, 0);
  net->Forward();
  solver->Step(1);
}

TEST_P(ProcessTest, AForkWaitsForThePassOfAnotherThread) {
  if (GetParam() != Caffe::CPU) GTEST_SKIP() << "a child is refused a device";
  const auto net = MakeNet(InputText("x", {8, 16, 16, 16}) + DenseText("y", "x"));
  const std::jthread busy([&](const std::stop_token& stop) {
    Caffe::set_mode(Caffe::CPU);
    while (!stop.stop_requested()) net->Forward();
  });
  for (int child = 0; child < 20; ++child) {
    ASSERT_EQ(StatusOfChild([&] { return net->Forward().front()->asum_data() >= 0; }), 0);
  }
}

// NOLINTNEXTLINE(readability-function-cognitive-complexity): gtest's macro.
TEST_P(ProcessTest, ExitIsCleanWithNetsAliveAndWorkPending) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, as drivers do not survive fork.
  // gtest would run argv[0], which is no path for a program found through PATH.
  std::vector<std::string> command = ::testing::internal::GetArgvs();
  command[0] = "/proc/self/exe";
  ::testing::internal::SetInjectableArgvs(command);
  const auto exit_in_mid_pass = [] {
    static const auto solver = MakeFedSolver();
    solver->Step(2);
    Context ctx = Context::Current(DataType::kFloat);
    for (int i = 0; i < 20; ++i) solver->net()->impl().Forward(ctx);
    std::filesystem::remove_all(std::filesystem::current_path());
    std::exit(3);
  };
  EXPECT_EXIT(exit_in_mid_pass(), ::testing::ExitedWithCode(3), "");
}

RUN_IN_BOTH_MODES(ProcessTest);

}  // namespace
}  // namespace caffe::testing
