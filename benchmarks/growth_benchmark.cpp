// Measures how time and memory grow with the size of a job.
#include <fmt/format.h>
#include <google/protobuf/text_format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <ctime>
#include <fstream>
#include <memory>

#include "../tools/run_tool.hpp"
#include "caffe/net.hpp"
#include "caffe/net/net_impl.hpp"
#include "caffe/solver.hpp"

DEFINE_int32(gpu, -1, "The OpenCL device; by default the CPU.");
DEFINE_int32(rows, 1080, "For `frame`, the height of the frame.");

namespace caffe::benchmarks {
namespace {

constexpr const char* kGrowthUsage = R"(usage: growth_benchmark [-gpu N] depth|frame|run
  depth  processor time to set up residual nets of 1, 10 and 100 times ResNet-50's layers
  frame  memory beyond the blobs for a 5x5 convolution of a 64-channel 1080p frame, both ways
  run    resident memory over 20,000 iterations, and over 100 solvers made and dropped)";

constexpr double kBytesInMebibyte = 1 << 20;

template <typename Message>
Message MessageFromText(const std::string& text) {
  Message message;
  if (!google::protobuf::TextFormat::ParseFromString(text, &message)) throw Error("bad prototxt");
  return message;
}

double ResidentMebibytes() {
  double total = 0;
  double resident = 0;
  std::ifstream("/proc/self/statm") >> total >> resident;
  return resident * getpagesize() / kBytesInMebibyte;
}

double PeakResidentMebibytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

/// Bottleneck blocks of 13 layers. They are thin, so that filling them does not hide the rest.
std::string ResidualNetText(int blocks) {
  std::string text = R"(layer { name: "data" type: "DummyData" top: "sum0" dummy_data_param {
      shape { dim: [2, 8, 4, 4] } data_filler { type: "gaussian" } } })";
  for (int block = 1; block <= blocks; ++block) {
    std::string bottom = fmt::format("sum{}", block - 1);
    for (int part = 0; part < 3; ++part) {
      const std::string top = fmt::format("conv{}_{}", block, part);
      text += fmt::format(R"(
          layer {{ name: "{1}" type: "Convolution" bottom: "{0}" top: "{1}" convolution_param {{
              num_output: 8 kernel_size: 1 weight_filler {{ type: "msra" }} }} }}
          layer {{ name: "{1}/norm" type: "BatchNorm" bottom: "{1}" top: "{1}" }}
          layer {{ name: "{1}/scale" type: "Scale" bottom: "{1}" top: "{1}" }}
          layer {{ name: "{1}/relu" type: "ReLU" bottom: "{1}" top: "{1}" }})",
                          bottom, top);
      bottom = top;
    }
    text += fmt::format(R"(
        layer {{ name: "sum{0}" type: "Eltwise" bottom: "sum{1}" bottom: "{2}" top: "sum{0}"
                 loss_weight: {3} }})",
                        block, block - 1, bottom, block == blocks ? 1 : 0);
  }
  return text;
}

std::unique_ptr<Solver<float>> NewResidualSolver(int blocks) {
  return std::unique_ptr<Solver<float>>(
      SolverRegistry<float>::CreateSolver(MessageFromText<SolverParameter>(
          "base_lr: 1e-6 lr_policy: 'fixed' net_param {" + ResidualNetText(blocks) + "}")));
}

void MeasureDepth() {
  constexpr int kBlocksOfResNet50 = 18;  // As many layers as its 16 blocks and the rest of it.
  NewResidualSolver(2)->Step(1);         // Builds the kernels.
  fmt::print("layers  build ms  load weights ms  plan and first step ms\n");
  for (const int times : {1, 10, 100}) {
    std::clock_t last = std::clock();
    const auto lap = [&] {
      const std::clock_t start = std::exchange(last, std::clock());
      return 1000.0 * static_cast<double>(last - start) / CLOCKS_PER_SEC;
    };
    const auto solver = NewResidualSolver(times * kBlocksOfResNet50);
    const double build = lap();
    NetParameter weights;
    solver->net()->ToProto(&weights);
    solver->net()->CopyTrainedLayersFrom(weights);
    const double load = lap();
    solver->net()->KeepOnly({});
    solver->Step(1);
    fmt::print("{:6} {:9.1f} {:16.1f} {:23.1f}\n", solver->net()->layers().size(), build, load,
               lap());
  }
}

void MeasureFrame() {
  Net<float> net(MessageFromText<NetParameter>(fmt::format(R"(force_backward: true
      layer {{ name: "x" type: "Input" top: "x" input_param {{ shape {{ dim: [1, 64, {}, 1920] }} }} }}
      layer {{ name: "y" type: "Convolution" bottom: "x" top: "y" convolution_param {{
          num_output: 64 kernel_size: 5 pad: 2 weight_filler {{ type: "msra" }} }} }})",
                                                           FLAGS_rows)));
  Blob<float>& x = *net.input_blobs()[0];
  Blob<float>& y = *net.output_blobs()[0];
  const double before = ResidentMebibytes();
  std::fill_n(x.mutable_cpu_data(), x.count(), 1);
  std::fill_n(y.mutable_cpu_diff(), y.count(), 1);
  net.Forward();
  net.Backward();
  Device* device = Context::Current(DataType::kFloat).device();
  if (device != nullptr) device->Finish();
  const double peak =
      device != nullptr
          ? static_cast<double>(device->statistics().peak_reserved_bytes) / kBytesInMebibyte
          : PeakResidentMebibytes() - before;
  const double frame = 4.0 * x.count() / kBytesInMebibyte;
  fmt::print("peak {:.0f} MiB: four frames of {:.0f} MiB, and {:.0f} MiB more\n", peak, frame,
             peak - 4 * frame);
}

void MeasureRun() {
  const auto solver = NewResidualSolver(1);
  for (const int iteration : {1000, 11000, 21000}) {
    solver->Step(iteration - solver->iter());
    fmt::print("{:.2f} MiB resident after {} iterations\n", ResidentMebibytes(), iteration);
  }
  for (int made = 1; made <= 110; ++made) {
    NewResidualSolver(4)->Step(2);
    if (made % 50 == 10) fmt::print("{:.2f} MiB after {} solvers\n", ResidentMebibytes(), made);
  }
}

void MeasureGrowth(const tools::Arguments& arguments) {
  Caffe::set_mode(FLAGS_gpu < 0 ? Caffe::CPU : Caffe::GPU);
  if (FLAGS_gpu >= 0) Caffe::SetDevice(FLAGS_gpu);
  if (arguments == tools::Arguments{"depth"}) return MeasureDepth();
  if (arguments == tools::Arguments{"frame"}) return MeasureFrame();
  if (arguments == tools::Arguments{"run"}) return MeasureRun();
  throw tools::UsageError("expected depth, frame or run");
}

}  // namespace
}  // namespace caffe::benchmarks

int main(int argc, char** argv) {
  return caffe::tools::RunTool(argc, argv, caffe::benchmarks::kGrowthUsage,
                               caffe::benchmarks::MeasureGrowth);
}
