#include "caffe/layers/activation/activation_layer.hpp"

namespace caffe {
namespace {

/// y = min(max(x, min), max). The gradient passes where min <= x <= max.
class ClipLayer final : public ActivationLayer {
 public:
  explicit ClipLayer(LayerBase& owner)
      : ActivationLayer(owner, FunctionFor(owner.layer_param().clip_param())) {}

  FusionRole role(Blobs /*bottom*/) override {
    if (function().a != 0) return {};
    return RectifyRole{{.negative_slope = 0, .ceiling = function().b}};
  }

 private:
  static ops::Activation FunctionFor(const ClipParameter& clip) {
    if (!clip.has_min() || !clip.has_max()) throw ConfigError("clip_param needs both min and max");
    if (clip.min() > clip.max()) {
      throw ConfigError("clip_param.min ({}) exceeds max ({})", clip.min(), clip.max());
    }
    return {ops::Activation::kClip, clip.min(), clip.max()};
  }
};

CAFFE_REGISTER_LAYER(Clip, ClipLayer);

}  // namespace
}  // namespace caffe
