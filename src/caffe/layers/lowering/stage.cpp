#include "caffe/layers/lowering/stage.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <utility>

#include "caffe/graph/passes/fusion.hpp"
#include "caffe/graph/passes/integer_fusion.hpp"
#include "caffe/graph/passes/product_chains.hpp"
#include "caffe/graph/passes/row_norms.hpp"
#include "caffe/graph/passes/saved_values.hpp"
#include "caffe/graph/passes/shuffles.hpp"
#include "caffe/graph/passes/views.hpp"
#include "caffe/layers/lowering/lowered_layer.hpp"
#include "caffe/runtime/vendor_features.hpp"

namespace caffe {
namespace {

using graph::Id;
using graph::Supply;

/// Bounds the memory of a caller that cuts a backward pass in many places.
constexpr size_t kMostBackwardPrograms = 8;

void AppendArray(const Array& array, std::vector<Index>& key) {
  key.push_back(reinterpret_cast<Index>(&array));
  key.push_back(array.shape().rank());
  key.insert(key.end(), array.shape().begin(), array.shape().end());
}

void AppendSettings(const LoweredLayer& layer, std::vector<Index>& key) {
  for (const std::vector<double>& values : layer.setting_bottoms()) {
    for (const double value : values) key.push_back(std::bit_cast<Index>(value));
  }
}

/// The values that the blobs' own arrays hold for good, where a backward pass can read them.
std::map<Id, Array*> FinalArrays(const graph::JointGraph& joint) {
  std::map<Id, Array*> arrays;
  for (Id id = 0; id < joint.first_backward; ++id) {
    const graph::Node& node = joint.graph[id];
    if (node.is_final) arrays[node.inputs[0]] = node.array;
  }
  return arrays;
}

std::vector<int> LearnersOf(const graph::Schedule& schedule) {
  std::vector<int> learners;
  for (const graph::Step& step : schedule.steps) {
    if (step.is_hoisted) continue;
    // A layer that runs itself takes no values and gives none.
    int last = step.inputs.empty() && step.results.empty() ? step.layers.front() : -1;
    for (const Id id : step.results) {
      if (id >= 0 && schedule.graph[id].has_effect())
        last = std::max(last, schedule.graph[id].layer);
    }
    learners.push_back(last);
  }
  return learners;
}

/// The diffs of the parameters that only one layer has.
std::set<const Array*> UnsharedGradients(LayerCalls calls) {
  std::multimap<const void*, const Array*> diffs;
  for (const LayerCall& call : calls) {
    for (int i = 0; i < call.layer->num_params(); ++i) {
      const Array& diff = call.layer->param(i).diff();
      diffs.emplace(diff.identity(), &diff);
    }
  }
  std::set<const Array*> unshared;
  for (const auto& [identity, diff] : diffs) {
    if (diffs.count(identity) == 1) unshared.insert(diff);
  }
  return unshared;
}

}  // namespace

void AppendKey(const Context& ctx, LayerCalls calls, std::vector<Index>& key) {
  key.insert(key.end(), {reinterpret_cast<Index>(ctx.device()), static_cast<Index>(ctx.precision()),
                         static_cast<Index>(ctx.engine), ctx.on_plain_host() ? 1 : 0,
                         ctx.backward_follows ? 1 : 0});
  for (const LayerCall& call : calls) {
    key.push_back(call.index);
    if (call.layer->is_folded()) continue;
    if (const LoweredLayer* layer = call.layer->lowered()) AppendSettings(*layer, key);
    for (const LayerBase::BlobSpan blobs : {call.bottoms, call.tops}) {
      for (BlobBase* blob : blobs) {
        AppendArray(blob->variable().data(), key);
        key.push_back(reinterpret_cast<Index>(blob->variable().data().identity()));
      }
    }
    key.insert(key.end(), call.propagate_down.begin(), call.propagate_down.end());
    for (int i = 0; i < call.layer->num_params(); ++i) {
      AppendArray(call.layer->param(i).data(), key);
      key.push_back(call.layer->learns(i) ? 1 : 0);
    }
  }
}

Stage::Stage(const Context& ctx, LayerCalls calls, StageSettings settings)
    : settings_(std::move(settings)),
      num_layers_(calls.size()),
      device_(ctx.device()),
      is_plain_(ctx.on_plain_host()) {
  // The plain host is the reference for fused layers too.
  settings_.passes.fuses_layers = settings_.passes.fuses_layers && !is_plain_;
  for (const LayerCall& call : calls) {
    LoweredLayer* const layer = call.layer->lowered();
    if (layer != nullptr && layer->traits().is_random) random_layers_.push_back(layer);
  }
  LoweringRules rules = Rules(false);
  rules.all_parameters_learn = settings_.all_parameters_learn;
  nodes_ = LowerForward(calls, rules, lowered_);
  CompileForward(WithBackward(ctx.backward_follows ? calls : calls.first(0), rules));
}

Stage::~Stage() = default;

LoweringRules Stage::Rules(bool frees) const {
  return {settings_.use_of, settings_.passes.fuses_layers, settings_.passes.fuses_gradient_sums,
          frees};
}

graph::JointGraph Stage::WithBackward(LayerCalls calls, const LoweringRules& rules) const {
  graph::JointGraph joint{lowered_, lowered_.size()};
  if (!calls.empty()) LowerBackward(calls, nodes_, rules, joint.graph);
  return FuseIntegerOps(
      FuseRowNormGradients(Simplify(ComposeViews(FuseShuffles(std::move(joint))))));
}

void Stage::CompileForward(const graph::JointGraph& joint) {
  graph::Goal goal{0, joint.first_backward, {}, {}};
  graph::Schedule schedule = Fuse(joint.graph, goal);
  if (joint.graph.size() > joint.first_backward) {
    goal.saved = supplies_ = ChooseSavedValues(joint, schedule, !settings_.expects_backward);
    schedule = Fuse(joint.graph, goal);
  }

  const std::map<Id, Array*> arrays = FinalArrays(joint);
  std::map<Id, Id> slot_of_saved;
  std::vector<Id> kept;
  for (Id id = 0; id < std::ssize(supplies_); ++id) {
    const auto array = arrays.find(id);
    const bool is_tensor =
        supplies_[id] == Supply::kTensor || supplies_[id] == Supply::kTensorForCalls;
    if (is_tensor && array != arrays.end()) {
      saved_[id] = {joint.graph[id].shape, array->second};
    } else if (supplies_[id] != Supply::kNone) {
      kept.push_back(slot_of_saved[id] = supplies_[id] == Supply::kMask ? schedule.masks[id] : id);
    }
  }
  const Passes& passes = settings_.passes;
  if (device_ == nullptr && passes.fuses_layers && passes.frees) ChainProducts(schedule, kept);
  forward_ = std::make_unique<graph::Program>(
      schedule, std::map<Id, graph::Slot>(), kept,
      graph::Program::Options{.frees = passes.frees,
                              .joins_in_place = passes.joins_in_place,
                              .replays = passes.replays},
      settings_.surroundings);
  for (const auto& [id, slot] : slot_of_saved) saved_[id] = forward_->slot(slot);
}

Stage::BackwardProgram& Stage::BackwardOf(const Context& ctx, LayerCalls calls) {
  key_.clear();
  AppendKey(ctx, calls, key_);
  // Which gradients share memory decides what may run side by side.
  for (const LayerCall& call : calls) {
    for (int i = 0; i < call.layer->num_params(); ++i) {
      key_.push_back(reinterpret_cast<Index>(call.layer->param(i).diff().identity()));
    }
  }
  const auto found = std::ranges::find(backwards_, key_, &BackwardProgram::key);
  if (found != backwards_.end()) return *found;

  const Passes& passes = settings_.passes;
  const bool frees = passes.frees && settings_.backward_frees && calls.size() == num_layers_;
  graph::JointGraph joint = WithBackward(calls, Rules(frees));
  const graph::Goal goal{joint.first_backward, joint.graph.size(), supplies_, {}};
  const graph::Schedule schedule = Fuse(std::move(joint.graph), goal);
  // The first backward pass of an iteration overwrites gradients, and the others add to them.
  graph::Program::Options options{passes.frees, frees, passes.joins_in_place, passes.replays, 2};
  if (passes.uses_side_queue && device_ != nullptr && OverlapsQueues(device_->info())) {
    options.may_lag = UnsharedGradients(calls);
  }
  if (backwards_.size() == kMostBackwardPrograms) backwards_.pop_front();
  return backwards_.emplace_back(
      BackwardProgram{key_,
                      std::make_unique<graph::Program>(schedule, saved_, std::vector<Id>(), options,
                                                       settings_.surroundings),
                      LearnersOf(schedule)});
}

void Stage::Release() {
  if (!std::exchange(holds_values_, false)) return;
  forward_->Release();
  for (BackwardProgram& backward : backwards_) {
    if (std::exchange(backward.is_unfinished, false)) backward.program->Release();
  }
}

void Stage::LoseLayer() {
  DropTapes();
  if (--layers_last_run_ == 0) Release();
}

void Stage::DropTapes() {
  forward_->DropTapes();
  for (BackwardProgram& backward : backwards_) backward.program->DropTapes();
}

void Stage::Forward(Context& ctx, const PassWatchers& watchers) {
  Release();
  for (LoweredLayer* layer : random_layers_) layer->BeginPass();
  holds_values_ = true;
  if (!forward_->Run(ctx, 0, forward_->num_steps(), watchers.step_hook)) {
    // A layer that runs itself may have noted other formats for its Backward.
    for (BackwardProgram& backward : backwards_) backward.program->DropTapes();
  }
  holds_values_ = !saved_.empty() || !settings_.passes.frees;
}

void Stage::Backward(Context& ctx, LayerCalls calls, const PassWatchers& watchers) {
  if (std::ranges::none_of(calls, &LayerCall::runs_backward)) return;
  if (ctx.device() != device_ || ctx.on_plain_host() != is_plain_) {
    throw ConfigError("After changing the mode or the device, run forward again before backward.");
  }
  BackwardProgram& backward = BackwardOf(ctx, calls);
  // A join that finds a tensor in its slot takes it for its own parts' work.
  if (std::exchange(backward.is_unfinished, true)) backward.program->Release();
  holds_values_ = true;
  RunWatched(ctx, backward, calls.front().index, watchers);
  backward.is_unfinished = !settings_.passes.frees;
}

void Stage::RunWatched(Context& ctx, BackwardProgram& backward, int first_layer,
                       const PassWatchers& watchers) {
  const std::vector<int>& learners = backward.learners;
  int done = 0;
  const auto run_until = [&](int step) {
    if (step > done)
      backward.program->Run(ctx, std::exchange(done, step), step, watchers.step_hook);
  };
  const GradientWatch* const watch = watchers.gradients;
  for (size_t i = 0; watch != nullptr && i < watch->layers.size(); ++i) {
    const int layer = watch->layers[i];
    if (layer < first_layer) break;
    const auto last = std::find_if(learners.rbegin(), learners.rend(),
                                   [layer](int learner) { return learner >= layer; });
    run_until(static_cast<int>(learners.rend() - last));
    watch->on_finished(layer);
  }
  run_until(backward.program->num_steps());
}

}  // namespace caffe
