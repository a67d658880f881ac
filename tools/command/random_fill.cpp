#include "random_fill.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <map>
#include <numeric>
#include <optional>
#include <string_view>

#include "caffe/core/random.hpp"
#include "caffe/layers/builtin_layer.hpp"
#include "caffe/ops/detect/true_boxes.hpp"

namespace caffe::tools {
namespace {

std::span<float> HostValues(Variable& variable) {
  return variable.data().ModifyHost().host<float>();
}

void FillWithin(float bound, Variable& variable) {
  RandomSequence random(DrawRandomKey());
  for (float& value : HostValues(variable)) {
    value = bound * static_cast<float>(2 * random.Uniform() - 1);
  }
}

bool HoldsOnlyZeros(Variable& variable) {
  return std::ranges::all_of(HostValues(variable), [](float value) { return value == 0; });
}

bool HasTypeAmong(const Node& node, std::initializer_list<std::string_view> types) {
  return std::ranges::find(types, node.layer->layer_param().type()) != types.end();
}

/// How many whole numbers, from 0 on, a layer takes in a bottom. Nothing if it takes any values.
std::optional<Index> IndexRangeOf(const Node& node, int bottom) {
  constexpr Index kFlags = 2;  // These also suit the layers that read positions or weights.
  const BuiltinLayer* const layer = node.layer->builtin();
  if (layer == nullptr) return std::nullopt;
  if (HasTypeAmong(node, {"Embed"})) return layer->settings().embed_param().input_dim();
  if (HasTypeAmong(node, {"ConnectedComponent"})) return kFlags;
  if (bottom == 2 && HasTypeAmong(node, {"Proposal"})) return kFlags;  // Never a negative size.
  if (bottom == 1 && HasTypeAmong(node, {"BatchReindex"})) return node.bottoms[0]->shape(0);
  if (bottom == 1 &&
      HasTypeAmong(node, {"Accuracy", "ConfusionMatrix", "DiceLoss", "FocalLoss", "HingeLoss",
                          "InfogainLoss", "MeanIoU", "LabelSpecificAdd", "MultinomialLogisticLoss",
                          "SoftmaxWithLoss", "SoftmaxWithLossOHEM"})) {
    return node.bottoms[0]->count() / std::max(node.bottoms[1]->count(), 1);
  }
  if (bottom == 1 &&
      HasTypeAmong(node, {"CTCGreedyDecoder", "CtcLoss", "LabelsequenceAccuracy", "WarpCTCLoss"})) {
    return node.bottoms[0]->shape(2);
  }
  if (bottom == 1 && HasTypeAmong(node, {"CenterLoss"})) return layer->param(0).shape()[0];
  if (bottom == 1 && layer->settings().recurrent_param().sequence_lengths())
    return node.bottoms[0]->shape(0) + 1;
  if (bottom == 0 && HasTypeAmong(node, {"BoxAnnotatorOHEM"})) return kFlags;
  // A layer without any gradient says nothing by that, and Interp reads only a shape.
  const int first = layer->traits().first_bottom_without_gradient;
  if (first == 0 || bottom < first || HasTypeAmong(node, {"Interp"})) return std::nullopt;
  return kFlags;
}

/// For each blob, the one whose values it merely passes on, or itself.
std::vector<int> OriginsOfBlobs(const NetGraph& graph) {
  std::vector<int> origins(graph.num_blobs());
  std::iota(origins.begin(), origins.end(), 0);
  for (const Node& node : graph.nodes) {
    if (HasTypeAmong(node, {"Cast", "Flatten", "Permute", "Reshape", "Slice", "Split"})) {
      for (const int top : node.top_ids) origins[top] = origins[node.bottom_ids[0]];
    }
  }
  return origins;
}

/// For each blob whose values reach a layer as indices, the range that all such layers take.
std::map<int, Index> IndexRangesOfBlobs(const NetGraph& graph) {
  const std::vector<int> origins = OriginsOfBlobs(graph);
  std::map<int, Index> ranges;
  for (const Node& node : graph.nodes) {
    for (int bottom = 0; bottom < std::ssize(node.bottoms); ++bottom) {
      const std::optional<Index> range = IndexRangeOf(node, bottom);
      if (!range) continue;
      Index& least = ranges.try_emplace(origins[node.bottom_ids[bottom]], *range).first->second;
      least = std::min(least, *range);
    }
  }
  return ranges;
}

/// The inputs, and the tops of DummyData layers that would stay zero.
std::vector<int> BlobsWithoutData(const NetGraph& graph) {
  std::vector<int> blobs = graph.inputs;
  for (const Node& node : graph.nodes) {
    if (!HasTypeAmong(node, {"DummyData"})) continue;
    std::ranges::copy_if(node.top_ids, std::back_inserter(blobs),
                         [&](int top) { return HoldsOnlyZeros(graph.blob(top)); });
  }
  return blobs;
}

/// Gives `blob` boxes of one class, if it reaches a layer as true boxes. Returns whether it does.
bool FillIfTrueBoxes(const NetGraph& graph, int blob, RandomSequence& random) {
  const std::vector<int> origins = OriginsOfBlobs(graph);
  for (const Node& node : graph.nodes) {
    const bool is_loss = HasTypeAmong(node, {"MultiBoxLoss"});
    if (!is_loss && !HasTypeAmong(node, {"DetectionEvaluate"})) continue;
    if (origins[node.bottom_ids[is_loss ? 3 : 1]] != blob) continue;
    const LayerParameter& settings = node.layer->layer_param();
    const std::uint32_t background =
        is_loss ? settings.multibox_loss_param().background_label_id()
                : settings.detection_evaluate_param().background_label_id();
    const int images = is_loss ? std::max(node.bottoms[0]->shape(0), 1) : 1;
    std::vector<ops::TrueBox> boxes;
    for (Index row = 0; row < graph.blob(blob).count() / ops::kTrueBoxColumns; ++row) {
      const auto half = [&] { return random.Uniform() / 2; };
      boxes.push_back({row % images,
                       background == 0 ? 1 : 0,
                       0,
                       {half(), half(), 1 - half(), 1 - half()},
                       false});
    }
    ops::WriteTrueBoxes(boxes, graph.blob(blob).data().WriteHost());
    return true;
  }
  return false;
}

}  // namespace

void FillInputs(const NetGraph& graph) {
  const std::map<int, Index> ranges = IndexRangesOfBlobs(graph);
  RandomSequence random(DrawRandomKey());
  for (const int blob : BlobsWithoutData(graph)) {
    if (FillIfTrueBoxes(graph, blob, random)) continue;
    const auto range = ranges.find(blob);
    // Masks and counts.
    if (range == ranges.end() && graph.blob(blob).element_type() != ElementType::kReal) {
      std::ranges::fill(HostValues(graph.blob(blob)), 1.0F);
      continue;
    }
    if (range == ranges.end()) {
      FillWithin(1, graph.blob(blob));
      continue;
    }
    for (float& index : HostValues(graph.blob(blob))) {
      index = static_cast<float>(random.Below(static_cast<std::uint32_t>(range->second)));
    }
  }
}

void FillUntrainedParameters(const NetGraph& graph) {
  for (Variable* parameter : graph.params.learnable) {
    if (parameter->shape().rank() >= 2 && HoldsOnlyZeros(*parameter)) {
      FillWithin(std::sqrt(3 / static_cast<float>(parameter->shape().count(1))), *parameter);
    }
  }
  for (const Node& node : graph.nodes) {
    const auto set_to_one = [&](int index) {
      std::ranges::fill(HostValues(node.layer->param(index).variable()), 1.0F);
    };
    // The variances, and in BatchNorm their weight.
    const std::string_view type = node.layer->type();
    if (type == "BN" && node.layer->num_params() == 4) set_to_one(3);
    if (type == "BatchNorm") std::ranges::for_each(std::array{1, 2}, set_to_one);
  }
}

}  // namespace caffe::tools
