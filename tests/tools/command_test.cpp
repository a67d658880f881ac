// The `caffe` command, run as a user runs it.
#include <fmt/format.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <array>
#include <csignal>
#include <utility>

#include "caffe/base/atomic_file.hpp"
#include "caffe/io/file_contents.hpp"
#include "caffe/runtime/amx_permission.hpp"
#include "support/command.hpp"
#include "support/devices.hpp"
#include "support/files.hpp"

namespace caffe::testing {
namespace {

google::protobuf::Struct ReadJsonObject(const std::string& path) {
  const std::string text = io::ReadFile(path);
  google::protobuf::Struct object;
  EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(text, &object).ok()) << text;
  return object;
}

class CommandTest : public FileTest {
 protected:
  CommandTest() {
    // From zero weights, one step takes y to 0.5, the next to 0.75, and so on towards 1.
    WriteFile("net.prototxt", R"(
      name: "halves"
      layer { name: "data" type: "DummyData" top: "x" top: "target"
              dummy_data_param { shape { dim: [1, 1] } shape { dim: 1 } data_filler { value: 1 } } }
      layer { name: "y" type: "InnerProduct" bottom: "x" top: "y"
              inner_product_param { num_output: 1 } }
      layer { name: "loss" type: "EuclideanLoss" bottom: "y" bottom: "target" top: "loss" }
      layer { name: "staged" type: "Power" bottom: "x" top: "staged"
              include { stage: "extra" min_level: 2 } })");
    WriteFile("classifier.prototxt", R"(
      name: "a \"quoted\" name"
      layer { name: "in" type: "Input" top: "x" top: "label"
              input_param { shape { dim: [4, 6] } shape { dim: 4 } } }
      layer { name: "score" type: "InnerProduct" bottom: "x" top: "score"
              inner_product_param { num_output: 3 } }
      layer { name: "accuracy" type: "Accuracy" bottom: "score" bottom: "label" top: "accuracy" }
      layer { name: "loss" type: "SoftmaxWithLoss" bottom: "score" bottom: "label" top: "loss" })");
    WriteSolver("max_iter: 2 display: 1");
  }

  static void WriteSolver(const std::string& settings) {
    WriteFile("run.prototxt", "net: 'net.prototxt' base_lr: 0.25 lr_policy: 'fixed' " + settings);
  }

