#include "caffe/model/int8/folding.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/model/deploy_net.hpp"
#include "caffe/net/net_impl.hpp"
#include "caffe/ops/int8/problem.hpp"

namespace caffe::int8 {
namespace {

/// `net` has the graph's layers in their order, but for the Splits.
void TakeParameters(const NetGraph& graph, NetParameter& net) {
  auto layer = net.mutable_layer()->begin();
  for (const Node& node : graph.nodes) {
    if (node.layer->num_params() == 0) continue;
    layer = std::find_if(layer, net.mutable_layer()->end(), [&](const LayerParameter& each) {
      return each.name() == node.layer->layer_param().name() &&
             each.type() == node.layer->layer_param().type();
    });
    if (layer == net.mutable_layer()->end()) throw ConfigError("the net is not its description's");
    for (int i = 0; i < node.layer->num_params(); ++i) {
      WriteProto(node.layer->param(i).variable(), false, *layer->add_blobs());
    }
    ++layer;
  }
}

void NameEveryValue(NetParameter& net) {
  std::map<std::string, int> writes_left;
  for (const LayerParameter& layer : net.layer()) {
    for (const std::string& top : layer.top()) ++writes_left[top];
  }
  std::map<std::string, std::string> present;
  for (LayerParameter& layer : *net.mutable_layer()) {
    for (std::string& bottom : *layer.mutable_bottom()) bottom = present[bottom];
    for (std::string& top : *layer.mutable_top()) {
      // An input keeps the name instead.
      const bool is_taken = present[top] == top;
      const bool keeps_name = !is_taken && (--writes_left[top] == 0 || layer.bottom().empty());
      std::string& name = present[top];
      top = name = keeps_name ? top : UnusedName(net, fmt::format("{}/{}", top, layer.name()));
    }
  }
}

/// For each channel.
struct Affine {
  std::vector<double> factors;
  std::vector<double> offsets;
};

std::optional<Affine> AffineOf(const LayerParameter& layer) {
  if (layer.bottom_size() != 1 || layer.blobs().empty()) return std::nullopt;
  const auto& first = layer.blobs(0).data();
  Affine affine{{first.begin(), first.end()}, std::vector<double>(first.size())};
  const ScaleParameter& scale = layer.scale_param();
  if (layer.type() == "Scale" && scale.axis() == 1 && scale.num_axes() == 1) {
    if (scale.bias_term()) std::ranges::copy(layer.blobs(1).data(), affine.offsets.begin());
    return affine;
  }
  const BatchNormParameter& norm = layer.batch_norm_param();
  const bool is_global = norm.has_use_global_stats() ? norm.use_global_stats()
                                                     : !layer.has_phase() || layer.phase() == TEST;
  if (layer.type() != "BatchNorm" || !is_global) return std::nullopt;
  const double weight = layer.blobs(2).data(0);
  const double share = weight == 0 ? 0 : 1 / weight;
  for (int c = 0; c < first.size(); ++c) {
    affine.factors[c] = 1 / std::sqrt(layer.blobs(1).data(c) * share + norm.eps());
    affine.offsets[c] = -first[c] * share * affine.factors[c];
  }
  return affine;
}

bool GivesPlainChannels(const LayerParameter& layer) {
  const ConvolutionParameter& window = layer.convolution_param();
  return CanBeInt8(layer) && window.axis() == 1 && layer.inner_product_param().axis() == 1 &&
         window.fuse_type() == ConvolutionParameter::UNFUSED;
}

void Absorb(const Affine& affine, LayerParameter& layer) {
  const auto filters = static_cast<int>(affine.factors.size());
  if (layer.blobs_size() == 1) {
    BlobProto& bias = *layer.add_blobs();
    bias.mutable_shape()->add_dim(filters);
    bias.mutable_data()->Resize(filters, 0);
    layer.type() == "InnerProduct" ? layer.mutable_inner_product_param()->clear_bias_term()
                                   : layer.mutable_convolution_param()->clear_bias_term();
  }
  float* weight = layer.mutable_blobs(0)->mutable_data()->mutable_data();
  float* const bias = layer.mutable_blobs(1)->mutable_data()->mutable_data();
  const int depth = layer.blobs(0).data_size() / filters;
  for (int k = 0; k < filters; ++k) {
    for (int i = 0; i < depth; ++i, ++weight)
      *weight = static_cast<float>(*weight * affine.factors[k]);
    bias[k] = static_cast<float>(bias[k] * affine.factors[k] + affine.offsets[k]);
  }
}

void FoldAffineLayers(NetParameter& net) {
  std::map<std::string, std::vector<int>> readers = ReadersOfBlobs(net);
  std::map<std::string, LayerParameter*> products;
  google::protobuf::RepeatedPtrField<LayerParameter> kept;
  for (LayerParameter& layer : *net.mutable_layer()) {
    const std::optional<Affine> affine = AffineOf(layer);
    if (affine && products.contains(layer.bottom(0)) && readers[layer.bottom(0)].size() == 1) {
      LayerParameter& product = *products[layer.bottom(0)];
      Absorb(*affine, product);
      product.set_top(0, layer.top(0));
      products[layer.top(0)] = &product;
      continue;
    }
    LayerParameter& moved = *kept.Add() = std::move(layer);
    if (GivesPlainChannels(moved)) products[moved.top(0)] = &moved;
  }
  net.mutable_layer()->Swap(&kept);
}

/// Such weights always come from a file, and drawing random ones first would only take time.
void DropFillers(LayerParameter& layer) {
  if (layer.has_convolution_param()) layer.mutable_convolution_param()->clear_weight_filler();
  if (layer.has_inner_product_param()) layer.mutable_inner_product_param()->clear_weight_filler();
}

}  // namespace

NetParameter FoldedNet(const Net<float>& trained) {
  const NetGraph& graph = trained.impl().graph();
  NetParameter net = graph.description.deploy();
  NameEveryValue(net);
  TakeParameters(graph, net);
  FoldAffineLayers(net);
  for (LayerParameter& layer : *net.mutable_layer()) DropFillers(layer);
  return net;
}

bool CanBeInt8(const LayerParameter& layer) {
  constexpr std::string_view kTypes[] = {"Convolution", "ConvolutionDepthwise",
                                         "DepthwiseConvolution", "InnerProduct"};
  const InnerProductParameter& dense = layer.inner_product_param();
  // Another layer may need shared weights as they are.
  if (std::ranges::count(kTypes, layer.type()) == 0 || layer.blobs().empty() ||
      layer.top_size() != 1 || dense.transpose() || dense.normalize() ||
      std::ranges::any_of(layer.param(), &ParamSpec::has_name)) {
    return false;
  }
  const Shape weights = ShapeOf(layer.blobs(0));
  return weights.rank() <= 4 && weights.count() > 0 &&
         weights.count(1) <= ops::int8::kDeepestFilter;
}

std::map<std::string, std::vector<int>> ReadersOfBlobs(const NetParameter& net) {
  std::map<std::string, std::vector<int>> readers;
  for (int i = 0; i < net.layer_size(); ++i) {
    for (const std::string& bottom : net.layer(i).bottom()) readers[bottom].push_back(i);
  }
  return readers;
}

}  // namespace caffe::int8
