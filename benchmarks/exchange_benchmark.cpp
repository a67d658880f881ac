// What the exchange of gradients costs a training step, and how much of it backward hides.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "../tools/command/random_fill.hpp"
#include "../tools/run_tool.hpp"
#include "caffe/solver/optimizer.hpp"
#include "caffe/solver/parallel/mpi_ranks.hpp"
#include "caffe/solver/parallel/rank_group.hpp"
#include "caffe/solver/parallel/thread_ranks.hpp"

DEFINE_int32(gpu, -1, "The OpenCL device of every rank; by default the CPU.");
DEFINE_string(precision, "fp32", "What the net computes in.");
DEFINE_int32(ranks, 1, "How many threads are ranks, unless MPI has started them.");
DEFINE_int32(iterations, 20, "Repetitions in each of three timings, of which the median counts.");
DEFINE_bool(steps, true, "Time whole steps, and not only the parts of the exchange.");

namespace caffe::benchmarks {
namespace {

/// One rank's share of the benchmark.
class ExchangeTrial {
 public:
  ExchangeTrial(const std::string& model, std::shared_ptr<Communicator> ranks)
      : ranks_(std::move(ranks)), net_(model, TRAIN) {
    net_.KeepOnly({});
    tools::FillInputs(net_.impl().graph());
    settings_.set_momentum(0.9F);
  }

  void Run() {
    Print(fmt::format("{} on {} in {}, {} rank(s), {} buckets; times in ms", net_.name(),
                      ctx_.on_host() ? "the CPU" : ctx_.device_info().name,
                      PrecisionName(ctx_.precision()), ranks_->size(), buckets_.size()));
    const double alone = FLAGS_steps ? TimeStep(false) : 0;
    for (const auto& [name, type] :
         {std::pair{"fp32", DataType::kFloat}, std::pair{"bf16", DataType::kBFloat16}}) {
      Print(fmt::format("exchange in {}: {}", name, TimeParts(type)));
      if (!FLAGS_steps) continue;
      settings_.set_exchange_precision(name);
      settings_.set_layer_wise_reduce(false);
      const double after = TimeStep(true);
      settings_.set_layer_wise_reduce(true);
      const double during = TimeStep(true);
      Print(fmt::format(
          "  step without {:.2f}, after backward {:.2f}, during it {:.2f}: {:.0f}% hidden", alone,
          after, during, 100 * (after - during) / (after - alone)));
    }
  }

 private:
  void Print(const std::string& line) const {
    if (ranks_->rank() == 0) fmt::print("{}\n", line);
  }

  /// Of one call of `work`, which all ranks repeat together.
  double Milliseconds(const std::function<void()>& work) const {
    using Clock = std::chrono::steady_clock;
    const auto wait_for_all = [&] {
      if (!ctx_.on_host()) ctx_.device()->Finish();
      ranks_->AllGather("");
      return Clock::now();
    };
    std::array<double, 4> times{};  // The first warms up.
    for (double& time : times) {
      const Clock::time_point start = wait_for_all();
      for (int i = 0; i < FLAGS_iterations; ++i) work();
      time = std::chrono::duration<double, std::milli>(wait_for_all() - start).count();
    }
    std::sort(times.begin() + 1, times.end());
    return times[2] / FLAGS_iterations;
  }

  /// The calls of a solver's iteration.
  double TimeStep(bool exchanges) {
    NetImpl& net = net_.impl();
    Optimizer optimizer(settings_, net, DataType::kFloat);
    optimizer.set_keep_update(false);
    RankGroup group(settings_, net, DataType::kFloat);
    if (exchanges) group.Join(ranks_);
    return Milliseconds([&] {
      net.ClearParamDiffs();
      net.Forward(ctx_);
      group.AverageGradients(ctx_, [&] { optimizer.Backward(ctx_); });
      optimizer.Update(ctx_, 0, 1e-6);
      group.AfterUpdate();
      group.Agree(SolverAction::NONE);
    });
  }

  /// Each stage for all buckets, with nothing else running.
  std::string TimeParts(DataType type) const {
    std::vector<std::vector<std::byte>> on_host;
    std::vector<std::unique_ptr<Staging>> staged;
    Index bytes = 0;
    for (const BucketPlan& bucket : buckets_) {
      bytes += std::ssize(on_host.emplace_back(bucket.size * SizeOf(type)));
      if (ctx_.on_host()) continue;
      staged.push_back(ctx_.device()->CreateExchangeStaging(bucket.size * SizeOf(type)));
    }
    const double mean = Milliseconds([&] {
      for (std::vector<std::byte>& values : on_host) ranks_->Average(values, type);
    });
    std::string text = fmt::format("{:.1f} MB, mean {:.2f} on {} thread(s)",
                                   static_cast<double>(bytes) / 1e6, mean, Caffe::threads());
    if (ctx_.on_host()) return text;
    const double down = Milliseconds([&] { std::ranges::for_each(staged, &Staging::Download); });
    const double up = Milliseconds([&] { std::ranges::for_each(staged, &Staging::Upload); });
    return text + fmt::format(", to the host {:.2f}, back {:.2f}", down, up);
  }

  std::shared_ptr<Communicator> ranks_;
  Context ctx_ = Context::Current(DataType::kFloat);
  Net<float> net_;
  std::vector<BucketPlan> buckets_ = PlanBuckets(net_.impl().graph());
  SolverParameter settings_;
};

void TimeExchange(const tools::Arguments& arguments) {
  if (arguments.size() != 1) throw tools::UsageError("expected one argument");
  if (FLAGS_ranks < 1 || FLAGS_iterations < 1) throw tools::UsageError("counts start from 1");
  Caffe::set_mode(FLAGS_gpu < 0 ? Caffe::CPU : Caffe::GPU);
  if (FLAGS_gpu >= 0) Caffe::SetDevice(FLAGS_gpu);
  Caffe::set_precision(ParsePrecision(FLAGS_precision));
  const auto run = [&](std::shared_ptr<Communicator> ranks) {
    ExchangeTrial(arguments[0], std::move(ranks)).Run();
  };
  LaunchedRanks() ? run(LaunchedRanks()) : RunThreadRanks(FLAGS_ranks, run);
}

}  // namespace
}  // namespace caffe::benchmarks

int main(int argc, char** argv) {
  return caffe::tools::RunTool(
      argc, argv, "usage: exchange_benchmark [-gpu N] [-precision P] [-ranks N] [-nosteps] NET",
      caffe::benchmarks::TimeExchange);
}
