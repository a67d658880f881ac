// `caffe tune`, and what later runs make of its results.

#include "caffe/base/atomic_file.hpp"
#include "caffe/io/file_contents.hpp"
#include "support/command.hpp"
#include "support/devices.hpp"
#include "support/nets.hpp"
#include "tuning/folder_test.hpp"

namespace caffe::testing {
namespace {

class TuneCommandTest : public TuningFolderTest {
 protected:
  void SetUp() override {
    REQUIRE_DEVICE();
    WriteFile("net.prototxt",
              InputText("x", {4, 16, 32, 32}) +
                  LayerText("conv", "Convolution", "x", "y",
                            "convolution_param { num_output: 16 kernel_size: 3 engine: LIBDNN }") +
                  LayerText("relu", "ReLU", "y", "y"));
  }

  static std::string OnTheNet(const std::string& command) {
    return fmt::format("{} -model net.prototxt -gpu {}", command, TestDevice()->info().number);
  }
};

TEST_F(TuneCommandTest, ASecondRunTunesAndCompilesNothing) {
  const std::string_view cache = "CAFFE_CACHE_DIR=cache";
  ExpectLines(CommandOutput(OnTheNet("tune"), 0, cache),
              {"conv   n4 c16 k16 g1 32k3s1p0d1 32k3s1p0d1 forward fp32 LIBDNN shift rectifier",
               "Searched 1 of 1 problems", "Forward: ", " ms before, "});
  const std::string result = io::ReadFile(OnlyResultFile());
  const std::vector<std::string> programs = NamesIn("cache/programs");

  ExpectLines(CommandOutput(OnTheNet("autotune -output family"), 0, cache),
              {"Searched 0 of 1 problems", "Exported 1 results to family"});
  ExpectLines(io::ReadFile("family/" + NamesIn("family").at(0)), {"driver: any"});
  CommandOutput(OnTheNet("time -phase TEST -iterations 1"), 0, cache);
  EXPECT_EQ(io::ReadFile(OnlyResultFile()), result);
  EXPECT_EQ(NamesIn("cache/programs"), programs);
}

TEST_F(TuneCommandTest, ProcessesShareAFolderAndMendADamagedFile) {
  CaffeProcess other(OnTheNet("tune"));
  CommandOutput(OnTheNet("tune"));
  EXPECT_EQ(other.Finish(), 0) << other.output();
  EXPECT_TRUE(tuning::ParseResult(io::ReadFile(OnlyResultFile())));

  Truncate(OnlyResultFile());
  CommandOutput(OnTheNet("time -phase TEST -iterations 1"));
  ExpectLines(CommandOutput(OnTheNet("tune")), {"Searched 1 of 1 problems"});
  EXPECT_TRUE(tuning::ParseResult(io::ReadFile(OnlyResultFile())));
}

TEST_F(TuneCommandTest, SaysWhenItsTimeRanOut) {
  ExpectLines(CommandOutput(OnTheNet("tune -seconds 1e-9")), {"not tuned", "1 are unfinished"});
}

TEST_F(TuneCommandTest, RefusesWhatCannotWork) {
  ExpectLines(CommandOutput(OnTheNet("tune -seconds 0"), 1), {"must be more than 0"});
  ExpectLines(CommandOutput(OnTheNet("tune"), 1, "CAFFE_TUNING_DIR=off"), {"nowhere to keep"});
  ExpectLines(CommandOutput(OnTheNet("tune"), 1, "CAFFE_TUNING_DIR=net.prototxt/results"),
              {"net.prototxt/results: cannot create this folder"});
}

}  // namespace
}  // namespace caffe::testing
