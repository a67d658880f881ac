// Times each distinct convolution and inner product of some nets, beside its roofline.
#include <fmt/format.h>
#include <gflags/gflags.h>

#include <algorithm>
#include <cstdio>
#include <fstream>

#include "caffe/base/error.hpp"
#include "conv/trial.hpp"

DEFINE_int32(gpu, 0, "The OpenCL device.");
DEFINE_string(precision, "fp32", "fp32, tf32, bf16 or fp16.");
DEFINE_string(directions, "forward,data,weights", "The directions to run.");
DEFINE_string(only, "", "Run only the problems whose text contains this.");
DEFINE_int32(repeats, 5, "Timed runs of each candidate; the fastest counts.");
DEFINE_bool(sweep, false, "Also time every variant of every algorithm that accepts the problem.");
DEFINE_string(algorithm, "", "Sweep only the algorithms whose name contains this.");
DEFINE_int32(top, 3, "How many of a sweep's fastest candidates to print.");
DEFINE_bool(kernels, false, "Print the microseconds of each kernel.");
DEFINE_bool(check, false, "Compare samples of each candidate's result with the definition.");
DEFINE_double(peak_tflops, 0, "The roofline's arithmetic rate. Default: an H100's at -precision.");
DEFINE_double(peak_gbs, 3000, "The roofline's bandwidth in GB/s. Default: an H100's.");
DEFINE_string(json, "", "A file for every candidate's figures.");

