#include "caffe/onnx/learned_layers.hpp"

#include "caffe/graph/ops/broadcasting.hpp"
#include "caffe/onnx/draft_layers.hpp"

namespace caffe::onnx {
namespace {

/// Whether `constant` has a value for each entry of y's axes [first, last), and no more.
bool Spans(const DraftBlob& constant, const DraftBlob& y, int first, int last) {
  if (constant.rank() > y.rank()) return false;
  const Shape shape = graph::WithLeadingOnes(constant.shape(), y.rank());
  return shape.Axes(first, last) == y.shape().Axes(first, last) &&
         constant.count() == y.shape().count(first, last) &&
         AreFixed({y.extents.begin() + first, y.extents.begin() + last});
}

/// Each of these gives the layer the parameter and returns true, or does neither.
bool TakeBias(DraftLayer& layer, const DraftBlob& y, Operand bias) {
  const bool is_matrix = layer.settings.has_inner_product_param();
  const int axis = is_matrix ? y.rank() - 1 : 1;
  if (layer.params.size() != 1 || !Spans(*bias, y, axis, axis + 1)) return false;
  is_matrix ? layer.settings.mutable_inner_product_param()->set_bias_term(true)
            : layer.settings.mutable_convolution_param()->set_bias_term(true);
  layer.params.push_back(bias);
  return true;
}

bool TakeRowAffine(DraftLayer& layer, const DraftBlob& y, bool adds, Operand values) {
  LayerNormParameter& given = *layer.settings.mutable_layer_norm_param();
  if (layer.params.size() != (adds ? 1U : 0U) ||
      !Spans(*values, y, y.shape().CanonicalAxis(given.axis()), y.rank())) {
    return false;
  }
  given.set_scale_term(true);
  given.set_bias_term(adds);
  if (adds == (layer.settings.type() == "LayerNorm")) given.clear_bias_term();
  layer.params.push_back(values);
  return true;
}

bool TakeChannelAffine(DraftLayer& layer, const DraftBlob& y, bool adds, Operand values) {
  const bool has_room =
      adds ? layer.params.size() == 2 && !layer.params[1]->is_weight &&
                 std::ranges::count(layer.params[1]->values(), 0.0) == values->count()
           : layer.params.empty();
  if (!has_room || !Spans(*values, y, 1, 2)) return false;
  layer.settings.mutable_group_norm_param()->set_affine(true);
  layer.params = {adds ? layer.params[0] : values,
                  adds ? values : y.draft->Constant({values->count()}, {})};
  return true;
}

}  // namespace

Operand InnerProduct(Operand x, Operand weights) {
  const auto configure = [&](LayerParameter& layer) {
    InnerProductParameter& given = *layer.mutable_inner_product_param();
    given.set_num_output(weights->shape()[0]);
    given.set_bias_term(false);
    given.set_axis(x->rank() == 2 ? 1 : -1);
  };
  return x->draft->Add("InnerProduct", {x}, configure, 1, {weights})[0];
}

Operand RowNorm(const std::string& type, Operand x, int axis, float epsilon) {
  return x->draft->Add(type, {x}, [&](LayerParameter& layer) {
    layer.mutable_layer_norm_param()->set_axis(axis - x->rank());
    layer.mutable_layer_norm_param()->set_eps(epsilon);
    layer.mutable_layer_norm_param()->set_scale_term(false);
  });
}

Operand GroupNorm(Operand x, Index groups, float epsilon) {
  return x->draft->Add(groups == 0 ? "InstanceNorm" : "GroupNorm", {x}, [&](LayerParameter& layer) {
    if (groups != 0) layer.mutable_group_norm_param()->set_group(groups);
    layer.mutable_group_norm_param()->set_eps(epsilon);
    layer.mutable_group_norm_param()->set_affine(false);
  });
}

Operand Absorbed(Operand y, const std::string& operation, Operand constant) {
  if (y->maker == nullptr || y->readers > 1 || y->is_constant || !constant->is_constant ||
      !constant->is_real()) {
    return nullptr;
  }
  DraftLayer layer = *y->maker;
  const std::string type = layer.settings.type();
  const bool adds = operation == "Add";
  bool takes = false;
  if (type == "InnerProduct" || type == "Convolution" || type == "Deconvolution")
    takes = adds && TakeBias(layer, *y, constant);
  if (type == "LayerNorm" || type == "RMSNorm") takes = TakeRowAffine(layer, *y, adds, constant);
  if (type == "GroupNorm" || type == "InstanceNorm")
    takes = TakeChannelAffine(layer, *y, adds, constant);
  if (!takes) return nullptr;
  return y->draft->Add(
      type, layer.bottoms, [&](LayerParameter& copy) { copy = layer.settings; }, 1,
      layer.params)[0];
}

Operand WithAffine(Operand y, const std::string& operation, Operand operand) {
  if (operand == nullptr) return y;
  DraftBlob* const absorbed = Absorbed(y, operation, operand);
  return absorbed != nullptr ? absorbed : Binary(operation, y, operand);
}

}  // namespace caffe::onnx
