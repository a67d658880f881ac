#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "caffe/graph/passes/simplify.hpp"
#include "caffe/graph/program.hpp"
#include "caffe/layers/lowering/layer_calls.hpp"

namespace caffe {

/// What `CAFFE_DISABLE_PASSES` can switch off.
struct Passes {
  bool fuses_layers = true;
  bool joins_in_place = true;
  bool fuses_gradient_sums = true;
  bool frees = true;
  bool replays = true;
  bool uses_side_queue = true;
};

struct StageSettings {
  std::function<BlobUse(const BlobBase&)> use_of;
  graph::Surroundings surroundings;
  Passes passes = {};
  /// A backward pass over all the layers frees what the forward pass left for it.
  bool backward_frees = false;
  /// If not, a backward pass must be possible, but the forward pass does not slow down for it.
  bool expects_backward = true;
  bool all_parameters_learn = false;
};

/// Lets gradients be sent on while a backward pass still runs.
struct GradientWatch {
  /// From the last to the first. `on_finished` is called with each as soon as that layer and all
  /// after it have the gradients of their parameters. It may be called with others too.
  std::vector<int> layers;
  std::function<void(int layer)> on_finished;
};

/// Who follows a pass. Neither changes what runs.
struct PassWatchers {
  graph::StepHook step_hook = nullptr;
  const GradientWatch* gradients = nullptr;
};

/// Consecutive layers, compiled for one context and one set of shapes. It holds what its last
/// forward pass left for a backward pass. The layers and their blobs outlive it.
class Stage {
 public:
  Stage(const Context& ctx, LayerCalls calls, StageSettings settings);
  ~Stage();

  void Forward(Context& ctx, const PassWatchers& watchers = {});
  /// `calls` are some consecutive ones of the stage's.
  void Backward(Context& ctx, LayerCalls calls, const PassWatchers& watchers = {});

  /// A stage's tapes count on its being the last to have run its layers, and what its Forward left
  /// is of no use once it is that for none of them. Its owner says when that changes, for each
  /// layer.
  void GainLayer() { ++layers_last_run_; }
  void LoseLayer();
  void DropTapes();
  std::vector<graph::StepReport> ForwardSteps() const { return forward_->Steps(); }

 private:
  struct BackwardProgram {
    std::vector<Index> key;
    std::unique_ptr<graph::Program> program;
    /// For each step, the last layer whose parameters' gradients it adds to, or -1.
    std::vector<int> learners;
    /// Whether its own slots may hold anything.
    bool is_unfinished = false;
  };

  /// Frees what Forward left.
  void Release();
  LoweringRules Rules(bool frees) const;
  graph::JointGraph WithBackward(LayerCalls calls, const LoweringRules& rules) const;
  void CompileForward(const graph::JointGraph& joint);
  BackwardProgram& BackwardOf(const Context& ctx, LayerCalls calls);
  void RunWatched(Context& ctx, BackwardProgram& backward, int first_layer,
                  const PassWatchers& watchers);

  StageSettings settings_;
  size_t num_layers_;
  int layers_last_run_ = 0;
  const Device* device_;
  bool is_plain_;
  std::vector<LoweredLayer*> random_layers_;
  /// The forward pass as the layers described it.
  graph::Graph lowered_;
  NodesOfLayers nodes_;

  std::unique_ptr<graph::Program> forward_;
  std::vector<graph::Supply> supplies_;
  std::map<graph::Id, graph::Slot> saved_;
  /// The newest last.
  std::deque<BackwardProgram> backwards_;
  /// Whether the programs' slots may hold anything.
  bool holds_values_ = false;
  std::vector<Index> key_;
};

/// Appends all that a Stage depends on, beside its settings.
void AppendKey(const Context& ctx, LayerCalls calls, std::vector<Index>& key);

}  // namespace caffe
