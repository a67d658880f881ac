#include "pretrained.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <optional>
#include <utility>

#include "../command.hpp"
#include "../model_flags.hpp"
#include "../outline.hpp"
#include "caffe/base/error.hpp"
#include "caffe/io/proto_files.hpp"
#include "caffe/model/predictor.hpp"
#include "caffe/net/net_impl.hpp"

namespace caffe::tools {
namespace {

/// The share of the shorter side that validation sees, which suits training's crops.
constexpr double kCentralShare = 0.875;

/// What the data layer of a net for training says, if its mean is at hand.
std::optional<Preprocessing> StatedByDataLayer(const NetParameter& net) {
  const auto source = std::ranges::find_if(net.layer(), IsDataSource);
  if (source == net.layer().end() || !source->has_transform_param()) return std::nullopt;
  Preprocessing stated;
  *stated.mutable_transform_param() = ColoursOf(source->transform_param());
  if (const std::string& file = source->transform_param().mean_file(); !file.empty()) {
    if (std::error_code absent; !std::filesystem::exists(file, absent)) return std::nullopt;
    io::ReadBinaryProto(file, *stated.mutable_mean());
  }
  return stated;
}

/// ImageNet's statistics, as PyTorch's models or as Caffe's have them.
Preprocessing CustomOf(const TrainedModel& model, Index channels) {
  if (model.source.ends_with(".onnx") || model.weights.back().ends_with(".safetensors")) {
    return CustomOfPyTorch(channels);
  }
  Preprocessing custom;
  TransformationParameter& transform = *custom.mutable_transform_param();
  if (channels == 1) {
    transform.add_std_value(255);
  } else {
    for (const float mean : {104.F, 117.F, 123.F}) transform.add_mean_value(mean);
  }
  return custom;
}

void ChooseValidationView(const PretrainedNet& net, Preprocessing& settings) {
  const Shape& input = net.input_shape();
  if (net.detects() && IsFlagGiven("short_side")) {
    throw ConfigError("-short_side crops, but an SSD gets the whole picture");
  }
  if (net.detects() || input[2] != input[3]) return StretchTo(input, settings);
  CropCentreTo(input, std::lround(static_cast<double>(input[2]) / kCentralShare), settings);
}

Preprocessing ChoosePreprocessing(const TrainedModel& model, const PretrainedNet& net,
                                  std::optional<Preprocessing> stated) {
  if (net.description.has_preprocessing()) stated = net.description.preprocessing();
  const Shape& input = net.input_shape();
  Preprocessing settings = stated ? *stated : CustomOf(model, input[1]);
  AverageMeanImage(settings);
  ChooseValidationView(net, settings);
  ApplyPreprocessingFlags(input, settings);
  AverageMeanImage(settings);
  const std::string summary = Summarize(settings, input[1]);
  if (stated || (IsFlagGiven("mean") && (IsFlagGiven("scale") || IsFlagGiven("std")))) {
    LOG(INFO) << "Pictures: " << summary << ".";
  } else {
    LOG(WARNING) << "The model does not say how its pictures were prepared, so this is assumed: "
                 << summary << ". -mean, -std, -scale, -rgb and -norgb overrule it.";
  }
  return settings;
}

/// `graph` is built from `net`, and so has the same layers, with Splits between them.
void TakeParameters(const NetGraph& graph, NetParameter& net) {
  auto layer = net.mutable_layer()->begin();
  for (const Node& node : graph.nodes) {
    if (node.layer->num_params() == 0) continue;
    LayerParameter saved;
    node.layer->ToProto(&saved, false);
    layer = std::find_if(layer, net.mutable_layer()->end(), [&](const LayerParameter& other) {
      return other.name() == saved.name() && other.type() == saved.type();
    });
    (layer++)->mutable_blobs()->Swap(saved.mutable_blobs());
  }
}

/// A net for inference may name its batch size where it means any.
void FreeBatchOfReshapes(PretrainedNet& net) {
  const Index batch = net.input_shape()[0];
  for (LayerParameter& layer : *net.layers.mutable_layer()) {
    const ReshapeParameter& given = layer.reshape_param();
    if (layer.type() != "Reshape" || given.axis() != 0 || given.shape().dim().empty()) continue;
    const Shape& bottom = net.shapes.at(layer.bottom(0));
    if (given.shape().dim(0) == batch && bottom.rank() > 0 && bottom[0] == batch) {
      layer.mutable_reshape_param()->mutable_shape()->set_dim(0, 0);
    }
  }
}

}  // namespace

PretrainedNet ReadPretrainedNet() {
  TrainedModel model = ReadNamedModel();
  PretrainedNet pretrained{.description = model.net.description()};
  const NetParameter trained = LayersInPhase(WithoutParameters(model.net), TRAIN);
  NetParameter tested = LayersInPhase(std::move(model.net), TEST);
  // A net for training alone has its data layer in that phase only.
  const bool has_test_data = std::ranges::any_of(tested.layer(), IsDataSource);
  const NetParameter& fed = has_test_data ? tested : trained;
  const std::optional<Preprocessing> stated = StatedByDataLayer(fed);
  const BlobShapes shapes = ShapesOf(BuildOutline(fed)->impl().graph());
  model.net = DeployNetOf(trained, std::move(tested), shapes);

  const std::unique_ptr<Net<float>> net = BuildTrainedNet(model);
  PictureInputOf(*net);
  pretrained.layers = std::move(model.net);
  pretrained.shapes = ShapesOf(net->impl().graph());
  TakeParameters(net->impl().graph(), pretrained.layers);
  FreeBatchOfReshapes(pretrained);
  *pretrained.description.mutable_preprocessing() = ChoosePreprocessing(model, pretrained, stated);
  return pretrained;
}

}  // namespace caffe::tools
