// The untemplated inside of a Net: a graph, the plans made for it, and the passes that run them.
// Weights are loaded, shared and saved by net/trained_weights.hpp.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "caffe/core/context.hpp"
#include "caffe/graph/step_hook.hpp"
#include "caffe/net/graph.hpp"
#include "caffe/net/named_arrays.hpp"
#include "caffe/net/observers.hpp"

namespace caffe {

class Executor;
struct GradientWatch;

/// One step of a forward pass. Its name is the `scope` of its launches and notes.
struct StepSummary {
  std::string name;
  std::vector<int> layers;
  std::string op;
};

/// One thread at a time may use it. An error in a pass leaves it usable.
class NetImpl {
 public:
  /// `source` is the file that `definition` came from, if any.
  NetImpl(const NetParameter& definition, const NetParts& parts, const std::string& source);
  NetImpl(const NetImpl&) = delete;
  NetImpl& operator=(const NetImpl&) = delete;
  ~NetImpl();

  /// Names, wiring, `params.learnable` with their multipliers, and `loss_terms`.
  const NetGraph& graph() const { return graph_; }
  LayerSpan all_layers() const { return graph_.all_layers(); }
  void Describe(ModelDescription description) { graph_.description = std::move(description); }

  /// Enqueue a pass, and never wait for the device. Clear `ctx.backward_follows` for a Forward that
  /// only infers: it then keeps nothing for a Backward.
  void Forward(Context& ctx) { Forward(ctx, all_layers()); }
  void Forward(Context& ctx, LayerSpan span);
  void Backward(Context& ctx) { Backward(ctx, all_layers()); }
  /// Runs from `span.last` down to `span.first`.
  void Backward(Context& ctx, LayerSpan span);
  /// As in Net. Several threads may call it at once.
  NamedArrays Run(Context ctx, const NamedViews& inputs);
  /// Reshapes every layer.
  void Reshape();

  /// The weighted sum of the loss terms, without the loss scale. Waits for the device.
  double Loss() const { return Loss(all_layers()); }
  double Loss(LayerSpan span) const;
  /// `scale` is one real where the passes run, or no tensor for none. Each Backward multiplies the
  /// gradients that it starts from, and so all that it computes, by the value it has then.
  void set_loss_scale(Tensor scale);

  /// Launches nothing: the next Backward overwrites instead of adding.
  void ClearParamDiffs();

  /// As in Net. Blobs with a loss weight are always kept.
  void KeepOnly(const std::vector<std::string>& blob_names);
  void KeepAll();

  /// The steps that Forward(ctx) runs, in order.
  std::vector<StepSummary> Steps(const Context& ctx);

  /// While there is a callback or debug info is on, layers run one by one.
  void AddCallback(Moment moment, Observers::Callback callback) {
    observers_.Add(moment, std::move(callback));
  }
  void set_debug_info(bool enabled) { observers_.set_debug_info(enabled); }
  /// Called around each step, in both directions, which then runs launch by launch. It changes no
  /// plan, and so must not look at blobs. An empty function removes it.
  void set_step_hook(graph::StepHook hook);
  /// For the backward passes until it is set to null.
  void set_gradient_watch(const GradientWatch* watch);
  /// For a rehearsal: passes leave out the layers that no stage holds, which read data or run a
  /// user's code. Their tops stay as they are.
  void PassOverLoneLayers();
  /// Makes the next passes choose their algorithms again, as after tuning.
  void ForgetChoices();

 private:
  void CheckSpan(LayerSpan span) const;
  Context ForPass(Context ctx) const;
  void ForwardKeeping(const std::vector<bool>& blobs, Context& ctx, LayerSpan span);
  /// Fills a loss term's diff with its weight, from which Backward starts.
  void SeedLossGradient(size_t term);
  /// Seeds those again that a Reshape or a Backward may have changed.
  void RenewLossGradients();

  NetGraph graph_;
  Observers observers_;
  std::unique_ptr<Executor> executor_;
  /// For each blob, whether the user reads it after a pass other than Run's.
  std::vector<bool> kept_;
  std::mutex run_turn_;
  /// `reduced_memory_inference` in the TEST phase: no Backward ever follows.
  bool only_infers_;
  Tensor loss_scale_;
  /// For each loss term, the shape that its diff had when it was last given the term's weight.
  std::vector<Shape> seeded_shapes_;
};

}  // namespace caffe
