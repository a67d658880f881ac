#include "layer_load.hpp"

#include <algorithm>
#include <string_view>

namespace caffe::tools {
namespace {

/// Each weight takes part in one product for each position at which the layer applies it.
double MultiplyAdds(const Node& node) {
  const LayerParameter& settings = node.layer->layer_param();
  const auto shape_of = [](BlobBase* blob) { return blob->variable().shape(); };
  const auto weights = [&](int index) { return node.layer->param(index).variable().shape(); };
  const auto products = [](const Shape& matrix, Index positions) {
    return static_cast<double>(matrix.count()) * static_cast<double>(positions);
  };
  const auto extent_from_end = [&](int bottom, int places) {
    const Shape shape = shape_of(node.bottoms[bottom]);
    return shape[std::max(shape.rank() - places, 0)];
  };
  if (settings.type() == "MatMul") {
    return products(shape_of(node.tops[0]),
                    extent_from_end(0, settings.matmul_param().transpose_a() ? 2 : 1));
  }
  if (settings.type() == "Attention") {
    const Index keys = extent_from_end(1, 2);
    return products(shape_of(node.bottoms[0]), keys) + products(shape_of(node.tops[0]), keys);
  }
  double sum = 0;
  if (node.layer->num_params() == 0) return sum;
  if (settings.type() == "InnerProduct") {
    const Index outputs = settings.inner_product_param().num_output();
    sum = products(weights(0), shape_of(node.tops[0]).count() / outputs);
  } else if (settings.has_convolution_param()) {
    for (BlobBase* blob : settings.type() == "Deconvolution" ? node.bottoms : node.tops) {
      sum += products(weights(0), shape_of(blob).count() / weights(0)[0]);
    }
  } else if (settings.has_recurrent_param()) {
    // With a static input there is a third bottom, whose matrix, parameter 2, applies once.
    const Shape sequence = shape_of(node.bottoms[0]);
    const bool has_static = std::ssize(node.bottoms) - std::ssize(node.tops) == 2;
    for (int i = 0; i < node.layer->num_params(); ++i) {
      const Index positions = sequence.count(has_static && i == 2 ? 1 : 0, 2);
      if (weights(i).rank() == 2) sum += products(weights(i), positions);
    }
  }
  return sum;
}

}  // namespace

LayerLoad LoadOf(const NetGraph& graph, const Node& node) {
  LayerLoad load{.flops = 2 * MultiplyAdds(node)};
  for (int i = node.first_param; i < node.first_param + node.layer->num_params(); ++i) {
    if (graph.params.owners[i] < 0) load.parameters += graph.params.all[i]->count();
  }
  const std::string_view type = node.layer->layer_param().type();
  if (type == "Flatten" || type == "Reshape") return load;
  for (int top = 0; top < std::ssize(node.tops); ++top) {
    if (node.is_in_place(top)) continue;
    load.output_bytes += graph.blob(node.top_ids[top]).count() * Index{sizeof(float)};
  }
  return load;
}

}  // namespace caffe::tools
