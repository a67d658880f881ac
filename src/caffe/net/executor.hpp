#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "caffe/core/context.hpp"
#include "caffe/layers/lowering/stage.hpp"
#include "caffe/net/blob_uses.hpp"
#include "caffe/net/calls_snapshot.hpp"
#include "caffe/net/observers.hpp"
#include "caffe/net/reshaper.hpp"

namespace caffe {

/// Cuts a pass into stages, keeps those that it has compiled, and runs them. Between two stages
/// lies a layer whose shapes are known only when it runs. The graph and the observers outlive it.
/// For one thread at a time.
class Executor {
 public:
  Executor(const NetGraph& graph, const Observers& observers);

  /// `wanted` has a flag for each blob that the user will read.
  void set_wanted_blobs(const std::vector<bool>& wanted);
  void PassOverLoneLayers() { runs_lone_layers_ = false; }
  PassWatchers& watchers() { return watchers_; }

  void Reshape();
  void Forward(Context ctx, LayerSpan span);
  void Backward(Context ctx, LayerSpan span);
  /// Makes the next passes choose their algorithms again.
  void DropTapes();

  /// Calls `visit(layers, stage)` for the parts of a whole pass with the present shapes. A layer
  /// that runs by itself has no stage.
  void ForEachStage(const Context& ctx, const std::function<void(LayerCalls, Stage*)>& visit);

 private:
  /// How a layer last ran forward.
  struct LastRun {
    /// Null if it ran by itself.
    std::shared_ptr<Stage> stage;
    bool was_for_backward = true;
    /// Those of its bottoms and tops, if it may run backward.
    std::vector<int> counts;
  };

  struct CachedStage {
    std::vector<Index> key;
    std::shared_ptr<Stage> stage;
  };

  /// A stage that was looked up with nothing to reshape, and what that depended on.
  struct SteadyStage {
    /// The key without the layers.
    std::vector<Index> settings;
    std::uint64_t reshapes;
    CallsSnapshot calls;
    std::shared_ptr<Stage> stage;
  };

  LayerCalls CallsOf(LayerSpan span) const;
  bool RunsAlone(int layer) const { return observers_.any() || reshaper_.is_dynamic(layer); }
  /// The layers from `rest.first` on that one stage can hold.
  LayerSpan NextStage(LayerSpan rest) const;
  std::shared_ptr<Stage> StageFor(const Context& ctx, LayerSpan span, bool is_whole_pass);
  /// Reshapes the layers as needed, and finds their stage by its key or compiles it.
  std::shared_ptr<Stage> LookUpStage(const Context& ctx, LayerSpan span, bool is_whole_pass);
  StageSettings SettingsFor(LayerSpan span, bool is_whole_pass) const;

  /// For the tops of these layers: gives up what those that are not kept may hold from other plans,
  /// and makes a kept diff that such a plan freed read as zero.
  void ResetBlobs(LayerSpan span, bool discards_data) const;
  void NoteRun(LayerSpan span, const std::shared_ptr<Stage>& stage, bool for_backward);
  void RecordCounts(LayerSpan span);
  void ForwardAlone(Context ctx, int layer);
  void CheckBackwardIsPossible(LayerSpan span) const;
  void BackwardAlone(Context ctx, int layer, LayerSpan span);
  template <typename Run>
  void RunWatched(Context& ctx, int layer, const Run& run) const;

  const NetGraph& graph_;
  const Observers& observers_;
  const Passes passes_;
  Reshaper reshaper_;
  std::vector<LayerCall> calls_;
  /// For each layer, the last one before it that shares its running statistics, or -1.
  std::vector<int> statistics_sharers_;
  std::vector<bool> wanted_;
  std::shared_ptr<const BlobUses> uses_;
  PassWatchers watchers_;
  bool runs_lone_layers_ = true;

  /// By their first layers, the newest last.
  std::vector<std::deque<CachedStage>> stages_;
  /// By their first layers, or null.
  std::vector<std::unique_ptr<SteadyStage>> steady_stages_;
  std::vector<Index> key_;
  std::vector<LastRun> last_runs_;
  /// In the TEST phase a Backward is possible but unlikely, until the first one comes.
  bool expects_backward_;
  /// Whether every pass since the kept blobs were chosen has been a whole one.
  bool is_tidy_ = false;
};

}  // namespace caffe
