// The untemplated inside of a Net: a graph, the plans made for it, and the passes that run them.
// Weights are loaded, shared and saved by net/trained_weights.hpp.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "caffe/core/context.hpp"
#include "caffe/net/graph.hpp"

namespace caffe {

class Executor;

/// Layers `first` to `last`, both included.
struct LayerSpan {
  int first;
  int last;

  bool Contains(int layer) const { return first <= layer && layer <= last; }
  bool operator==(const LayerSpan&) const = default;
};

/// One step of a plan. Its name is the `scope` of its launches and notes.
struct StepSummary {
  std::string name;
  std::vector<int> layers;
};

/// When a callback runs, for each layer.
enum class Moment { kBeforeForward, kAfterForward, kBeforeBackward, kAfterBackward };

/// One thread at a time may use an engine. An error in a pass leaves it usable.
class NetEngine {
 public:
  /// `source` is the file that `definition` came from, if any.
  NetEngine(const NetParameter& definition, const NetParts& parts, const std::string& source);
  NetEngine(const NetEngine&) = delete;
  NetEngine& operator=(const NetEngine&) = delete;
  ~NetEngine();

  /// Names, wiring, `params.learnable` with their multipliers, and `loss_terms`.
  const NetGraph& graph() const { return graph_; }
  LayerSpan all_layers() const { return {0, graph_.num_layers() - 1}; }
  /// Names the file in later errors, for a net that was built from a message.
  void set_source(const std::string& source) { graph_.source = source; }

  /// Enqueue a pass, and never wait for the device. Clear `ctx.backward_follows` for a Forward that
  /// only infers: it then keeps nothing for a Backward.
  void Forward(Context& ctx) { Forward(ctx, all_layers()); }
  void Forward(Context& ctx, LayerSpan span);
  void Backward(Context& ctx) { Backward(ctx, all_layers()); }
  /// Runs from `span.last` down to `span.first`.
  void Backward(Context& ctx, LayerSpan span);
  /// Reshapes every layer.
  void Reshape();

  /// The weighted sum of the loss terms, without the loss scale. Waits for the device.
  double Loss() const { return Loss(all_layers()); }
  double Loss(LayerSpan span) const;
  /// Multiplies the gradients that Backward starts from, and so all that it computes.
  void set_loss_scale(double scale);

  /// Launches nothing: the next Backward overwrites instead of adding.
  void ClearParamDiffs();

  /// As in Net. Blobs with a loss weight are always kept.
  void KeepOnly(const std::vector<std::string>& blob_names);
  void KeepAll();

  /// The steps that Forward(ctx) runs, in order. Backward runs them in reverse.
  std::vector<StepSummary> Steps(const Context& ctx);

  /// While there is a callback or debug info is on, layers run one by one.
  void AddCallback(Moment moment, std::function<void(int layer)> callback);
  void set_debug_info(bool enabled);

  /// The counters of every layer (random keys, positions in data), as one list for a snapshot.
  std::vector<std::uint64_t> SaveProgress() const;
  /// Throws ConfigError, and changes nothing, if the list was saved from a net of other layers.
  void RestoreProgress(std::span<const std::uint64_t> counters);

 private:
  void SeedLossGradients();

  NetGraph graph_;
  std::unique_ptr<Executor> executor_;
  double loss_scale_ = 1;
  /// For each loss term, the shape that its diff had when it was last given the term's weight.
  std::vector<Shape> seeded_shapes_;
};

}  // namespace caffe
