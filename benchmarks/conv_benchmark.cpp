// Times each distinct convolution and inner product of some nets, beside its roofline.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gflags/gflags.h>

#include <algorithm>
#include <cstdio>
#include <map>

#include "caffe/base/atomic_file.hpp"
#include "caffe/base/error.hpp"
#include "caffe/ops/conv/tuning/trial.hpp"
#include "conv/workload.hpp"

DEFINE_int32(gpu, 0, "The OpenCL device.");
DEFINE_string(precision, "fp32", "fp32, tf32, bf16 or fp16.");
DEFINE_string(engine, "DEFAULT", "The engine of every problem with spatial axes.");
DEFINE_string(directions, "forward,data,weights", "The directions to run.");
DEFINE_string(only, "", "Run only the problems whose text contains this.");
DEFINE_int32(repeats, 5, "Rounds of timing for the leading candidates; the fastest run counts.");
DEFINE_bool(sweep, false, "Also time every variant of every algorithm that accepts the problem.");
DEFINE_string(algorithm, "", "Sweep only the algorithms whose name contains this.");
DEFINE_int32(variants, 1000, "Sweep only so many of each algorithm's likeliest variants.");
DEFINE_int32(top, 3, "How many of a sweep's fastest candidates to print.");
DEFINE_bool(kernels, false, "Print the microseconds of each kernel.");
DEFINE_bool(check, false, "Print each candidate's error. A wrong one always fails the run.");
DEFINE_double(peak_tflops, 0, "The roofline's arithmetic rate. Default: an H100's at -precision.");
DEFINE_double(peak_gbs, 3000, "The roofline's bandwidth in GB/s. Default: an H100's.");
DEFINE_string(json, "", "A file for every candidate's figures.");

