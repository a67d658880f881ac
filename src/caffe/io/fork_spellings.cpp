#include "caffe/io/fork_spellings.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/core/variable.hpp"
#include "caffe/io/intel_quantization.hpp"
#include "caffe/io/layer_types.hpp"

namespace caffe::io {
namespace {

/// NVCaffe's BatchNorm has BVLC's parameters, and then a factor and an offset.
constexpr int kStatisticsBlobs = 3;
constexpr int kScaledNormBlobs = 5;

std::string NameOfAppendedScale(const LayerParameter& norm) { return norm.name() + "/scale_bias"; }

bool TranslateHoles(LayerParameter& layer) {
  const ConvolutionParameter& given = layer.convolution_param();
  const bool has_pair = given.has_hole_h() || given.has_hole_w();
  if (!given.has_hole() && !has_pair) return false;
  if (!given.dilation().empty() || (given.has_hole() && has_pair)) {
    throw ConfigError(
        R"(layer "{}": hole, and hole_h with hole_w, are other names for dilation. Keep one form.)",
        layer.name());
  }
  ConvolutionParameter& window = *layer.mutable_convolution_param();
  if (has_pair) window.add_dilation(window.hole_h());
  window.add_dilation(has_pair ? window.hole_w() : window.hole());
  window.clear_hole();
  window.clear_hole_h();
  window.clear_hole_w();
  return true;
}

bool TranslateSampledDropout(LayerParameter& layer) {
  if (layer.type() != "Dropout" || !layer.dropout_param().sample_weights_test()) return false;
  layer.mutable_dropout_param()->clear_sample_weights_test();
  layer.set_phase(TRAIN);
  return true;
}

void TranslateTranspose(LayerParameter& layer) {
  if (layer.has_permute_param()) {
    throw ConfigError(
        R"(layer "{}": permute_param is for type Permute. Transpose takes transpose_param.)",
        layer.name());
  }
  for (const int axis : layer.transpose_param().dim()) {
    if (axis < 0)
      throw ConfigError(R"(layer "{}": dim is {}, but axes count from 0.)", layer.name(), axis);
    layer.mutable_permute_param()->add_order(axis);
  }
  layer.clear_transpose_param();
  layer.set_type("Permute");
}

/// A Crop without settings lines its bottoms up.
void TranslateAutoCrop(LayerParameter& layer) {
  if (layer.has_crop_param()) {
    throw ConfigError(R"(layer "{}": AutoCrop finds its own offsets. crop_param is for type Crop.)",
                      layer.name());
  }
  layer.set_type("Crop");
}

/// The mask has the positions that the kernel and the stride led to.
void TranslateUnpooling(LayerParameter& layer) {
  const UnpoolingParameter& given = layer.unpooling_param();
  const bool has_pair = given.has_unpool_h() && given.has_unpool_w();
  const bool has_part = given.has_unpool_h() || given.has_unpool_w();
  // A layer outside a net names no bottoms.
  if (layer.bottom_size() == 1 || (given.has_unpool_size() ? has_part : !has_pair)) {
    throw ConfigError(
        R"(layer "{}": unpooling needs the pooling's mask as a second bottom, and either )"
        "unpool_size or both unpool_h and unpool_w.",
        layer.name());
  }
  UpsampleParameter& size = *layer.mutable_upsample_param();
  size.set_upsample_h(has_pair ? given.unpool_h() : given.unpool_size());
  size.set_upsample_w(has_pair ? given.unpool_w() : given.unpool_size());
  layer.clear_unpooling_param();
  layer.set_type("Upsample");
}

/// Types that are other names for those of built-in layers.
constexpr std::pair<std::string_view, void (*)(LayerParameter&)> kTranslatedTypes[] = {
    {"AutoCrop", TranslateAutoCrop},
    {"Transpose", TranslateTranspose},
    {"Unpooling", TranslateUnpooling},
};

/// A Normalize without settings is SSD's, unless the net shows that it is for NormFace's fork.
bool MarkUnitNorms(NetParameter& net) {
  const auto is_of_fork = [](const LayerParameter& layer) {
    return layer.has_normalize_param() || layer.inner_product_param().normalize();
  };
  if (std::ranges::none_of(net.layer(), is_of_fork)) return false;
  bool changed = false;
  for (LayerParameter& layer : *net.mutable_layer()) {
    if (layer.type() != "Normalize" || layer.has_norm_param() || layer.has_normalize_param())
      continue;
    layer.mutable_normalize_param();
    changed = true;
  }
  return changed;
}

/// AutoCrop shows that a net is for RCF's fork, which does not learn from a mask's faint edges.
void MarkFaintEdgesIgnored(NetParameter& net) {
  const auto is_of_fork = [](const LayerParameter& layer) { return layer.type() == "AutoCrop"; };
  if (std::ranges::none_of(net.layer(), is_of_fork)) return;
  for (LayerParameter& layer : *net.mutable_layer()) {
    if (layer.type() != "ImageLabelmapData") continue;
    ImageDataParameter& given = *layer.mutable_image_data_param();
    given.set_ignore_label(given.ignore_label());  // States the default.
  }
}

/// NVCaffe stores the statistics themselves, and never reads the blob that BVLC divides them by.
void DivideNormBlobs(LayerParameter& norm, LayerParameter& scale) {
  auto& blobs = *norm.mutable_blobs();
  for (BlobProto& blob : blobs) {
    const Index count = ShapeOf(blob).count();
    blob.clear_num();
    blob.clear_channels();
    blob.clear_height();
    blob.clear_width();
    blob.mutable_shape()->clear_dim();
    blob.mutable_shape()->add_dim(count);
  }
  // Up to release 0.15, the factor and the offset came first.
  if (blobs[4].shape().dim(0) == 1 && blobs[2].shape().dim(0) != 1) {
    std::rotate(blobs.pointer_begin(), blobs.pointer_begin() + 2, blobs.pointer_end());
  }
  blobs[2].Clear();
  blobs[2].mutable_shape()->add_dim(1);
  blobs[2].add_data(1);
  for (int i = kStatisticsBlobs; i < kScaledNormBlobs; ++i) scale.add_blobs()->Swap(&blobs[i]);
  blobs.DeleteSubrange(kStatisticsBlobs, kScaledNormBlobs - kStatisticsBlobs);
}

bool IsScaledBatchNorm(const LayerParameter& layer) {
  const BatchNormParameter& given = layer.batch_norm_param();
  return layer.type() == "BatchNorm" &&
         (given.scale_bias() || given.has_scale_filler() || given.has_bias_filler());
}

/// Moves all that concerns the factor and the offset to a layer that works in place after `norm`.
LayerParameter DetachScale(LayerParameter& norm) {
  LayerParameter scale;
  scale.set_name(NameOfAppendedScale(norm));
  scale.set_type("Scale");
  *scale.mutable_bottom() = *scale.mutable_top() = norm.top();
  *scale.mutable_include() = norm.include();
  *scale.mutable_exclude() = norm.exclude();
  scale.mutable_loss_weight()->Swap(norm.mutable_loss_weight());

  BatchNormParameter& given = *norm.mutable_batch_norm_param();
  ScaleParameter& affine = *scale.mutable_scale_param();
  affine.set_bias_term(true);
  if (given.has_scale_filler()) *affine.mutable_filler() = given.scale_filler();
  if (given.has_bias_filler()) *affine.mutable_bias_filler() = given.bias_filler();
  given.clear_scale_bias();
  given.clear_scale_filler();
  given.clear_bias_filler();

  // Nets for release 0.15 have two `param` blocks, which are for the factor and the offset.
  const int kept = norm.param_size() == 2 ? 0 : std::min(norm.param_size(), kStatisticsBlobs);
  for (int i = kept; i < norm.param_size(); ++i) *scale.add_param() = norm.param(i);
  norm.mutable_param()->DeleteSubrange(kept, norm.param_size() - kept);
  if (norm.blobs_size() == kScaledNormBlobs) DivideNormBlobs(norm, scale);
  return scale;
}

bool TranslateScaledBatchNorms(NetParameter& net) {
  if (std::ranges::none_of(net.layer(), IsScaledBatchNorm)) return false;
  google::protobuf::RepeatedPtrField<LayerParameter> layers;
  for (LayerParameter& layer : *net.mutable_layer()) {
    LayerParameter& moved = *layers.Add();
    moved = std::move(layer);
    if (IsScaledBatchNorm(moved)) layers.Add(DetachScale(moved));
  }
  net.mutable_layer()->Swap(&layers);
  return true;
}

/// A DetectionEvaluate that walks a list of sizes must count the images of each batch, and one
/// without detections or boxes shows in neither of its bottoms. So it is given the offsets too.
bool ShowBatchesToEvaluators(NetParameter& net) {
  bool changed = false;
  const LayerParameter* detector = nullptr;
  for (LayerParameter& layer : *net.mutable_layer()) {
    if (layer.type() == "DetectionOutput" && layer.bottom_size() > 0 && layer.top_size() > 0) {
      detector = &layer;
    }
    if (layer.type() != "DetectionEvaluate" || layer.bottom_size() != 2 || detector == nullptr ||
        layer.bottom(0) != detector->top(0) ||
        layer.detection_evaluate_param().name_size_file().empty()) {
      continue;
    }
    layer.add_bottom(detector->bottom(0));
    if (layer.propagate_down_size() == 2) layer.add_propagate_down(false);
    changed = true;
  }
  return changed;
}

}  // namespace

std::set<std::string> ForkTypes() {
  std::set<std::string> types;
  for (const auto& [type, translate] : kTranslatedTypes) types.emplace(type);
  return types;
}

bool TranslateForkType(LayerParameter& layer) {
  for (const auto& [type, translate] : kTranslatedTypes) {
    if (layer.type() != type) continue;
    translate(layer);
    return true;
  }
  return false;
}

bool TranslateForkSpellings(NetParameter& net) {
  MarkFaintEdgesIgnored(net);
  bool changed = TranslateScaledBatchNorms(net);
  changed = ShowBatchesToEvaluators(net) || changed;
  changed = MarkUnitNorms(net) || changed;
  changed = TranslateIntelQuantization(net) || changed;
  for (LayerParameter& layer : *net.mutable_layer()) {
    // A plug-in may bring the fork's own layer of that name.
    changed = (!IsDeclaredLayerType(layer.type()) && TranslateForkType(layer)) || changed;
    changed = TranslateHoles(layer) || changed;
    changed = TranslateSampledDropout(layer) || changed;
  }
  return changed;
}

void TranslateForkWeights(std::span<const std::string> layer_names, NetParameter& weights) {
  const int given = weights.layer_size();
  for (int i = 0; i < given; ++i) {
    LayerParameter& norm = *weights.mutable_layer(i);
    if (norm.blobs_size() != kScaledNormBlobs) continue;
    const std::string name = NameOfAppendedScale(norm);
    if (std::ranges::count(layer_names, name) == 0) continue;
    LayerParameter& scale = *weights.add_layer();
    scale.set_name(name);
    DivideNormBlobs(norm, scale);
  }
}

}  // namespace caffe::io
