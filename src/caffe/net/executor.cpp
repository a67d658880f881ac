#include "caffe/net/executor.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/net/passes.hpp"

namespace caffe {
namespace {

/// Bounds the memory of a caller that runs many shapes, or many spans from one layer.
constexpr size_t kMostStagesFromOneLayer = 8;

/// Calls `visit` with the count of each bottom and top.
template <typename Visit>
void ForEachCount(const Node& node, Visit visit) {
  for (const BlobBase* blob : node.bottoms) visit(blob->count());
  for (const BlobBase* blob : node.tops) visit(blob->count());
}

std::vector<int> FindStatisticsSharers(const NetGraph& graph) {
  std::vector<int> sharers(graph.num_layers(), -1);
  std::map<int, int> last_users;
  for (int layer = 0; layer < graph.num_layers(); ++layer) {
    const Node& node = graph.nodes[layer];
    const BuiltinLayer* const builtin = node.layer->builtin();
    if (builtin == nullptr) continue;
    for (int i = builtin->traits().first_param_without_gradient; i < builtin->num_params(); ++i) {
      int& last = last_users.try_emplace(graph.params.learnable_ids[node.first_param + i], -1)
                      .first->second;
      sharers[layer] = std::max(sharers[layer], std::exchange(last, layer));
    }
  }
  return sharers;
}

}  // namespace

Executor::Executor(const NetGraph& graph, const Observers& observers)
    : graph_(graph),
      observers_(observers),
      passes_(EnabledPasses()),
      reshaper_(graph),
      statistics_sharers_(FindStatisticsSharers(graph)),
      wanted_(graph.num_blobs(), true),
      uses_(std::make_shared<BlobUses>(graph, wanted_)),
      stages_(graph.num_layers()),
      steady_stages_(graph.num_layers()),
      last_runs_(graph.num_layers()),
      expects_backward_(graph.phase == TRAIN) {
  for (int i = 0; i < graph.num_layers(); ++i) {
    const Node& node = graph.nodes[i];
    calls_.push_back({i, node.layer->builtin(), node.bottoms, node.tops,
                      graph.layer_need_backward[i], graph.bottom_need_backward[i]});
  }
}

void Executor::set_wanted_blobs(const std::vector<bool>& wanted) {
  if (wanted == wanted_) return;
  wanted_ = wanted;
  uses_ = std::make_shared<BlobUses>(graph_, wanted_);
  for (std::deque<CachedStage>& cached : stages_) cached.clear();
  for (std::unique_ptr<SteadyStage>& steady : steady_stages_) steady.reset();
  is_tidy_ = false;
}

void Executor::Reshape() {
  for (int layer = 0; layer < graph_.num_layers(); ++layer) reshaper_.Reshape(layer);
}

void Executor::DropTapes() {
  for (const LastRun& run : last_runs_) {
    if (run.stage != nullptr) run.stage->DropTapes();
  }
}

LayerCalls Executor::CallsOf(LayerSpan span) const {
  return LayerCalls(calls_).subspan(span.first, span.last - span.first + 1);
}

LayerSpan Executor::NextStage(LayerSpan rest) const {
  int next = rest.first + 1;
  // A stage updates running statistics in any order, and so holds only one user of each.
  while (next <= rest.last && !RunsAlone(next) && statistics_sharers_[next] < rest.first) ++next;
  return {rest.first, next - 1};
}

StageSettings Executor::SettingsFor(LayerSpan span, bool is_whole_pass) const {
  const auto use_of = [uses = uses_, span, is_whole_pass](const BlobBase& blob) {
    BlobUse use = uses->Of(blob, span.last);
    // The blobs of a part of a net are there for whatever part runs next.
    use.keeps_data = use.keeps_data || !is_whole_pass;
    return use;
  };
  const NetGraph& graph = graph_;
  return {
      .use_of = use_of,
      .surroundings = {[&graph](int layer) { return std::string_view(graph.layer_names[layer]); },
                       [&graph](int layer) { return graph.PlaceOf(layer); }},
      .passes = passes_,
      .backward_frees = is_whole_pass && !uses_->keeps_all(),
      .expects_backward = expects_backward_};
}

std::shared_ptr<Stage> Executor::StageFor(const Context& ctx, LayerSpan span, bool is_whole_pass) {
  std::vector<Index> settings = {span.last, is_whole_pass ? 1 : 0, expects_backward_ ? 1 : 0};
  AppendKey(ctx, {}, settings);
  const std::uint64_t reshapes = reshaper_.CountReshapes(span);
  std::unique_ptr<SteadyStage>& steady = steady_stages_[span.first];
  if (steady != nullptr && steady->settings == settings && steady->reshapes == reshapes &&
      steady->calls.IsCurrent()) {
    return steady->stage;
  }
  steady.reset();
  std::shared_ptr<Stage> stage = LookUpStage(ctx, span, is_whole_pass);
  // Where shapes change with each pass, a snapshot would be wasted.
  if (reshaper_.CountReshapes(span) == reshapes) {
    steady = std::make_unique<SteadyStage>(
        SteadyStage{std::move(settings), reshapes, CallsSnapshot(CallsOf(span)), stage});
  }
  return stage;
}

std::shared_ptr<Stage> Executor::LookUpStage(const Context& ctx, LayerSpan span,
                                             bool is_whole_pass) {
  for (int layer = span.first; layer <= span.last; ++layer) reshaper_.ReshapeIfNeeded(layer);
  key_ = {is_whole_pass ? 1 : 0, expects_backward_ ? 1 : 0};
  AppendKey(ctx, CallsOf(span), key_);
  std::deque<CachedStage>& cached = stages_[span.first];
  const auto found = std::ranges::find(cached, key_, &CachedStage::key);
  if (found != cached.end()) return found->stage;
  auto stage = std::make_shared<Stage>(ctx, CallsOf(span), SettingsFor(span, is_whole_pass));
  if (cached.size() == kMostStagesFromOneLayer) cached.pop_front();
  return cached.emplace_back(CachedStage{key_, std::move(stage)}).stage;
}

void Executor::ForEachStage(const Context& ctx,
                            const std::function<void(LayerCalls, Stage*)>& visit) {
  for (LayerSpan rest = graph_.all_layers(); rest.first <= rest.last;) {
    const bool is_alone = RunsAlone(rest.first);
    const LayerSpan span = is_alone ? LayerSpan{rest.first, rest.first} : NextStage(rest);
    visit(CallsOf(span), is_alone ? nullptr : StageFor(ctx, span, true).get());
    rest.first = span.last + 1;
  }
}

void Executor::ResetBlobs(LayerSpan span, bool discards_data) const {
  for (int layer = span.first; layer <= span.last; ++layer) {
    const Node& node = graph_.nodes[layer];
    for (int top = 0; top < std::ssize(node.top_ids); ++top) {
      const int id = node.top_ids[top];
      Variable& blob = graph_.blob(id);
      if (!uses_->keeps_diff(id)) blob.diff().Discard();
      if (uses_->keeps_diff(id) && blob.diff().is_discarded()) blob.diff().SetZero();
      if (discards_data && !uses_->keeps_data(id) && !node.is_in_place(top) &&
          !calls_[layer].layer->traits().shares_bottom) {
        blob.data().Discard();
      }
    }
  }
}

void Executor::NoteRun(LayerSpan span, const std::shared_ptr<Stage>& stage, bool for_backward) {
  for (int layer = span.first; layer <= span.last; ++layer) {
    LastRun& run = last_runs_[layer];
    run.was_for_backward = for_backward;
    if (run.stage == stage) continue;
    const std::shared_ptr<Stage> former = std::exchange(run.stage, stage);
    if (former != nullptr) former->LoseLayer();
    if (stage != nullptr) stage->GainLayer();
  }
}

void Executor::RecordCounts(LayerSpan span) {
  for (int layer = span.first; layer <= span.last; ++layer) {
    if (!graph_.layer_need_backward[layer]) continue;
    std::vector<int>& counts = last_runs_[layer].counts;
    counts.clear();
    ForEachCount(graph_.nodes[layer], [&](int count) { counts.push_back(count); });
  }
}

template <typename Run>
void Executor::RunWatched(Context& ctx, int layer, const Run& run) const {
  const std::vector<int> layers = {layer};
  const graph::StepHook& hook = watchers_.step_hook;
  const char* const type = graph_.nodes[layer].layer->type();
  ctx.scope = graph_.layer_names[layer];
  if (hook) hook({layers, type, {}}, false);
  if (runs_lone_layers_) graph_.InLayer(layer, run);
  if (hook) hook({layers, type, {}}, true);
}

void Executor::ForwardAlone(Context ctx, int layer) {
  const Node& node = graph_.nodes[layer];
  observers_.Notify(Moment::kBeforeForward, layer);
  if (runs_lone_layers_) reshaper_.ReshapeIfNeeded(layer);
  ResetBlobs({layer, layer}, false);
  NoteRun({layer, layer}, nullptr, ctx.backward_follows);
  ctx.backward_follows = ctx.backward_follows && graph_.layer_need_backward[layer];
  RunWatched(ctx, layer, [&] { node.layer->RunForward(ctx, node.bottoms, node.tops); });
  observers_.Notify(Moment::kAfterForward, layer);
}

void Executor::Forward(Context ctx, LayerSpan span) {
  const bool is_whole_pass = span == graph_.all_layers();
  const bool was_tidy = std::exchange(is_tidy_, false);
  for (LayerSpan rest = span; rest.first <= rest.last;) {
    if (RunsAlone(rest.first)) {
      ForwardAlone(ctx, rest.first++);
      continue;
    }
    const LayerSpan part = NextStage(rest);
    const std::shared_ptr<Stage> stage = StageFor(ctx, part, is_whole_pass);
    if (!was_tidy || last_runs_[part.first].stage != stage) ResetBlobs(part, is_whole_pass);
    NoteRun(part, stage, ctx.backward_follows);
    stage->Forward(ctx, watchers_);
    rest.first = part.last + 1;
  }
  if (ctx.backward_follows) RecordCounts(span);
  is_tidy_ = is_whole_pass && !observers_.any();
}

void Executor::CheckBackwardIsPossible(LayerSpan span) const {
  for (int layer = span.last; layer >= span.first; --layer) {
    if (!graph_.layer_need_backward[layer]) continue;
    const LastRun& run = last_runs_[layer];
    if (!run.was_for_backward) {
      throw ConfigError(
          "{}: cannot run backward, as its last forward pass was for inference only. Run Forward "
          "first, in a net without reduced_memory_inference.",
          graph_.PlaceOf(layer));
    }
    if (run.counts.empty()) continue;
    ForEachCount(graph_.nodes[layer], [&, before = run.counts.begin()](int count) mutable {
      if (count == *before++) return;
      throw ConfigError(
          "{}: cannot run backward, as its blobs were reshaped after its last forward pass. Run "
          "Forward first.",
          graph_.PlaceOf(layer));
    });
  }
}

void Executor::BackwardAlone(Context ctx, int layer, LayerSpan span) {
  const Node& node = graph_.nodes[layer];
  // A top whose reader passes no gradient back has a gradient of zero, even if its diff was freed.
  // A freed diff that a layer beyond the span should have left stays an error to read.
  for (BlobBase* top : node.tops) {
    Array& diff = top->variable().diff();
    if (diff.is_discarded() && uses_->Of(*top, layer).last_gradient_writer <= span.last)
      diff.SetZero();
  }
  RunWatched(ctx, layer, [&] {
    node.layer->RunBackward(ctx, node.tops, graph_.bottom_need_backward[layer], node.bottoms);
  });
}

void Executor::Backward(Context ctx, LayerSpan span) {
  CheckBackwardIsPossible(span);
  ctx.backward_follows = expects_backward_ = true;
  const bool was_tidy = std::exchange(is_tidy_, false);
  for (int last = span.last, first = 0; last >= span.first; last = first - 1) {
    observers_.Notify(Moment::kBeforeBackward, last);
    const std::shared_ptr<Stage> stage = last_runs_[last].stage;
    first = last;
    while (stage != nullptr && !observers_.any() && first > span.first &&
           last_runs_[first - 1].stage == stage) {
      --first;
    }
    if (stage != nullptr) {
      stage->Backward(ctx, CallsOf({first, last}), watchers_);
    } else if (graph_.layer_need_backward[last]) {
      BackwardAlone(ctx, last, span);
    }
    if (watchers_.gradients != nullptr) watchers_.gradients->on_finished(first);
    observers_.Notify(Moment::kAfterBackward, first);
  }
  is_tidy_ = was_tidy && span == graph_.all_layers() && !observers_.any();
}

}  // namespace caffe