namespace caffe::benchmarks {
namespace {

double FloorSeconds(const ConvTrial& trial, Precision precision) {
  constexpr double kH100Teraflops[] = {65, 495, 989, 989};
  const double teraflops =
      FLAGS_peak_tflops > 0 ? FLAGS_peak_tflops : kH100Teraflops[static_cast<int>(precision)];
  return std::max(trial.work().problem.flops() / (teraflops * 1e12),
                  static_cast<double>(trial.bytes()) / (FLAGS_peak_gbs * 1e9));
}

bool IsWrong(const Candidate& candidate, Precision precision) {
  constexpr double kTolerances[] = {1e-4, 1e-3, 1e-2, 2e-3};
  return candidate.error > kTolerances[static_cast<int>(precision)];
}

void PrintCandidate(std::string_view title, const ConvTrial& trial, const Candidate& candidate,
                    Precision precision) {
  std::string rest = candidate.label;
  if (!candidate.variant.empty()) rest += fmt::format(" [{}]", fmt::join(candidate.variant, ","));
  if (FLAGS_check) {
    rest += fmt::format(" error {:.0e}{}", candidate.error,
                        IsWrong(candidate, precision) ? " WRONG" : "");
  }
  for (const auto& [kernel, seconds] : candidate.kernels) {
    if (FLAGS_kernels) rest += fmt::format(" {}={:.0f}", kernel, seconds * 1e6);
  }
  if (!candidate.failure.empty()) rest += " FAILED: " + candidate.failure.substr(0, 300);
  fmt::print("{:<62}{:>9.1f}{:>8.3g}{:>7.0f}{:>8.1f}  {}\n", title, candidate.seconds * 1e6,
             trial.work().problem.flops() / candidate.seconds / 1e12,
             static_cast<double>(trial.bytes()) / candidate.seconds / 1e9,
             FloorSeconds(trial, precision) * 1e6, rest);
}

/// Prints the library's choice, a sweep's fastest, and whatever went wrong.
/// Returns the time of the fastest.
double PrintTrial(const ConvTrial& trial, Precision precision) {
  const auto& [problem, direction, uses] = trial.work();
  std::vector<Candidate> candidates = trial.candidates();
  PrintCandidate(fmt::format("{:<50}{:<8}{:>3}", problem.ToString(), NameOf(direction), uses),
                 trial, candidates[0], precision);
  double fastest = candidates[0].seconds;
  candidates.erase(candidates.begin());
  std::ranges::stable_sort(candidates, {}, &Candidate::seconds);
  int place = 0;
  for (const Candidate& candidate : candidates) {
    const bool is_sound = candidate.failure.empty() && !IsWrong(candidate, precision);
    if (!is_sound || place++ < FLAGS_top) PrintCandidate("", trial, candidate, precision);
    if (is_sound) fastest = std::min(fastest, candidate.seconds);
  }
  std::fflush(stdout);
  return fastest;
}

void WriteJson(const Context& ctx, std::span<const ConvTrial> trials) {
  std::vector<std::string> entries;
  for (const ConvTrial& trial : trials) {
    std::vector<std::string> candidates;
    for (const Candidate& candidate : trial.candidates()) {
      if (!candidate.failure.empty()) continue;
      candidates.push_back(fmt::format(R"({{"algorithm": "{}", "variant": [{}], "us": {:.2f}}})",
                                       candidate.label, fmt::join(candidate.variant, ", "),
                                       candidate.seconds * 1e6));
    }
    const auto& [problem, direction, uses] = trial.work();
    entries.push_back(fmt::format(
        R"({{"problem": "{}", "direction": "{}", "uses": {}, "flops": {}, "floor_us": {:.2f}, )"
        R"("candidates": [{}]}})",
        problem.ToString(), NameOf(direction), uses, problem.flops(),
        FloorSeconds(trial, ctx.precision()) * 1e6, fmt::join(candidates, ", ")));
  }
  std::ofstream file(FLAGS_json);
  file << fmt::format(R"({{"device": "{}", "precision": "{}", "work": [{}{}]}})",
                      ctx.device_info().name, PrecisionName(ctx.precision()), '\n',
                      fmt::join(entries, ",\n"))
       << '\n';
  if (!file.flush()) throw FileError("cannot write {}", FLAGS_json);
}

/// Programs build on every core, and before any timing.
void WarmUpAll(std::span<ConvTrial> trials) {
  std::vector<std::pair<const ConvTrial*, Candidate*>> runs;
  for (ConvTrial& trial : trials) {
    for (Candidate& candidate : trial.candidates()) runs.emplace_back(&trial, &candidate);
  }
#pragma omp parallel for schedule(dynamic)
  for (const auto& [trial, candidate] : runs) trial->WarmUp(*candidate);
}

/// Returns whether every candidate ran, and ran right.
bool RunBenchmark(std::span<const std::string> sources) {
  const Context ctx(&OpenDevice(FLAGS_gpu), DataType::kFloat, ParsePrecision(FLAGS_precision));
  std::vector<ConvWork> all = FindConvWork(sources);
  std::erase_if(all, [](const ConvWork& work) {
    return FLAGS_directions.find(NameOf(work.direction)) == std::string::npos ||
           work.problem.ToString().find(FLAGS_only) == std::string::npos ||
           work.problem.flops() == 0;
  });
  const OperandPool pool(ctx, all);
  std::vector<ConvTrial> trials;
  trials.reserve(all.size());
  for (const ConvWork& work : all)
    trials.emplace_back(ctx, work, pool, FLAGS_sweep, FLAGS_algorithm);
  WarmUpAll(trials);

  fmt::print("{}, {}\n{:<50}{:<7}{:>4} {:>9}{:>8}{:>7}{:>8}  algorithm\n", ctx.device_info().name,
             FLAGS_precision, "problem", "", "uses", "us", "TFLOP/s", "GB/s", "floor");
  std::array<std::array<double, 3>, 3> totals{};  // By direction: chosen, fastest, floor.
  bool is_sound = true;
  for (ConvTrial& trial : trials) {
    trial.Time(std::max(FLAGS_repeats, 1));
    if (FLAGS_check) trial.Check();
    auto& [chosen, fastest, floor] = totals[static_cast<int>(trial.work().direction)];
    chosen += trial.work().uses * trial.candidates()[0].seconds;
    fastest += trial.work().uses * PrintTrial(trial, ctx.precision());
    floor += trial.work().uses * FloorSeconds(trial, ctx.precision());
    for (const Candidate& candidate : trial.candidates()) {
      is_sound = is_sound && candidate.failure.empty() && !IsWrong(candidate, ctx.precision());
    }
  }
  for (int direction = 0; direction < 3; ++direction) {
    const auto [chosen, fastest, floor] = totals[direction];
    fmt::print("total {:<8} {:8.3f} ms, fastest {:8.3f} ms, floor {:8.3f} ms\n",
               NameOf(static_cast<ops::ConvDirection>(direction)), chosen * 1e3, fastest * 1e3,
               floor * 1e3);
  }
  if (!FLAGS_json.empty()) WriteJson(ctx, trials);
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