namespace caffe::benchmarks {
namespace {

using tuning::Entry;

/// The library's untuned choice comes first among the entries.
struct MeasuredWork {
  ConvWork work;
  Index bytes;
  double floor_seconds;
  std::vector<Entry> entries;
};

double FloorSeconds(double flops, Index bytes, Precision precision) {
  constexpr double kH100Teraflops[] = {65, 495, 989, 989};
  const double teraflops =
      FLAGS_peak_tflops > 0 ? FLAGS_peak_tflops : kH100Teraflops[static_cast<int>(precision)];
  return std::max(flops / (teraflops * 1e12), static_cast<double>(bytes) / (FLAGS_peak_gbs * 1e9));
}

MeasuredWork MeasureWork(const Context& ctx, const ConvWork& work) {
  ops::ConvTask task{work.problem,
                     {.direction = work.direction,
                      .type = ctx.activation_type(),
                      .is_tf32 = ctx.precision() == Precision::kTf32}};
  if (!work.problem.axes.empty()) task.problem.engine = ParseEngine(FLAGS_engine);
  ops::TuningTrial trial(*ctx.device(), task);
  tuning::Ranking ranking(trial.context(), trial.rules());
  const std::vector<tuning::Choice> candidates = trial.Candidates();
  ranking.Add(candidates[0]);
  std::map<std::string, int> entered;
  for (const tuning::Choice& choice : std::span(candidates).subspan(1)) {
    if (FLAGS_sweep && choice.algorithm.find(FLAGS_algorithm) != std::string::npos &&
        entered[choice.algorithm]++ < FLAGS_variants) {
      ranking.Add(choice);
    }
  }
  ranking.TimeBestAgain(FLAGS_repeats - 1);
  return {work,
          trial.bytes(),
          FloorSeconds(work.problem.flops(), trial.bytes(), ctx.precision()),
          {ranking.entries().begin(), ranking.entries().end()}};
}

void PrintEntry(std::string_view title, const MeasuredWork& measured, const Entry& entry) {
  std::string rest = entry.label;
  const tuning::Variant& variant = entry.choice.variant;
  if (!variant.empty()) rest += fmt::format(" [{}]", FormatVariant(variant));
  if (FLAGS_check) rest += fmt::format(" error {:.0e}", entry.error);
  for (const auto& [kernel, seconds] : entry.kernels) {
    if (FLAGS_kernels) rest += fmt::format(" {}={:.0f}", kernel, seconds * 1e6);
  }
  if (!entry.counts()) rest += " FAILED: " + entry.failure.substr(0, 300);
  fmt::print("{:<62}{:>9.1f}{:>8.3g}{:>7.0f}{:>8.1f}  {}\n", title, entry.seconds * 1e6,
             measured.work.problem.flops() / entry.seconds / 1e12,
             static_cast<double>(measured.bytes) / entry.seconds / 1e9,
             measured.floor_seconds * 1e6, rest);
}

/// Prints the library's choice, a sweep's fastest, and whatever went wrong.
/// Returns the time of the fastest.
double PrintWork(const MeasuredWork& measured) {
  const auto& [problem, direction, uses] = measured.work;
  std::vector<Entry> entries = measured.entries;
  PrintEntry(fmt::format("{:<50}{:<8}{:>3}", problem.ToString(), NameOf(direction), uses), measured,
             entries[0]);
  double fastest = entries[0].seconds;
  entries.erase(entries.begin());
  std::ranges::stable_sort(entries, {}, &Entry::seconds);
  int place = 0;
  for (const Entry& entry : entries) {
    if (!entry.counts() || place++ < FLAGS_top) PrintEntry("", measured, entry);
    if (entry.counts()) fastest = std::min(fastest, entry.seconds);
  }
  std::fflush(stdout);
  return fastest;
}

void WriteJson(const Context& ctx, std::span<const MeasuredWork> all) {
  std::vector<std::string> objects;
  for (const MeasuredWork& measured : all) {
    std::vector<std::string> candidates;
    for (const Entry& entry : measured.entries) {
      if (!entry.counts()) continue;
      candidates.push_back(fmt::format(R"({{"algorithm": "{}", "variant": "{}", "us": {:.2f}}})",
                                       entry.label, FormatVariant(entry.choice.variant),
                                       entry.seconds * 1e6));
    }
    const auto& [problem, direction, uses] = measured.work;
    objects.push_back(fmt::format(
        R"({{"problem": "{}", "direction": "{}", "uses": {}, "flops": {}, "floor_us": {:.2f}, )"
        R"("candidates": [{}]}})",
        problem.ToString(), NameOf(direction), uses, problem.flops(), measured.floor_seconds * 1e6,
        fmt::join(candidates, ", ")));
  }
  WriteFile(FLAGS_json, fmt::format(R"({{"device": "{}", "precision": "{}", "work": [{}{}]}}{})",
                                    ctx.device_info().name, PrecisionName(ctx.precision()), '\n',
                                    fmt::join(objects, ",\n"), '\n'));
}

/// Returns whether every candidate ran, and ran right.
bool RunBenchmark(std::span<const std::string> sources) {
  const Context ctx(&OpenDevice(FLAGS_gpu), DataType::kFloat, ParsePrecision(FLAGS_precision));
  std::vector<ConvWork> works = FindConvWork(sources);
  std::erase_if(works, [](const ConvWork& work) {
    return FLAGS_directions.find(NameOf(work.direction)) == std::string::npos ||
           work.problem.ToString().find(FLAGS_only) == std::string::npos ||
           work.problem.flops() == 0;
  });

  fmt::print("{}, {}\n{:<50}{:<7}{:>4} {:>9}{:>8}{:>7}{:>8}  algorithm\n", ctx.device_info().name,
             FLAGS_precision, "problem", "", "uses", "us", "TFLOP/s", "GB/s", "floor");
  std::array<std::array<double, 3>, 3> totals{};  // By direction: chosen, fastest, floor.
  std::vector<MeasuredWork> all;
  bool is_sound = true;
  for (const ConvWork& work : works) {
    const MeasuredWork& measured = all.emplace_back(MeasureWork(ctx, work));
    auto& [chosen, fastest, floor] = totals[static_cast<int>(work.direction)];
    chosen += work.uses * measured.entries[0].seconds;
    fastest += work.uses * PrintWork(measured);
    floor += work.uses * measured.floor_seconds;
    is_sound = is_sound && std::ranges::all_of(measured.entries, &Entry::counts);
  }
  for (int direction = 0; direction < 3; ++direction) {
    const auto [chosen, fastest, floor] = totals[direction];
    fmt::print("total {:<8} {:8.3f} ms, fastest {:8.3f} ms, floor {:8.3f} ms\n",
               NameOf(static_cast<ops::ConvDirection>(direction)), chosen * 1e3, fastest * 1e3,
               floor * 1e3);
  }
  if (!FLAGS_json.empty()) WriteJson(ctx, all);
  return is_sound;
}

}  // namespace
}  // namespace caffe::benchmarks

int main(int argc, char** argv) {
  gflags::SetUsageMessage("[flags] NET.prototxt... \"n64 c3 k64 g1 224k7s2p3d1 224k7s2p3d1\"...");
  gflags::ParseCommandLineFlags(&argc, &argv, true);
  if (argc < 2) {
    gflags::ShowUsageWithFlagsRestrict(argv[0], "conv_benchmark");
    return 2;
  }
  try {
    return caffe::benchmarks::RunBenchmark(std::vector<std::string>(argv + 1, argv + argc)) ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "conv_benchmark: {}\n", error.what());
    return 1;
  }
}
