#include "caffe/model/trained_model.hpp"

#include <algorithm>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/io/description.hpp"
#include "caffe/layers/postponed_fills.hpp"
#include "caffe/model/deploy_net.hpp"
#include "caffe/net/net_impl.hpp"
#include "caffe/net/trained_weights.hpp"
#include "caffe/onnx/import.hpp"

namespace caffe {
namespace {

bool ReadsOwnData(const LayerParameter& layer) {
  return IsDataSource(layer) && layer.type() != "Input";
}

/// People take weights from strangers, and expect them to be only numbers.
void RequireInert(const ModelDescription& description, bool runs_its_net) {
  if (description.preprocessing().transform_param().has_mean_file()) {
    throw FileError("its description names a mean_file, where it should hold the mean");
  }
  if (!runs_its_net) return;
  for (const LayerParameter& layer : description.deploy().layer()) {
    const std::string& type = layer.type();
    if (ReadsOwnData(layer) || type == "Python" || type == "HDF5Output" ||
        type == "DetectionEvaluate" || layer.infogain_loss_param().has_source()) {
      throw FileError(
          R"(its net has the layer "{}" ({}), and a file of weights may not run code or open )"
          "files. Give the net's prototxt as the model",
          layer.name(), type);
    }
  }
}

ModelDescription DescriptionInOnnx(const NetParameter& net) {
  io::Metadata metadata;
  for (const auto& entry : net.metadata()) metadata[entry.key()] = entry.value();
  return io::DescriptionIn(metadata);
}

}  // namespace

TrainedModel ReadTrainedModel(std::string net_file, std::vector<std::string> weights) {
  if (net_file.empty() && weights.size() == 1 && onnx::IsOnnxPath(weights[0])) {
    net_file = std::exchange(weights, {})[0];
  }
  TrainedModel model{.source = net_file, .weights = std::move(weights)};
  ModelDescription description;
  const auto take = [&](const std::string& path, const ModelDescription& found) {
    WithContext(path, [&] { RequireInert(found, net_file.empty()); });
    io::Overlay(found, description);
    if (net_file.empty() && found.has_deploy()) model.source = path;
  };
  if (!net_file.empty()) {
    model.net = onnx::ReadNetOrModel(net_file);
    take(net_file, WithContext(net_file, [&] { return DescriptionInOnnx(model.net); }));
  }
  for (const std::string& path : model.weights) take(path, io::ReadDescription(path));
  if (net_file.empty()) {
    if (!description.has_deploy()) {
      throw ConfigError("{}: does not hold its net. Give the deploy prototxt as the model",
                        model.weights.empty() ? "an empty list of weights" : model.weights.back());
    }
    model.net = description.deploy();
  } else {
    io::Overlay(model.net.description(), description);
  }
  *model.net.mutable_description() = std::move(description);
  model.net.mutable_state()->set_phase(TEST);
  return model;
}

std::unique_ptr<Net<float>> BuildTrainedNet(const TrainedModel& model) {
  PostponedFills fills;
  auto net = std::make_unique<Net<float>>(model.net, model.source);
  net->KeepOnly({});
  const NetGraph& graph = net->impl().graph();
  LoadWeightsFiles(model.weights, graph, Unfilled::kRefuse);
  fills.Finish();

  ModelDescription description = model.net.description();
  NetParameter deploy = LayersInPhase(WithoutParameters(model.net), TEST);
  if (std::ranges::none_of(deploy.layer(), ReadsOwnData)) {
    deploy.clear_description();
    deploy.clear_metadata();
    *description.mutable_deploy() = std::move(deploy);
  }
  net->impl().Describe(std::move(description));
  return net;
}

}  // namespace caffe
