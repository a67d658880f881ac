#include "measurement.hpp"

#include <glog/logging.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>

#include "caffe/ops/conv/fast_host/bf16.hpp"
#include "caffe/solver/optimizer.hpp"

namespace caffe::tools {
namespace {

using Clock = std::chrono::steady_clock;
using Work = std::function<void()>;

/// A GPU needs about this long under load to reach its working clock rate.
constexpr double kWarmUpMs = 100;
/// Small enough for any net to stay finite on random data.
constexpr double kTimingRate = 1e-6;

double MillisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

std::uint64_t NowNs() { return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count(); }

SolverParameter TimingSolverSettings() {
  SolverParameter settings;
  settings.set_momentum(0.9F);
  settings.set_weight_decay(1e-4F);
  return settings;
}

/// Runs passes as `caffe train` and `caffe test` do, and times them.
class Stopwatch {
 public:
  explicit Stopwatch(NetImpl& net) : net_(net) {
    ctx_.backward_follows = trains();
    optimizer_.set_keep_update(false);
  }

  Measurement Run(int iterations) {
    Measurement result;
    result.net = net_.graph().name;
    result.device = ctx_.on_host() ? "CPU" : ctx_.device_info().name;
    result.iterations = iterations;

    const Work whole = [this] { trains() ? Step() : Forward(); };
    WarmUp(whole);
    if (trains()) {
      result.step_ms = MeanMs(whole, iterations);
      result.forward_backward_ms = MeanMs([this] { ForwardBackward(); }, iterations);
    }
    result.forward_ms = MeanMs([this] { Forward(); }, iterations);
    if (!ctx_.on_host()) {
      result.enqueue_ms = EnqueueMs(whole, std::min(iterations, 3));
      result.statistics = ctx_.device()->statistics();
    }

    for (const StepSummary& step : net_.Steps(ctx_)) result.steps.push_back(step.name);
    result.trace.forward = Trace([this] { Forward(); });
    result.precision = PrecisionThatRan(result.trace.forward);
    if (trains()) {
      result.trace.backward = Trace([this] { Backward(); });
      result.trace.update = TraceUpdate();
    }
    if (!ctx_.on_host()) {
      result.host_spans = TraceOnHost([this] { trains() ? ForwardBackward() : Forward(); });
    }
    LOG_IF(WARNING, !std::isfinite(net_.Loss()))
        << "The loss is not finite, so real values may take another time.";
    return result;
  }

 private:
  bool trains() const { return net_.graph().phase == TRAIN; }

  /// A CPU has bf16 only for some products of inference.
  Precision PrecisionThatRan(const TracedPart& forward) const {
    if (!ctx_.on_host() || ctx_.precision() == Precision::kFp32) return ctx_.precision();
    const auto is_in_bf16 = [](const WorkNote& note) {
      return note.algorithm == ops::HostBf16().name();
    };
    if (std::ranges::any_of(forward.notes, is_in_bf16)) return Precision::kBf16;
    LOG(WARNING) << "The net ran in fp32: a CPU has bf16 only for large products in phase TEST.";
    return Precision::kFp32;
  }

  /// The inputs count as newly written in row-major fp32, so each pass converts them.
  void Forward() {
    for (const int input : net_.graph().inputs) net_.graph().blob(input).data().Modify(ctx_);
    net_.Forward(ctx_);
  }

  void Backward() {
    net_.ClearParamDiffs();
    optimizer_.Backward(ctx_);
  }

  void Update() { optimizer_.Update(ctx_, 0, kTimingRate); }

  void ForwardBackward() {
    Forward();
    Backward();
  }

  void Step() {
    ForwardBackward();
    Update();
  }

  void Finish() const {
    if (!ctx_.on_host()) ctx_.device()->Finish();
  }

  /// The first pass builds kernels, and the second is the first with the parameters in place. The
  /// third is the first to be replayed.
  void WarmUp(const Work& pass) const {
    MeanMs(pass, 1);
    if (ctx_.on_host()) return;
    MeanMs(pass, 2);
    for (double elapsed = 0; elapsed < kWarmUpMs;) elapsed += MeanMs(pass, 1);
  }

  double MeanMs(const Work& pass, int iterations) const {
    Finish();
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < iterations; ++i) pass();
    Finish();
    return MillisecondsSince(start) / iterations;
  }

  double EnqueueMs(const Work& pass, int iterations) const {
    double total = 0;
    for (int i = 0; i < iterations; ++i) {
      const Clock::time_point start = Clock::now();
      pass();
      total += MillisecondsSince(start);
      Finish();
    }
    return total / iterations;
  }

  TracedPart Trace(const Work& work) {
    TracedPart part;
    ctx_.notes = &part.notes;
    part.launches = ctx_.on_host() ? TraceOnHost(work) : TraceOnDevice(work);
    ctx_.notes = nullptr;
    return part;
  }

  TracedPart TraceUpdate() {
    if (!ctx_.on_host()) return Trace([this] { Update(); });
    const std::uint64_t start = NowNs();
    Update();
    return {{{"", "update", start, NowNs()}}, {}};
  }

  std::vector<TracedLaunch> TraceOnDevice(const Work& work) const {
    ctx_.device()->BeginTrace();
    work();
    return ctx_.device()->EndTrace();
  }

  std::vector<TracedLaunch> TraceOnHost(const Work& work) {
    std::vector<TracedLaunch> spans;
    std::uint64_t start = NowNs();
    net_.set_step_hook([&](const graph::StepReport& step, bool is_done) {
      if (is_done) {
        spans.push_back({"", net_.graph().layer_names[step.layers.front()], start, NowNs()});
      }
      Finish();  // So that no step is charged with waiting for an earlier one.
      start = NowNs();
    });
    work();
    net_.set_step_hook(nullptr);
    return spans;
  }

  NetImpl& net_;
  Context ctx_ = Context::Current(DataType::kFloat);
  const SolverParameter settings_ = TimingSolverSettings();
  Optimizer optimizer_{settings_, net_, DataType::kFloat};
};

}  // namespace

Measurement Measure(NetImpl& net, int iterations) { return Stopwatch(net).Run(iterations); }

}  // namespace caffe::tools
