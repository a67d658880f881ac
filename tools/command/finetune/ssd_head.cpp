#include "ssd_head.hpp"

#include <glog/logging.h>

#include <algorithm>
#include <set>
#include <utility>

#include "caffe/base/error.hpp"

namespace caffe::tools {
namespace {

/// For each new class, the old ones whose mean it starts from.
using ClassOrigins = std::vector<std::vector<Index>>;

ClassOrigins OriginsOf(const std::vector<std::string>& classes, const ModelDescription& old,
                       const DetectionOutputParameter& output) {
  std::vector<Index> objects;
  for (Index label = 0; label < output.num_classes(); ++label) {
    if (label != output.background_label_id()) objects.push_back(label);
  }
  ClassOrigins origins = {{output.background_label_id()}};
  for (size_t label = 1; label < classes.size(); ++label) {
    const auto known = std::ranges::find_if(objects, [&](Index object) {
      return object < old.class_name_size() &&
             old.class_name(static_cast<int>(object)) == classes[label];
    });
    origins.push_back(known == objects.end() ? objects : std::vector{*known});
  }
  return origins;
}

/// The first axis of `blob` has `old_classes` rows for each prior.
void RemapClassRows(const ClassOrigins& origins, Index old_classes, BlobProto& blob) {
  const Index priors = blob.shape().dim(0) / old_classes;
  const Index width = blob.data_size() / blob.shape().dim(0);
  std::vector<float> values;
  for (Index prior = 0; prior < priors; ++prior) {
    const float* const rows = blob.data().data() + prior * old_classes * width;
    for (const std::vector<Index>& sources : origins) {
      for (Index column = 0; column < width; ++column) {
        float sum = 0;
        for (const Index source : sources) sum += rows[source * width + column];
        values.push_back(sum / static_cast<float>(sources.size()));
      }
    }
  }
  blob.mutable_data()->Assign(values.begin(), values.end());
  blob.mutable_shape()->set_dim(0, priors * std::ssize(origins));
}

bool OnlyRearranges(const LayerParameter& layer) {
  const std::string& type = layer.type();
  return type == "Flatten" || type == "Reshape" || type == "Permute" || type == "Concat";
}

/// The positions of the layers from which `blob`, as layer `end` reads it, is only rearranged, and
/// of those that do so.
void TraceScores(const NetParameter& net, const std::string& blob, int end, std::set<int>& found) {
  const int at = ProducerOf(net, blob, end);
  if (!found.insert(at).second || !OnlyRearranges(net.layer(at))) return;
  for (const std::string& bottom : net.layer(at).bottom()) TraceScores(net, bottom, at, found);
}

/// The Softmax or the Sigmoid before the DetectionOutput.
int FindScoreActivation(const NetParameter& net) {
  int at = net.layer_size() - 1;
  at = ProducerOf(net, net.layer(at).bottom(1), at);
  while (OnlyRearranges(net.layer(at)) && net.layer(at).bottom_size() == 1) {
    at = ProducerOf(net, net.layer(at).bottom(0), at);
  }
  if (net.layer(at).type() != "Softmax" && net.layer(at).type() != "Sigmoid") {
    throw ConfigError(
        R"(the detector's scores come from "{}", and not from a Softmax or a Sigmoid)",
        net.layer(at).name());
  }
  return at;
}

void ResizeScoreLayer(const ClassOrigins& origins, Index old_classes, LayerParameter& layer) {
  if (layer.type() == "Reshape") {
    auto& extents = *layer.mutable_reshape_param()->mutable_shape()->mutable_dim();
    if (!extents.empty() && *extents.rbegin() == old_classes)
      *extents.rbegin() = std::ssize(origins);
  }
  if (OnlyRearranges(layer)) return;
  const ConvolutionParameter& window = layer.convolution_param();
  if (layer.type() != "Convolution" || window.group() != 1 ||
      window.num_output() % old_classes != 0) {
    throw ConfigError(R"(the detector's scores come from "{}", which is not a plain Convolution)",
                      layer.name());
  }
  layer.mutable_convolution_param()->set_num_output(window.num_output() / old_classes *
                                                    origins.size());
  for (BlobProto& blob : *layer.mutable_blobs()) RemapClassRows(origins, old_classes, blob);
}

void AppendSsdJudges(const LayerParameter& detector, const std::string& scores, bool is_logistic,
                     FinetuneSetup& setup) {
  NetParameter& net = setup.net;
  const DetectionOutputParameter& old = detector.detection_output_param();
  setup.label = UnusedName(net, "label");
  LayerParameter& loss = AppendLayer(net, "loss", "MultiBoxLoss",
                                     {detector.bottom(0), scores, detector.bottom(2), setup.label});
  MultiBoxLossParameter& terms = *loss.mutable_multibox_loss_param();
  terms.set_num_classes(setup.classes.size());
  terms.set_code_type(old.code_type());
  if (old.variance_encoded_in_target()) terms.set_encode_variance_in_target(true);
  if (is_logistic) terms.set_conf_loss_type(MultiBoxLossParameter::LOGISTIC);

  const int first_of_test = net.layer_size();
  AppendDetector(loss, net);
  LayerParameter& output = *net.mutable_layer()->rbegin();
  if (old.clip()) output.mutable_detection_output_param()->set_clip(true);
  LayerParameter& test =
      AppendLayer(net, "detection_eval", "DetectionEvaluate", {output.top(0), setup.label});
  test.mutable_detection_evaluate_param()->set_num_classes(setup.classes.size());
  for (int i = first_of_test; i < net.layer_size(); ++i) {
    net.mutable_layer(i)->add_include()->set_phase(TEST);
  }
  setup.solver.set_ap_version("MaxIntegral");
  setup.solver.set_show_per_class_result(true);
}

}  // namespace

void ReplaceSsdHeads(PretrainedNet pretrained, FinetuneSetup& setup) {
  NetParameter& net = setup.net = std::move(pretrained.layers);
  const LayerParameter detector = *net.layer().rbegin();
  const DetectionOutputParameter& old = detector.detection_output_param();
  const int background = old.background_label_id();
  if (!old.share_location() || !old.normalized_bbox() || old.num_classes() < 2 || background < 0 ||
      std::cmp_greater_equal(background, old.num_classes())) {
    throw ConfigError(
        "`caffe finetune` takes an SSD with a background class, share_location and "
        "normalized_bbox");
  }
  const int activation = FindScoreActivation(net);
  const bool is_logistic = net.layer(activation).type() == "Sigmoid";
  std::string scores = net.layer(activation).bottom(0);
  if (const int at = ProducerOf(net, scores, activation); net.layer(at).type() == "Reshape") {
    scores = net.layer(at).bottom(0);
  }

  const ClassOrigins origins = OriginsOf(setup.classes, pretrained.description, old);
  std::set<int> score_layers;
  TraceScores(net, scores, activation, score_layers);
  for (const int at : score_layers) {
    LayerParameter& layer = *net.mutable_layer(at);
    ResizeScoreLayer(origins, old.num_classes(), layer);
    if (layer.blobs().empty()) continue;
    layer.set_name(UnusedName(net, "new_" + layer.name()));
    setup.heads.push_back(layer.name());
  }
  LOG(INFO) << fmt::format("The {} heads of scores, for {} classes, are replaced.",
                           setup.heads.size(), old.num_classes() - 1);

  // The DetectionOutput, on the raw scores, holds on to what the loss needs and no more.
  net.mutable_layer()->rbegin()->set_bottom(1, scores);
  net.mutable_layer()->DeleteSubrange(activation, 1);
  KeepLayersFor(detector.top(0), net);
  net.mutable_layer()->RemoveLast();
  AppendSsdJudges(detector, scores, is_logistic, setup);
}

}  // namespace caffe::tools
