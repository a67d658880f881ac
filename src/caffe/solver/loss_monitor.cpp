#include "caffe/solver/loss_monitor.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/ops/update/loss_terms.hpp"

namespace caffe {
namespace {

constexpr Index kMaxPendingLosses = 256;
/// A wait idles the device for some tens of microseconds, which this makes negligible.
constexpr std::chrono::duration<double> kTimeBetweenCollections{0.25};

}  // namespace

void LossMonitor::RunForward(Context& ctx, int iteration, int pass, int passes) {
  const NetGraph& graph = net_.graph();
  if (!pending_ || pending_.device() != ctx.device()) {
    Collect();
    pending_ = ctx.Allocate({kMaxPendingLosses}, ctx.real_type());
  }
  if (pending_iterations_.empty() && pass == 0) {
    start_ = NetPosition(graph);
    ctx_ = ctx;
    passes_ = passes;
  }
  net_.Forward(ctx);

  Context scoped = ctx;
  scoped.scope = "update";
  Destination total{pending_.Slice(std::ssize(pending_iterations_), 1), pass > 0};
  if (graph.loss_terms.empty()) Fill(scoped, total.tensor, 0);
  for (const LossTerm& term : graph.loss_terms) {
    ops::WeightedSum(scoped, term.weight / passes, term.values->data().Read(scoped), total);
    total.add = true;
  }
  if (pass == passes - 1) pending_iterations_.push_back(iteration);
}

Tensor LossMonitor::unchecked_loss() const {
  if (pending_iterations_.empty()) return {};
  return pending_.Slice(std::ssize(pending_iterations_) - 1, 1);
}

bool LossMonitor::is_due() const {
  return pending_.device() == nullptr || std::ssize(pending_iterations_) >= due_at_;
}

void LossMonitor::Collect() {
  if (pending_iterations_.empty()) return;
  const Index count = std::ssize(pending_iterations_);
  const Context host = Context::Host(pending_.type());
  const Tensor losses = host.Allocate({count}, pending_.type());
  // If this throws a kernel's fault, the losses before it are still wanted.
  Transfer(Context(pending_.device(), pending_.type()), pending_.Slice(0, count), losses);
  const std::vector<int> iterations = std::exchange(pending_iterations_, {});

  const auto now = std::chrono::steady_clock::now();
  const double pace = kTimeBetweenCollections / (now - std::exchange(last_collected_, now));
  due_at_ = static_cast<Index>(
      std::clamp(pace * static_cast<double>(count), 1.0, static_cast<double>(kMaxPendingLosses)));

  WithRealType(losses.type(), [&]<typename T>(T) {
    for (Index i = 0; i < count; ++i) {
      const double loss = losses.host<T>()[i];
      if (!std::isfinite(loss)) {
        throw DivergenceError(
            "training diverged: the loss in iteration {} is {}. {} Lower base_lr, set "
            "clip_gradients, or look for non-finite values in the data",
            iterations[i], std::isnan(loss) ? "NaN" : "infinite", Diagnose(i, count));
      }
      Remember(loss);
      newest_iteration_ = iterations[i];
    }
  });
}

void LossMonitor::Forget(int iteration) {
  std::erase_if(pending_iterations_, [&](int pending) { return pending >= iteration; });
  if (std::exchange(newest_iteration_, -1) != iteration) return;
  recent_.pop_back();
  if (evicted_) recent_.push_front(*evicted_);
}

std::string LossMonitor::Diagnose(Index index, Index count) {
  const NetPosition present(net_.graph());
  std::string finding;
  try {
    const std::optional<std::string> blob = Replay(index, count);
    finding = blob ? fmt::format("The first blob that is not finite is {}.", *blob)
                   : "The blob at fault was not found again; with display: 1 and iter_size: 1 the "
                     "very same batch is examined.";
  } catch (const Error& error) {
    finding = fmt::format("The search for the blob at fault failed ({}).", error.what());
  }
  present.Restore(net_.graph());
  return finding;
}

// A bad loss leaves the weights as they were. The last batch is still in the net, which matters
// for sources that cannot be wound back, such as Python layers.
std::optional<std::string> LossMonitor::Replay(Index index, Index count) {
  const bool is_last_batch = count == 1 && passes_ == 1;
  start_.Restore(net_.graph());
  for (Index skipped = 0; skipped < index * passes_; ++skipped) net_.Forward(ctx_);
  std::optional<std::string> blob;
  for (int pass = 0; pass < passes_ && !blob; ++pass) {
    blob = FindFirstNonFiniteBlob(ctx_, net_, is_last_batch);
  }
  return blob;
}

double LossMonitor::smoothed() const {
  if (recent_.empty()) return 0;
  return std::accumulate(recent_.begin(), recent_.end(), 0.0) / static_cast<double>(recent_.size());
}

void LossMonitor::Save(SolverState& state) const {
  state.mutable_recent_losses()->Add(recent_.begin(), recent_.end());
}

void LossMonitor::Restore(const SolverState& state) {
  pending_iterations_.clear();
  recent_.clear();
  newest_iteration_ = -1;
  for (const double loss : state.recent_losses()) Remember(loss);
}

void LossMonitor::Remember(double loss) {
  recent_.push_back(loss);
  evicted_.reset();
  if (std::ssize(recent_) <= window_) return;
  evicted_ = recent_.front();
  recent_.pop_front();
}

}  // namespace caffe
