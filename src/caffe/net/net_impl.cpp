#include "caffe/net/net_impl.hpp"

#include <algorithm>
#include <numeric>

#include "caffe/base/error.hpp"
#include "caffe/base/suggest.hpp"
#include "caffe/core/loans.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/layers/lent_memory.hpp"
#include "caffe/net/executor.hpp"
#include "caffe/ops/update/loss_terms.hpp"
#include "caffe/runtime/host_pool.hpp"
#include "caffe/tuning/advice.hpp"

namespace caffe {
namespace {

double SumOnHost(const Array& values) {
  const Tensor tensor = values.ReadHost();
  return WithRealType(values.type(), [&]<typename T>(T) {
    const std::span<T> elements = tensor.host<T>();
    return std::accumulate(elements.begin(), elements.end(), 0.0);
  });
}

void RefreshLentBlobs(const Context& ctx, const NetGraph& graph) {
  if (!ctx.fast_host || !Loans::AnyInProcess(Borrower::kPointer)) return;
  for (int blob = 0; blob < graph.num_blobs(); ++blob) RefreshLentMemory(graph.blob(blob));
  for (Variable* param : graph.params.learnable) RefreshLentMemory(*param);
}

}  // namespace

NetImpl::NetImpl(const NetParameter& definition, const NetParts& parts, const std::string& source)
    : graph_(BuildGraph(definition, parts, source)),
      observers_(graph_),
      executor_(std::make_unique<Executor>(graph_, observers_)),
      kept_(graph_.num_blobs(), true),
      only_infers_(definition.reduced_memory_inference() && graph_.phase == TEST) {
  for (const LossTerm& term : graph_.loss_terms) seeded_shapes_.push_back(term.values->shape());
  observers_.set_debug_info(definition.debug_info());
  if (definition.reduced_memory_inference()) KeepOnly({});
}

NetImpl::~NetImpl() {
  executor_.reset();
  graph_ = {};
  HostPool().Trim();
}

void NetImpl::CheckSpan(LayerSpan span) const {
  if (span.first < 0 || span.last >= graph_.num_layers()) {
    throw ConfigError("cannot run layers {} to {}: the net's layers are numbered 0 to {}.",
                      span.first, span.last, graph_.num_layers() - 1);
  }
}

Context NetImpl::ForPass(Context ctx) const {
  ctx.backward_follows = ctx.backward_follows && !only_infers_;
  return ctx;
}

void NetImpl::Forward(Context& ctx, LayerSpan span) { ForwardKeeping(kept_, ctx, span); }

NamedArrays NetImpl::Run(Context ctx, const NamedViews& inputs) {
  const std::scoped_lock turn(run_turn_);
  FeedInputs(inputs, graph_);
  ctx.backward_follows = false;
  ForwardKeeping(std::vector<bool>(graph_.num_blobs()), ctx, all_layers());
  return CopyOutputs(graph_);
}

void NetImpl::ForwardKeeping(const std::vector<bool>& blobs, Context& ctx, LayerSpan span) {
  CheckSpan(span);
  if (!ctx.on_host()) tuning::TuningAdvice::Shared().NotePass(ctx.device_info());
  executor_->set_wanted_blobs(blobs);
  RefreshLentBlobs(ctx, graph_);
  executor_->Forward(ForPass(ctx), span);
  RefreshLentBlobs(ctx, graph_);
  RenewLossGradients();
}

void NetImpl::Backward(Context& ctx, LayerSpan span) {
  CheckSpan(span);
  if (loss_scale_) {
    for (const LossTerm& term : graph_.loss_terms) {
      ops::FillScaled(ctx, term.weight, loss_scale_, term.values->diff().Write(ctx));
    }
  }
  RefreshLentBlobs(ctx, graph_);
  executor_->Backward(ctx, span);
  RefreshLentBlobs(ctx, graph_);
}

void NetImpl::Reshape() {
  executor_->Reshape();
  RenewLossGradients();
}

double NetImpl::Loss(LayerSpan span) const {
  double loss = 0;
  for (const LossTerm& term : graph_.loss_terms) {
    if (span.Contains(term.layer)) loss += term.weight * SumOnHost(term.values->data());
  }
  return loss;
}

void NetImpl::set_loss_scale(Tensor scale) {
  const bool is_removed = loss_scale_ && !scale;
  loss_scale_ = std::move(scale);
  if (!is_removed) return;
  for (size_t term = 0; term < graph_.loss_terms.size(); ++term) SeedLossGradient(term);
}

void NetImpl::SeedLossGradient(size_t term) {
  const LossTerm& loss = graph_.loss_terms[term];
  Array& diff = loss.values->diff();
  Fill(Context::Host(diff.type()), diff.WriteHost(), loss.weight);
  seeded_shapes_[term] = diff.shape();
}

void NetImpl::RenewLossGradients() {
  for (size_t term = 0; term < graph_.loss_terms.size(); ++term) {
    const LossTerm& loss = graph_.loss_terms[term];
    // A layer that works in place overwrites its own top's diff in Backward.
    const bool is_in_place = std::ranges::count(graph_.nodes[loss.layer].bottom_ids, loss.blob) > 0;
    if (is_in_place || loss.values->shape() != seeded_shapes_[term]) SeedLossGradient(term);
  }
}

void NetImpl::ClearParamDiffs() {
  for (Variable* param : graph_.params.learnable) param->diff().SetZero();
}

void NetImpl::KeepOnly(const std::vector<std::string>& blob_names) {
  std::vector<bool> wanted(graph_.num_blobs());
  for (const std::string& name : blob_names) {
    const auto found = graph_.blob_index.find(name);
    if (found == graph_.blob_index.end()) {
      throw ConfigError("cannot keep \"{}\": the net has no such blob.{}", name,
                        DidYouMean(name, graph_.blob_names));
    }
    wanted[found->second] = true;
  }
  executor_->set_wanted_blobs(kept_ = std::move(wanted));
}

void NetImpl::KeepAll() {
  kept_.assign(graph_.num_blobs(), true);
  executor_->set_wanted_blobs(kept_);
}

std::vector<StepSummary> NetImpl::Steps(const Context& ctx) {
  executor_->set_wanted_blobs(kept_);
  std::vector<StepSummary> steps;
  executor_->ForEachStage(ForPass(ctx), [&](LayerCalls calls, const Stage* stage) {
    if (stage == nullptr) {
      const int layer = calls.front().index;
      steps.push_back({graph_.layer_names[layer], {layer}, graph_.nodes[layer].layer->type()});
      return;
    }
    for (const graph::StepReport& step : stage->ForwardSteps()) {
      steps.push_back({graph_.layer_names[step.layers.front()], step.layers, step.op});
    }
  });
  return steps;
}

void NetImpl::set_step_hook(graph::StepHook hook) {
  executor_->watchers().step_hook = std::move(hook);
}

void NetImpl::set_gradient_watch(const GradientWatch* watch) {
  executor_->watchers().gradients = watch;
}

void NetImpl::PassOverLoneLayers() { executor_->PassOverLoneLayers(); }

void NetImpl::ForgetChoices() { executor_->DropTapes(); }

}  // namespace caffe
