#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "caffe/layers/builtin_layer.hpp"
#include "caffe/net/graph.hpp"
#include "caffe/ops/norm/channel_norm.hpp"

namespace caffe {

/// Layers of which each reads the one before, in the roles and the order that FusedGroup names.
struct Chain {
  std::vector<int> layers;
  /// The blob that the first layer reads, and the Sum's other operand, if there is a Sum.
  int input = -1;
  int residual = -1;
};

/// A run of a larger blob's channels that stands in for a group's output.
struct ChannelRun {
  Tensor data;
  /// That of the whole blob, in which the run starts at channel `first`.
  const Array* diff = nullptr;
  Index first = 0;
};

/// Runs a chain as one step:
///
///     output = rectifier(scale(normalize(linear(input))) + residual)
///
/// Where the two middle stages are a fixed map for each channel and no gradient is expected, they
/// are folded into the linear map's epilogue. Otherwise its raw result is stored, and one more pass
/// does all the rest.
///
/// A MAX pooling may follow a linear map and a rectifier. The gradients of the bias and of the
/// rectifier are then taken on the pooled values, which are fewer.
class FusedGroup {
 public:
  /// With `output_diff_is_kept`, Backward leaves in it what the layers would have left.
  FusedGroup(const NetGraph& graph, Chain chain, bool output_diff_is_kept);

  const Chain& chain() const { return chain_; }
  /// If so, the backward pass reads the input blob's data. It holds everything else itself.
  bool has_linear_map() const { return map_ != nullptr; }
  /// Whether Backward can add the input's gradient to another at no extra cost.
  bool can_extend_gradient() const;

  Format result_format(const Context& ctx) const;

  bool can_be_redirected() const {
    return map_ != nullptr && residual_ == nullptr && pool_ == nullptr;
  }
  /// Makes the next Forward write to `run`, and its Backward take the gradient from there.
  void Redirect(ChannelRun run) { run_ = std::move(run); }

  void Forward(Context& ctx);
  /// All of the backward pass but the linear map's gradient of the input, so that the input's data
  /// can be freed first. If `gradient_to_extend` is given, its values move to the input's diff and
  /// are added to.
  void StartBackward(Context& ctx, Array* gradient_to_extend, bool drop_saved);
  /// The rest. Finishes `postponed` too, if it is given, by adding to this group's input diff.
  void FinishBackward(Context& ctx, FusedGroup* postponed);
  /// Gives up the output's diff, unless Backward has left in it what the layers would have.
  void DiscardSpoiledDiff() {
    if (spoils_output_diff_) output_.diff().Discard();
  }

  /// Repeats the last Forward layer by layer, so that each can run its own Backward. The output and
  /// the running statistics keep their values.
  void Unfuse(Context& ctx);
  void DropSaved() { saved_.reset(); }

 private:
  /// What Backward leaves in the output's diff.
  enum class OutputDiff {
    kUntouched,
    kRectified,  ///< The gradient before the rectifier.
    kRaw,        ///< The gradient before all the stages that follow the linear map.
  };

  /// What Forward keeps for Backward.
  struct Saved {
    Format format{};
    /// The input of the transform; absent if it was folded.
    Tensor raw;
    /// What the linear map measured of `raw`, until the transform has been applied.
    Tensor moments;
    ops::ChannelTransform transform;
    Tensor gate;
    /// For a folded transform, which Backward has to run again.
    Tensor residual;
    /// For a rectifier with no transform before it.
    Tensor output;
  };

  /// Looked up on each use, as a program may give a layer another blob at any time.
  struct LayerParam {
    const BuiltinLayer* layer;
    int index;

    std::uint64_t version() const { return layer->param(index).data().version(); }
  };

  bool has_transform() const { return normalize_ != nullptr || scale_ != nullptr; }
  bool uses_batch_statistics() const;

  ops::ChannelAffine ReadAffine(const Context& ctx) const;
  /// For reading, or if the batch moves them, for writing too.
  ops::RunningStatistics Statistics(const Context& ctx) const;
  const ops::ChannelTransform& FixedTransform(Context& ctx);
  /// Fills in `raw`, and `transform` unless that comes from the batch.
  void ComputeRaw(Context& ctx, Saved& state);
  void ApplyTransform(Context& ctx, Saved& state, const Tensor& residual, const Tensor& output,
                      bool for_backward) const;

  void ForwardInEpilogue(Context& ctx, Saved& state, const Tensor& residual, const Tensor& result);
  Tensor ReadOutputGradient(const Context& ctx, Format format) const;

  /// Each writes the gradient before the rectifier to `rectified` if anything needs it, and returns
  /// that of the linear map's result.
  Tensor BackwardThroughTransform(Context& ctx, Saved& state, Array& rectified, bool drop_saved);
  Tensor BackwardThroughBias(Context& ctx, const Saved& state, Array& rectified);
  /// Takes the gradient from the output's diff.
  Tensor BackwardThroughPool(Context& ctx, Format format);

  const NetGraph& graph_;
  Chain chain_;
  Variable& input_;
  Variable& output_;
  /// The output, or with a pooling, its bottom.
  Variable* unpooled_;
  Variable* residual_ = nullptr;

  BuiltinLayer* linear_ = nullptr;
  LinearMap* map_ = nullptr;
  BuiltinLayer* normalize_ = nullptr;
  NormalizeRole normalization_{};
  BuiltinLayer* scale_ = nullptr;
  ops::Rectifier rectifier_;
  const Node* pool_ = nullptr;
  ChannelRun run_;

  bool input_wants_gradient_ = false;
  bool residual_wants_gradient_ = false;
  OutputDiff output_diff_ = OutputDiff::kUntouched;
  bool spoils_output_diff_ = false;
  /// In the TEST phase a Backward is possible but unlikely, until the first one comes.
  bool expects_backward_;
  std::optional<Saved> saved_;
  /// What FinishBackward needs: the gradient of the linear map's result, and where it goes.
  Tensor raw_gradient_;
  bool adds_to_input_ = false;

  /// The transform that the parameters last gave, and what it was computed from.
  std::vector<LayerParam> transform_sources_;
  std::vector<std::uint64_t> transform_versions_;
  const Device* transform_device_ = nullptr;
  ops::ChannelTransform fixed_transform_;
};

}  // namespace caffe
