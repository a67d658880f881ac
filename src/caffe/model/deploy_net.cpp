#include "caffe/model/deploy_net.hpp"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/io/upgrade.hpp"
#include "caffe/net/state_filter.hpp"

namespace caffe {
namespace {

using BlobNames = std::set<std::string>;

float WeightInLoss(const LayerParameter& layer) {
  if (layer.bottom().empty()) return 0;
  if (layer.loss_weight().empty()) return layer.type().ends_with("Loss") ? 1 : 0;
  return std::ranges::max(layer.loss_weight());
}

/// Auxiliary heads, such as GoogLeNet's, weigh less.
std::vector<LayerParameter> HeaviestLosses(const NetParameter& net) {
  float heaviest = 0;
  for (const LayerParameter& layer : net.layer()) {
    heaviest = std::max(heaviest, WeightInLoss(layer));
  }
  std::vector<LayerParameter> losses;
  for (const LayerParameter& layer : net.layer()) {
    if (heaviest > 0 && WeightInLoss(layer) == heaviest) losses.push_back(layer);
  }
  return losses;
}

bool IsComputedIn(const NetParameter& net, const std::string& blob) {
  return std::ranges::any_of(net.layer(), [&](const LayerParameter& layer) {
    return !IsDataSource(layer) && std::ranges::count(layer.top(), blob) > 0;
  });
}

/// The Softmax that the net has on `scores`, or a new one.
std::string ProbabilitiesOf(const std::string& scores, const LayerParameter& loss,
                            NetParameter& net) {
  for (const LayerParameter& layer : net.layer()) {
    if (layer.type() == "Softmax" && layer.top_size() == 1 &&
        std::ranges::count(layer.bottom(), scores) > 0) {
      return layer.top(0);
    }
  }
  LayerParameter& softmax = AppendLayer(net, "prob", "Softmax", {scores});
  const int axis = loss.type() == "InfogainLoss" ? loss.infogain_loss_param().axis()
                                                 : loss.softmax_param().axis();
  if (axis != 1) softmax.mutable_softmax_param()->set_axis(axis);
  return softmax.top(0);
}

/// Adds nothing if the net does not compute what the loss judges.
void AddResultOfLoss(const LayerParameter& loss, NetParameter& net, BlobNames& results) {
  const auto judged = std::ranges::find_if(
      loss.bottom(), [&](const std::string& blob) { return IsComputedIn(net, blob); });
  if (judged == loss.bottom().end()) return;
  const std::string& type = loss.type();
  if (type == "MultiBoxLoss" && loss.bottom_size() >= 3) {
    AppendDetector(loss, net);
    results.insert(net.layer().rbegin()->top(0));
  } else if (type == "SoftmaxWithLoss" || type == "FocalLoss" || type == "DiceLoss" ||
             type == "InfogainLoss") {
    results.insert(ProbabilitiesOf(*judged, loss, net));
  } else if (type == "SigmoidCrossEntropyLoss" || type == "BalancedSigmoidLoss") {
    results.insert(AppendLayer(net, "prob", "Sigmoid", {*judged}).top(0));
  } else {
    results.insert(*judged);
  }
}

BlobNames AddResults(const NetParameter& trained, NetParameter& net) {
  BlobNames results;
  for (const LayerParameter& layer : net.layer()) {
    if (layer.type() == "DetectionOutput") results.insert(layer.top().begin(), layer.top().end());
  }
  if (!results.empty()) return results;
  for (const LayerParameter& loss : HeaviestLosses(trained)) AddResultOfLoss(loss, net, results);
  if (!results.empty() || net.layer().empty()) return results;
  return {net.layer().rbegin()->top().begin(), net.layer().rbegin()->top().end()};
}

/// Returns the blobs that the layers which stay read, but do not make.
BlobNames KeepLayersNeeded(BlobNames needed, NetParameter& net) {
  for (int i = net.layer_size() - 1; i >= 0; --i) {
    size_t made = 0;
    for (const std::string& top : net.layer(i).top()) made += needed.erase(top);
    if (made > 0) {
      needed.insert(net.layer(i).bottom().begin(), net.layer(i).bottom().end());
    } else {
      net.mutable_layer()->DeleteSubrange(i, 1);
    }
  }
  return needed;
}

/// Those tops of a source that are among `needed`, from which they are taken.
LayerParameter InputFor(const LayerParameter& source, const BlobShapes& shapes, BlobNames& needed) {
  LayerParameter input;
  input.set_name(source.name());
  input.set_type("Input");
  *input.mutable_input_param() = source.input_param();
  input.mutable_input_param()->clear_shape();
  for (const std::string& top : source.top()) {
    const auto shape = shapes.find(top);
    if (shape == shapes.end() || needed.erase(top) == 0) continue;
    input.add_top(top);
    input.mutable_input_param()->add_shape()->mutable_dim()->Add(shape->second.begin(),
                                                                 shape->second.end());
  }
  return input;
}

}  // namespace

BlobShapes ShapesOf(const NetGraph& graph) {
  BlobShapes shapes;
  for (const auto& [name, id] : graph.blob_index) shapes[name] = graph.blob(id).shape();
  return shapes;
}

bool IsDataSource(const LayerParameter& layer) {
  const std::string& type = layer.type();
  return layer.bottom().empty() && type != "DummyData" &&
         (type.ends_with("Data") || type == "Input" || type == "Python");
}

NetParameter LayersInPhase(NetParameter net, Phase phase) {
  io::UpgradeNet(net);
  net.mutable_state()->set_phase(phase);
  FilterLayers(net);
  return net;
}

NetParameter DeployNetOf(const NetParameter& trained, NetParameter tested,
                         const BlobShapes& shapes) {
  const BlobNames results = AddResults(trained, tested);
  std::vector<LayerParameter> sources;
  for (const NetParameter* net : {&std::as_const(tested), &trained}) {
    std::ranges::copy_if(net->layer(), std::back_inserter(sources), IsDataSource);
  }
  auto& layers = *tested.mutable_layer();
  layers.erase(std::remove_if(layers.begin(), layers.end(), IsDataSource), layers.end());
  BlobNames needed = KeepLayersNeeded(results, tested);

  NetParameter deploy;
  if (!tested.name().empty()) deploy.set_name(tested.name());
  for (const LayerParameter& source : sources) {
    LayerParameter input = InputFor(source, shapes, needed);
    if (!input.top().empty()) *deploy.add_layer() = std::move(input);
  }
  if (!needed.empty()) throw ConfigError(R"(nothing makes "{}" in phase TEST)", *needed.begin());
  for (LayerParameter& layer : layers) {
    layer.clear_include();
    layer.clear_exclude();
    layer.clear_loss_weight();
    *deploy.add_layer() = std::move(layer);
  }
  return deploy;
}

void KeepLayersFor(const std::string& blob, NetParameter& net) { KeepLayersNeeded({blob}, net); }

NetParameter WithoutParameters(NetParameter net) {
  for (LayerParameter& layer : *net.mutable_layer()) layer.clear_blobs();
  return std::as_const(net);  // A copy, which leaves their memory behind.
}

std::string UnusedName(const NetParameter& net, const std::string& stem) {
  std::string name = stem;
  const auto has_name = [&](const LayerParameter& layer) {
    return layer.name() == name || std::ranges::count(layer.top(), name) > 0;
  };
  for (int number = 2; std::ranges::any_of(net.layer(), has_name); ++number) {
    name = fmt::format("{}_{}", stem, number);
  }
  return name;
}

LayerParameter& AppendLayer(NetParameter& net, const std::string& name, const std::string& type,
                            const std::vector<std::string>& bottoms) {
  const std::string unused = UnusedName(net, name);
  LayerParameter& layer = *net.add_layer();
  layer.set_name(unused);
  layer.set_type(type);
  layer.mutable_bottom()->Add(bottoms.begin(), bottoms.end());
  layer.add_top(unused);
  return layer;
}

void AppendDetector(const LayerParameter& loss, NetParameter& net) {
  const MultiBoxLossParameter& given = loss.multibox_loss_param();
  LayerParameter& rows = AppendLayer(net, "score_rows", "Reshape", {loss.bottom(1)});
  for (const Index extent : {Index{0}, Index{-1}, Index{given.num_classes()}}) {
    rows.mutable_reshape_param()->mutable_shape()->add_dim(extent);
  }
  const bool is_softmax = given.conf_loss_type() == MultiBoxLossParameter::SOFTMAX;
  LayerParameter& scores =
      AppendLayer(net, "score_prob", is_softmax ? "Softmax" : "Sigmoid", {rows.top(0)});
  if (is_softmax) scores.mutable_softmax_param()->set_axis(2);
  const std::string flat = AppendLayer(net, "score_flat", "Flatten", {scores.top(0)}).top(0);

  DetectionOutputParameter& output =
      *AppendLayer(net, "detection_out", "DetectionOutput", {loss.bottom(0), flat, loss.bottom(2)})
           .mutable_detection_output_param();
  output.set_num_classes(given.num_classes());
  output.set_share_location(given.share_location());
  output.set_background_label_id(static_cast<int>(given.background_label_id()));
  output.set_code_type(given.code_type());
  output.set_variance_encoded_in_target(given.encode_variance_in_target());
  // What SSDs are usually scored with.
  output.set_confidence_threshold(0.01F);
  output.set_keep_top_k(200);
  output.mutable_nms_param()->set_nms_threshold(0.45F);
  output.mutable_nms_param()->set_top_k(400);
}

}  // namespace caffe
