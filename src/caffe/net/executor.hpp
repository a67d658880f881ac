#pragma once

#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "caffe/core/context.hpp"
#include "caffe/net/observers.hpp"
#include "caffe/net/plan.hpp"
#include "caffe/net/reshaper.hpp"

namespace caffe {

/// Keeps the plans of a graph, and runs them. The graph and the observers outlive it. For one
/// thread at a time.
class Executor {
 public:
  Executor(const NetGraph& graph, const Observers& observers);

  /// `wanted` has a flag for each blob that the user will read.
  void set_wanted_blobs(std::vector<bool> wanted);

  void Reshape();
  /// Brings the shapes up to date, as far as they are known before the pass.
  std::shared_ptr<const Plan> Prepare(const Context& ctx, LayerSpan span);
  void Forward(Context ctx, LayerSpan span);
  void Backward(Context ctx, LayerSpan span);

 private:
  /// How a layer last ran forward.
  struct LastRun {
    std::shared_ptr<FusedGroup> group;
    bool was_for_backward = true;
  };

  void RecordRun(const std::shared_ptr<const Plan>& plan, const Context& ctx);
  /// A wanted diff that an earlier plan freed reads as zero until a layer writes it.
  void ReviveWantedDiffs(LayerSpan span) const;
  void RecordCounts(LayerSpan span);
  /// Returns whether the plan still holds.
  bool ReshapeDuringPass(const std::vector<int>& layers, bool are_fused);
  void RunForward(Context& ctx, const Step& step) const;

  void CheckBackwardIsPossible(LayerSpan span) const;
  /// Frees what the step's forward pass left for its backward pass alone.
  void FreeForwardValues(const Step& step) const;
  void RunBackward(Context& ctx, const Step& step) const;
  void BackwardByPlan(Context& ctx, const Plan& plan) const;
  /// For a pass that does not mirror the last Forward. Takes apart the groups that it cuts.
  void BackwardByLayer(Context& ctx, LayerSpan span, bool cuts_every_group);
  void Unfuse(Context& ctx, FusedGroup& group);

  const NetGraph& graph_;
  const Observers& observers_;
  Planner planner_;
  Reshaper reshaper_;
  std::vector<bool> wanted_;
  /// The newest last.
  std::deque<std::pair<PlanRequest, std::shared_ptr<const Plan>>> plans_;

  std::vector<LastRun> last_runs_;
  /// For each layer that may run backward, the counts of its bottoms and tops as its last Forward
  /// left them, which are those of what it has saved. Empty before the first.
  std::vector<std::vector<int>> counts_after_forward_;
  /// The plan that `last_runs_` was last updated from, and where it ran.
  std::shared_ptr<const Plan> last_plan_;
  const Device* last_device_ = nullptr;
  /// Whether that plan ran the whole net to its end, and is still valid.
  bool can_mirror_last_plan_ = false;
  bool awaits_backward_ = false;
};

}  // namespace caffe
