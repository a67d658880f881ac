// caffe report
#include <fmt/ranges.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <functional>

#include "benchmark_nets.hpp"
#include "caffe/base/atomic_file.hpp"
#include "caffe/base/error.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/ops/conv/tuning/trial.hpp"
#include "caffe/verify/report.hpp"
#include "command.hpp"
#include "device_description.hpp"
#include "device_flags.hpp"
#include "measurement.hpp"
#include "net_flags.hpp"
#include "output_flags.hpp"

DECLARE_string(only);

namespace caffe::tools {
namespace {

/// A file that is rewritten as it grows, so that it tells how far a run got that a driver ended.
class ReportFile {
 public:
  explicit ReportFile(std::string path) : path_(std::move(path)) {}

  void Begin(std::string_view heading) {
    LOG(INFO) << heading;
    Add(fmt::format("{}== {}\n", text_.empty() ? "" : "\n", heading));
  }

  /// Adds `label` and what `find` returns. An error is a finding too.
  void Note(std::string_view label, const std::function<std::string()>& find) {
    Add(label);
    std::string finding;
    try {
      finding = find();
    } catch (const Error& error) {
      finding = fmt::format("FAILED: {}\n", error.what());
      Fail();
    }
    Add(finding);
  }

  void Fail() { has_failure_ = true; }
  bool has_failure() const { return has_failure_; }

 private:
  void Add(std::string_view more) { WriteFile(path_, text_ += more); }

  std::string path_;
  std::string text_;
  bool has_failure_ = false;
};

std::string RateOfALargeProduct(const Context& ctx) {
  const ops::ConvProblem problem{.batch = 4096, .in_channels = 2048, .out_channels = 2048};
  ops::TuningTrial trial(
      *ctx.device(),
      {problem, {.type = ctx.activation_type(), .is_tf32 = ctx.precision() == Precision::kTf32}});
  tuning::Ranking ranking(trial.context(), trial.rules());
  const tuning::Entry& entry = ranking.Add(trial.Candidates().front());
  if (!entry.counts()) throw DeviceError("{}: {}", entry.choice.ToString(), entry.failure);
  return fmt::format("{:>9.2f} TFLOP/s, {}\n", problem.flops() / entry.seconds / 1e12, entry.label);
}

std::string RateOfALargeCopy(const Context& ctx) {
  constexpr int kCopies = 5;
  const Index bytes = std::min(Index{256} << 20, ctx.device_info().max_allocation_bytes / 2);
  const Tensor from = ctx.Allocate({bytes / SizeOf(DataType::kFloat)}, DataType::kFloat);
  const Tensor to = ctx.AllocateLike(from);
  Fill(ctx, from, 1);
  ctx.device()->BeginTrace();
  for (int i = 0; i < kCopies; ++i) Transfer(ctx, from, to);
  double nanoseconds = HUGE_VAL;
  for (const TracedLaunch& launch : ctx.device()->EndTrace()) {
    nanoseconds = std::min(nanoseconds, static_cast<double>(launch.end_ns - launch.start_ns));
  }
  return fmt::format("{:>9.1f} GB/s, read plus written\n",
                     2 * static_cast<double>(bytes) / nanoseconds);
}

std::string TimeOfBenchmarkNet(const char* prototxt, int batch, Precision precision) {
  constexpr int kIterations = 5;
  NetParameter model;
  google::protobuf::TextFormat::ParseFromString(prototxt, &model);
  model.mutable_state()->set_phase(TRAIN);
  for (BlobShape& shape : *model.mutable_layer(0)->mutable_input_param()->mutable_shape()) {
    shape.set_dim(0, batch);
  }
  Caffe::set_precision(precision);
  const Measurement times = Measure(BuildModelOnRandomValues(model)->impl(), kIterations);
  const double step_ms = times.step_ms.value_or(NAN);
  return fmt::format("{:>9.2f} ms forward,{:>9.2f} ms a step,{:>8.0f} images/s\n", times.forward_ms,
                     step_ms, 1e3 * batch / step_ms);
}

void Report() {
  constexpr int kUsualBatch = 16;
  const int batch = IsFlagGiven("batch") ? FLAGS_batch : kUsualBatch;
  if (batch < 1) throw ConfigError("-batch is {}, but must be at least 1", batch);
  const std::string path = FLAGS_output.empty() ? "doppio-report.txt" : FLAGS_output;
  CheckWritable(path);
  ChooseDevice(0);
  const Context named = Context::Current(DataType::kFloat);
  const bool is_one = !FLAGS_precision.empty();
  const std::vector contexts =
      is_one ? std::vector{named} : verify::ContextsToVerify(*named.device());
  // Each precision has some hundred programs to build, so checks and nets keep to two.
  std::vector<Context> usual{named};
  if (!is_one)
    usual = {named.WithPrecision(Precision::kFp32), named.WithPrecision(Precision::kFp16)};
  const auto label = [](std::string_view what, std::string_view precision) {
    return fmt::format("{:<16}{:<7}", what, precision);
  };

  ReportFile report(path);
  report.Begin("Device");
  report.Note("", [&] {
    return fmt::format("{}Extensions: {}\n", DescribeDevice(named.device_info()),
                       fmt::join(named.device_info().extensions, " "));
  });
  report.Begin("Verification");
  report.Note("", [&] {
    const verify::Verdict verdict = verify::VerifyDevice(usual, FLAGS_only);
    if (!verdict.passed) report.Fail();
    return verdict.text;
  });
  report.Begin("Rates reached");
  report.Note(label("copy", ""), [&] { return RateOfALargeCopy(named); });
  for (const Context& ctx : contexts) {
    report.Note(label("matrix product", verify::PrecisionOfContext(ctx)),
                [&] { return RateOfALargeProduct(ctx); });
  }
  report.Begin(fmt::format("Training at batch {}", batch));
  for (const Context& ctx : usual) {
    const Precision precision = ctx.precision();
    for (const BenchmarkNet& net : kBenchmarkNets) {
      report.Note(label(net.name, PrecisionName(precision)),
                  [&] { return TimeOfBenchmarkNet(net.prototxt, batch, precision); });
    }
  }
  if (report.has_failure()) throw Error(fmt::format("the report, {}, holds failures", path));
  fmt::print("Wrote {}.\n", path);
}

}  // namespace

Command ReportCommand() {
  return {
      "report",
      "Writes one file for a bug report: a device, its checks, its rates and three nets' times.",
      "[-gpu N] [-output FILE]",
      {"gpu", "output", "precision", "batch", "only", "threads"},
      Report,
      "caffe report -gpu 0"};
}

}  // namespace caffe::tools