  static int SavedStates() {
    return static_cast<int>(std::ranges::count_if(
        NamesIn(), [](const std::string& name) { return name.ends_with(".solverstate"); }));
  }
};

TEST_F(CommandTest, TrainsWithCaffesLogLinesAndScoresTheResult) {
  WriteSolver("max_iter: 2 display: 1 average_loss: 2 test_iter: 3 test_interval: 2");
  ExpectLines(CommandOutput("train -solver run.prototxt -stage other,extra -level 2"),
              {"Iteration 0, Testing net (#0)", "Iteration 1 (", "s/1 iters), loss = 0.3125\n",
               "Train net output #0: loss = 0.125 (* 1 = 0.125 loss)\n",
               "Train net output #1: staged = 1\n", "Iteration 1, lr = 0.25\n",
               "Test net output #0: loss = 0.03125 (* 1 = 0.03125 loss)\n", "Optimization Done."});
  ExpectLines(
      CommandOutput("test -model net.prototxt -weights run_iter_2.caffemodel -iterations 2"),
      {"Batch 1, loss = 0.03125\n", "] loss = 0.03125 (* 1 = 0.03125 loss)\n"});
}

TEST_F(CommandTest, ResumesOrFineTunes) {
  ExpectLines(CommandOutput("train -solver run.prototxt -snapshot latest"), {"from the beginning"});
  ExpectLines(CommandOutput("train -solver run.prototxt -weights run_iter_2.caffemodel"),
              {"Iteration 0 (", "iters), loss = 0.03125\n"});
  WriteSolver("max_iter: 3 display: 1");
  ExpectLines(CommandOutput("train -solver run.prototxt -snapshot latest"),
              {"Resuming from run_iter_2.solverstate", "Iteration 3, loss = 0.000488281\n"});
}

TEST_F(CommandTest, SolverFileChoosesTheDeviceAndTheFlagThePrecision) {
  REQUIRE_DEVICE();
  WriteSolver(fmt::format("max_iter: 2 display: 1 solver_mode: GPU device_id: {} precision: 'fp16'",
                          TestDevice()->info().number));
  ExpectLines(CommandOutput("train -solver run.prototxt -precision fp32"),
              {TestDevice()->info().name.c_str(), ", in fp32\n", "Iteration 2, loss = 0.03125\n"});
}

TEST_F(CommandTest, HangUpSnapshotsAndInterruptOrTerminateStops) {
  WriteSolver("max_iter: 2000000000 display: 1 snapshot_after_train: false");
  for (const int signal : {SIGINT, SIGTERM}) {
    CaffeProcess training("train -solver run.prototxt -snapshot latest");
    ASSERT_TRUE(training.ReadUntil("lr = ")) << training.output();
    const int before = SavedStates();
    training.Send(SIGHUP);
    ASSERT_TRUE(training.ReadUntil("Snapshotting solver state") && training.ReadUntil("lr = "));
    training.Send(signal);
    EXPECT_EQ(training.Finish(), 128 + signal);
    EXPECT_EQ(SavedStates(), before + 2);
  }
}

TEST_F(CommandTest, TimesTrainingOrInference) {
  ExpectLines(CommandOutput("time -model classifier.prototxt -iterations 2 -batch 3 -json t.json"),
              {"forward ms", "\nscore ", "\nupdate ", "Average Forward-Backward: "});
  auto summary = ReadJsonObject("t.json").fields();
  EXPECT_EQ(summary["net"].string_value(), "a \"quoted\" name");
  EXPECT_EQ(summary["device"].string_value(), "CPU");
  EXPECT_GT(summary["step_ms"].number_value(), 0);

  CommandOutput("time -model classifier.prototxt -iterations 2 -phase TEST -json t.json");
  summary = ReadJsonObject("t.json").fields();
  EXPECT_GT(summary["forward_ms"].number_value(), 0);
  EXPECT_TRUE(summary["step_ms"].has_null_value());
}

TEST_F(CommandTest, TimeNamesThePrecisionThatTheCpuRan) {
  WriteFile("wide.prototxt", R"(
      layer { name: "x" type: "Input" top: "x" input_param { shape { dim: [2, 64] } } }
      layer { name: "y" type: "InnerProduct" bottom: "x" top: "y"
              inner_product_param { num_output: 32 } })");
  const auto precision_in = [](const std::string& phase) {
    CommandOutput("time -model wide.prototxt -iterations 1 -precision bf16 -json t.json -phase " +
                  phase);
    return ReadJsonObject("t.json").fields().at("precision").string_value();
  };
  EXPECT_EQ(precision_in("TRAIN"), "fp32");
  EXPECT_EQ(precision_in("TEST"), HasAvx512Bf16() ? "bf16" : "fp32");
}

TEST_F(CommandTest, TracesKernelsOnADevice) {
  REQUIRE_DEVICE();
  const DeviceInfo& device = TestDevice()->info();
  ExpectLines(CommandOutput("device_query"), {device.name.c_str(), "Global memory"});
  ExpectLines(CommandOutput(fmt::format("time -model classifier.prototxt -gpu {} -iterations 1 "
                                        "-json t.json -trace trace.json",
                                        device.number)),
              {" 1  update_parameters\n", "Host time to enqueue a step"});
  auto summary = ReadJsonObject("t.json").fields();
  EXPECT_EQ(summary["device"].string_value(), device.name);
  EXPECT_GT(summary["peak_device_bytes"].number_value(), 0);
  const auto events = ReadJsonObject("trace.json").fields().at("traceEvents").list_value().values();
  ASSERT_FALSE(events.empty());
  EXPECT_EQ(events.rbegin()->struct_value().fields().at("name").string_value(),
            "update_parameters");
}

TEST_F(CommandTest, ASecondStartCompilesNothing) {
  REQUIRE_DEVICE();
  const std::string arguments =
      fmt::format("time -model classifier.prototxt -gpu {} -iterations 1 -json t.json",
                  TestDevice()->info().number);
  for (int start = 0; start < 2; ++start) {
    CaffeProcess process(arguments, "CAFFE_CACHE_DIR=cache");
    EXPECT_EQ(process.Finish(), 0) << process.output();
  }
  const auto summary = ReadJsonObject("t.json").fields();
  EXPECT_EQ(summary.at("programs_compiled").number_value(), 0);
  EXPECT_GT(summary.at("programs_loaded").number_value(), 0);
}

TEST_F(CommandTest, EachCommandHasItsOwnHelp) {
  ExpectLines(CommandOutput("--help"), {"train", "device_query"});
  const std::string help = CommandOutput("time -help");
  ExpectLines(help, {"usage: caffe time -model FILE", "-json", "Default: 50."});
  EXPECT_EQ(help.find("-solver"), std::string::npos);
  ExpectLines(CommandOutput("train -solver run.prototxt -iterations 9"),
              {"`caffe train` does not use -iterations"});
}

TEST_F(CommandTest, AMistakeGivesOneMessage) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "error: no command was given"},
      {"trian", "Did you mean \"train\"?"},
      {"train run.prototxt", "\"run.prototxt\" follows no flag"},
      {"train", "needs -solver FILE"},
      {"train -solver absent.prototxt", "error: absent.prototxt"},
      {"train -solver run.prototxt -snapshot a -weights b", "but not both"},
      {"train -solver run.prototxt -sigint_effect exit", "-sigint_effect is \"exit\""},
      {"time -model net.prototxt -gpu 0,1", "only `caffe train` uses several"},
      {"train -solver run.prototxt -gpu first", "-gpu is \"first\""},
      {"train -solver run.prototxt -gpu ,", "-gpu is \",\""},
      {"train -solver run.prototxt -precision int8", "int8"},
      {"train -solver run.prototxt -plugin ./one.so -plugin ./two.so", "one.so"},
      {"test -model net.prototxt", "needs -weights FILE"},
      {"time -model net.prototxt -phase test", "-phase is \"test\""},
      {"time -model net.prototxt -iterations 0", "-iterations is 0"},
      {"time -model net.prototxt -batch 2", "-batch resizes Input layers"},
      {"time -model net.prototxt -json absent/t.json", "absent/t.json"},
  };
  for (const auto& [arguments, message] : cases) {
    ExpectLines(CommandOutput(arguments, 1), {message});
  }
  EXPECT_EQ(SavedStates(), 0);
}

}  // namespace
}  // namespace caffe::testing
