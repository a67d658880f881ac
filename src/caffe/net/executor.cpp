#include "caffe/net/executor.hpp"

#include <algorithm>

#include "caffe/base/error.hpp"
#include "caffe/layers/builtin_layer.hpp"
#include "caffe/net/channel_join.hpp"
#include "caffe/net/fused_group.hpp"

namespace caffe {
namespace {

/// Bounds the memory of a caller that runs many different spans.
constexpr size_t kMostCachedPlans = 16;

void DiscardAll(const std::vector<Array*>& arrays) {
  for (Array* array : arrays) array->Discard();
}

std::vector<int> BlobCountsOf(const Node& node) {
  std::vector<int> counts;
  counts.reserve(node.bottoms.size() + node.tops.size());
  for (const BlobBase* blob : node.bottoms) counts.push_back(blob->count());
  for (const BlobBase* blob : node.tops) counts.push_back(blob->count());
  return counts;
}

bool GetsGradientFromBeyond(const NetGraph& graph, int blob, LayerSpan span) {
  for (int layer = span.last + 1; layer < graph.num_layers(); ++layer) {
    if (!graph.layer_need_backward[layer]) continue;
    const std::vector<int>& bottoms = graph.nodes[layer].bottom_ids;
    for (size_t i = 0; i < bottoms.size(); ++i) {
      if (bottoms[i] == blob && graph.bottom_need_backward[layer][i]) return true;
    }
  }
  return false;
}

/// A top whose reader passes no gradient back has a gradient of zero, even if its diff was freed.
/// A freed diff that a layer beyond the span should have left stays an error to read.
void ZeroUnwrittenTopDiffs(const NetGraph& graph, int layer, LayerSpan span) {
  for (const int blob : graph.nodes[layer].top_ids) {
    Array& diff = graph.blob(blob).diff();
    if (diff.is_discarded() && !GetsGradientFromBeyond(graph, blob, span)) diff.SetZero();
  }
}

}  // namespace

Executor::Executor(const NetGraph& graph, const Observers& observers)
    : graph_(graph),
      observers_(observers),
      planner_(graph),
      reshaper_(graph),
      wanted_(graph.num_blobs(), true),
      last_runs_(graph.num_layers()),
      counts_after_forward_(graph.num_layers()) {}

void Executor::set_wanted_blobs(std::vector<bool> wanted) {
  if (wanted == wanted_) return;
  wanted_ = std::move(wanted);
  plans_.clear();
}

void Executor::ReviveWantedDiffs(LayerSpan span) const {
  for (int layer = span.first; layer <= span.last; ++layer) {
    for (const int blob : graph_.nodes[layer].top_ids) {
      Array& diff = graph_.blob(blob).diff();
      if (wanted_[blob] && diff.is_discarded()) diff.SetZero();
    }
  }
}

void Executor::Reshape() {
  for (int layer = 0; layer < graph_.num_layers(); ++layer) {
    if (!reshaper_.Reshape(layer)) plans_.clear();
  }
}

std::shared_ptr<const Plan> Executor::Prepare(const Context& ctx, LayerSpan span) {
  for (int layer = span.first; layer <= span.last && !reshaper_.depends_on_data(layer); ++layer) {
    if (!reshaper_.ReshapeIfNeeded(layer)) plans_.clear();
  }
  const PlanRequest request = {.span = span,
                               .may_fuse = !ctx.on_plain_host(),
                               .backward_follows = ctx.backward_follows,
                               .is_observed = observers_.any()};
  for (const auto& [key, plan] : plans_) {
    if (key == request) return plan;
  }
  if (plans_.size() == kMostCachedPlans) plans_.pop_front();
  Plan plan = planner_.MakePlan(request, reshaper_.FindAliasRoots(), wanted_);
  plans_.emplace_back(request, std::make_shared<Plan>(std::move(plan)));
  return plans_.back().second;
}

void Executor::Forward(Context ctx, LayerSpan span) {
  can_mirror_last_plan_ = false;
  const std::shared_ptr<const Plan> plan = Prepare(ctx, span);
  RecordRun(plan, ctx);
  ReviveWantedDiffs(span);
  if (awaits_backward_) {
    // What the last pass left for a Backward that never came would otherwise add to the peak.
    for (const Step& step : *plan) FreeForwardValues(step);
  }
  awaits_backward_ = ctx.backward_follows;
  const bool backward_follows = ctx.backward_follows;
  bool plan_holds = true;
  for (const Step& step : *plan) {
    const int first = step.layers.front();
    observers_.Notify(Moment::kBeforeForward, first);
    const bool is_fused = step.group != nullptr || step.join != nullptr;
    plan_holds = ReshapeDuringPass(step.reshapes_first, is_fused) && plan_holds;
    plan_holds = ReshapeDuringPass(step.layers, is_fused) && plan_holds;
    ctx.backward_follows = backward_follows && graph_.layer_need_backward[first];
    RunForward(ctx, step);
    if (plan_holds) DiscardAll(step.dead_after_forward);
    observers_.Notify(Moment::kAfterForward, first);
  }
  if (backward_follows) RecordCounts(span);
  can_mirror_last_plan_ = plan_holds && span == graph_.all_layers();
}

void Executor::RecordRun(const std::shared_ptr<const Plan>& plan, const Context& ctx) {
  last_device_ = ctx.device();
  if (plan == last_plan_) return;
  last_plan_ = plan;
  for (const Step& step : *plan) {
    for (const int layer : step.layers) {
      const std::shared_ptr<FusedGroup>& replaced = last_runs_[layer].group;
      if (replaced != nullptr && layer == replaced->chain().layers.front()) replaced->DropSaved();
      last_runs_[layer] = {step.group, ctx.backward_follows};
    }
  }
}

void Executor::RecordCounts(LayerSpan span) {
  for (int layer = span.first; layer <= span.last; ++layer) {
    if (!graph_.layer_need_backward[layer]) continue;
    counts_after_forward_[layer] = BlobCountsOf(graph_.nodes[layer]);
  }
}

bool Executor::ReshapeDuringPass(const std::vector<int>& layers, bool are_fused) {
  bool plan_holds = true;
  for (const int layer : layers) {
    // A callback may have reshaped anything.
    if (!reshaper_.depends_on_data(layer) && !observers_.any()) continue;
    if (reshaper_.ReshapeIfNeeded(layer)) continue;
    plan_holds = false;
    plans_.clear();
    if (are_fused) {
      throw ConfigError(
          "{}: its bottom's axes changed during the pass, and it can no longer be fused. Run the "
          "pass again, or set CAFFE_DISABLE_PASSES=fusion,concat,gradient_sums.",
          graph_.PlaceOf(layer));
    }
  }
  return plan_holds;
}

void Executor::RunForward(Context& ctx, const Step& step) const {
  const int first = step.layers.front();
  ctx.scope = graph_.layer_names[first];
  observers_.NotifyStep(Moment::kBeforeForward, step.layers);
  graph_.InLayer(first, [&] {
    if (step.group != nullptr) return step.group->Forward(ctx);
    if (step.join != nullptr) return step.join->Forward(ctx);
    const Node& node = graph_.nodes[first];
    node.layer->RunForward(ctx, node.bottoms, node.tops);
  });
  observers_.NotifyStep(Moment::kAfterForward, step.layers);
}

void Executor::Backward(Context ctx, LayerSpan span) {
  CheckBackwardIsPossible(span);
  ctx.backward_follows = true;
  const bool cuts_every_group = observers_.any() || ctx.device() != last_device_;
  if (can_mirror_last_plan_ && span == graph_.all_layers() && !cuts_every_group) {
    const std::shared_ptr<const Plan> plan = last_plan_;
    BackwardByPlan(ctx, *plan);
    awaits_backward_ = false;
  } else {
    BackwardByLayer(ctx, span, cuts_every_group);
  }
}

void Executor::CheckBackwardIsPossible(LayerSpan span) const {
  for (int layer = span.last; layer >= span.first; --layer) {
    if (!graph_.layer_need_backward[layer]) continue;
    if (!last_runs_[layer].was_for_backward) {
      throw ConfigError(
          "{}: cannot run backward, as its last forward pass was for inference only. Run Forward "
          "first, in a net without reduced_memory_inference.",
          graph_.PlaceOf(layer));
    }
    const std::vector<int>& counts = counts_after_forward_[layer];
    if (!counts.empty() && counts != BlobCountsOf(graph_.nodes[layer])) {
      throw ConfigError(
          "{}: cannot run backward, as its blobs were reshaped after its last forward pass. Run "
          "Forward first.",
          graph_.PlaceOf(layer));
    }
  }
}

void Executor::FreeForwardValues(const Step& step) const {
  DiscardAll(step.data_dead_in_backward);
  if (!step.drops_saved) return;
  if (step.group != nullptr) step.group->DropSaved();
  // Of a group's layers, only a pooling saves anything itself.
  if (BuiltinLayer* layer = graph_.nodes[step.layers.back()].layer->builtin()) layer->DropSaved();
}

void Executor::RunBackward(Context& ctx, const Step& step) const {
  const int first = step.layers.front();
  ctx.scope = graph_.layer_names[first];
  observers_.NotifyStep(Moment::kBeforeBackward, step.layers);
  graph_.InLayer(first, [&] {
    if (step.group != nullptr) {
      step.group->StartBackward(ctx, step.gradient_to_extend, step.drops_saved);
      FreeForwardValues(step);
      if (step.postpones_input_gradient) {
        // The Split adds up this diff too, and must not find what another plan left in it.
        graph_.blob(step.group->chain().input).diff().Discard();
      } else {
        step.group->FinishBackward(ctx, step.postponed_group);
      }
    } else if (step.join != nullptr) {
      step.join->Backward(ctx);
    } else {
      const Node& node = graph_.nodes[first];
      node.layer->RunBackward(ctx, node.tops, graph_.bottom_need_backward[first], node.bottoms);
      FreeForwardValues(step);
    }
  });
  observers_.NotifyStep(Moment::kAfterBackward, step.layers);
}

void Executor::BackwardByPlan(Context& ctx, const Plan& plan) const {
  for (auto step = plan.rbegin(); step != plan.rend(); ++step) {
    const int last = step->layers.back();
    if (!graph_.layer_need_backward[last]) continue;
    const int writer = step->joined_by >= 0 ? step->joined_by : last;
    ZeroUnwrittenTopDiffs(graph_, writer, graph_.all_layers());
    RunBackward(ctx, *step);
    DiscardAll(step->diffs_dead_after_backward);
  }
}

void Executor::BackwardByLayer(Context& ctx, LayerSpan span, bool cuts_every_group) {
  can_mirror_last_plan_ = false;
  for (int layer = span.last; layer >= span.first; --layer) {
    observers_.Notify(Moment::kBeforeBackward, layer);
    if (graph_.layer_need_backward[layer]) {
      Step step;
      step.layers = {layer};
      if (const std::shared_ptr<FusedGroup> group = last_runs_[layer].group) {
        const std::vector<int>& members = group->chain().layers;
        const bool is_whole = std::ranges::all_of(members, [&](int member) {
          return span.Contains(member) && last_runs_[member].group == group;
        });
        if (is_whole && !cuts_every_group) {
          if (layer != members.back()) continue;
          step.layers = members;
          step.group = group;
          // A Concat runs as a layer here, and hands its bottoms their gradients.
          group->Redirect({});
        } else {
          Unfuse(ctx, *group);
        }
      }
      ZeroUnwrittenTopDiffs(graph_, layer, span);
      RunBackward(ctx, step);
      if (step.group != nullptr) step.group->DiscardSpoiledDiff();
    }
    observers_.Notify(Moment::kAfterBackward, layer);
  }
}

void Executor::Unfuse(Context& ctx, FusedGroup& group) {
  const std::vector<int>& members = group.chain().layers;
  ctx.scope = graph_.layer_names[members.front()];
  graph_.InLayer(members.front(), [&] { group.Unfuse(ctx); });
  for (const int member : members) {
    if (last_runs_[member].group.get() == &group) last_runs_[member].group = nullptr;
  }
  last_plan_ = nullptr;
  can_mirror_last_plan_ = false;
}

}  // namespace caffe
