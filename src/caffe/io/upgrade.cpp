#include "caffe/io/upgrade.hpp"

#include <algorithm>
#include <cctype>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/io/fork_spellings.hpp"
#include "caffe/io/upgrade_v0.hpp"

namespace caffe::io {
namespace {

namespace pb = google::protobuf;
using V1 = V1LayerParameter;

/// INNER_PRODUCT becomes "InnerProduct", and so on but for these.
constexpr std::pair<V1::LayerType, std::string_view> kIrregularTypeNames[] = {
    {V1::NONE, ""},
    {V1::ABSVAL, "AbsVal"},
    {V1::ARGMAX, "ArgMax"},
    {V1::BN, "BN"},
    {V1::BNLL, "BNLL"},
    {V1::HDF5_DATA, "HDF5Data"},
    {V1::HDF5_OUTPUT, "HDF5Output"},
    {V1::LRN, "LRN"},
    {V1::MVN, "MVN"},
    {V1::RELU, "ReLU"},
    {V1::TANH, "TanH"},
    {V1::SOFTMAX_LOSS, "SoftmaxWithLoss"},
};

std::string ModernTypeName(V1::LayerType type) {
  for (const auto& [irregular, name] : kIrregularTypeNames) {
    if (type == irregular) return std::string(name);
  }
  std::string name;
  bool starts_word = true;
  for (const char c : V1::LayerType_Name(type)) {
    if (c != '_') name += starts_word ? c : static_cast<char>(std::tolower(c));
    starts_word = c == '_';
  }
  return name;
}

template <typename DataSettings>
void MoveTransformSettings(DataSettings& from, V1& layer) {
  if (from.has_scale()) layer.mutable_transform_param()->set_scale(from.scale());
  if (from.has_mean_file()) layer.mutable_transform_param()->set_mean_file(from.mean_file());
  if (from.has_crop_size()) layer.mutable_transform_param()->set_crop_size(from.crop_size());
  if (from.has_mirror()) layer.mutable_transform_param()->set_mirror(from.mirror());
  from.clear_scale();
  from.clear_mean_file();
  from.clear_crop_size();
  from.clear_mirror();
}

void GatherTransformSettings(V1& layer) {
  if (layer.has_data_param()) MoveTransformSettings(*layer.mutable_data_param(), layer);
  if (layer.data_param().force_encoded_color()) {
    layer.mutable_data_param()->clear_force_encoded_color();
    layer.mutable_transform_param()->set_force_color(true);
  }
  if (layer.has_image_data_param()) MoveTransformSettings(*layer.mutable_image_data_param(), layer);
  if (!layer.has_window_data_param()) return;
  MoveTransformSettings(*layer.mutable_window_data_param(), layer);
  // WindowData alone reads its scale from its own settings.
  if (layer.transform_param().has_scale()) {
    layer.mutable_window_data_param()->set_scale(layer.transform_param().scale());
    layer.mutable_transform_param()->clear_scale();
  }
}

/// V1 has a list for each property of the parameters, where today's dialect has one ParamSpec each.
void GatherParamSpecs(const V1& old, LayerParameter& layer) {
  const int count = std::max(
      {old.param_size(), old.blob_share_mode_size(), old.blobs_lr_size(), old.weight_decay_size()});
  for (int i = 0; i < count; ++i) {
    ParamSpec& spec = *layer.add_param();
    if (i < old.param_size()) spec.set_name(old.param(i));
    if (i < old.blob_share_mode_size()) {
      spec.set_share_mode(old.blob_share_mode(i) == V1::STRICT ? ParamSpec::STRICT
                                                               : ParamSpec::PERMISSIVE);
    }
    if (i < old.blobs_lr_size()) spec.set_lr_mult(old.blobs_lr(i));
    if (i < old.weight_decay_size()) spec.set_decay_mult(old.weight_decay(i));
  }
}

/// Each `*_param` message has kept its name and its type.
void CopySettingsMessages(const V1& old, LayerParameter& layer) {
  std::vector<const pb::FieldDescriptor*> fields;
  V1::GetReflection()->ListFields(old, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    if (!std::string_view(field->name()).ends_with("_param")) continue;
    LayerParameter::GetReflection()
        ->MutableMessage(&layer, LayerParameter::descriptor()->FindFieldByName(field->name()))
        ->CopyFrom(V1::GetReflection()->GetMessage(old, field));
  }
}

void UpgradeV1Layer(V1& old, LayerParameter& layer) {
  GatherTransformSettings(old);
  if (old.has_name()) layer.set_name(old.name());
  if (old.has_type()) layer.set_type(ModernTypeName(old.type()));
  layer.mutable_bottom()->Swap(old.mutable_bottom());
  layer.mutable_top()->Swap(old.mutable_top());
  layer.mutable_include()->Swap(old.mutable_include());
  layer.mutable_exclude()->Swap(old.mutable_exclude());
  layer.mutable_loss_weight()->Swap(old.mutable_loss_weight());
  layer.mutable_blobs()->Swap(old.mutable_blobs());
  GatherParamSpecs(old, layer);
  CopySettingsMessages(old, layer);
}

bool UpgradeV1Layers(NetParameter& net) {
  if (net.layers().empty()) return false;
  if (!net.layer().empty()) {
    throw ConfigError(
        "the net has both `layer` entries and the older `layers` entries. Write them all as "
        "`layer`, with the type in quotes.");
  }
  for (V1& old : *net.mutable_layers()) UpgradeV1Layer(old, *net.add_layer());
  net.clear_layers();
  return true;
}

InputParameter ShapesOfInputs(const NetParameter& net) {
  InputParameter inputs;
  if (net.input_dim().empty() && !net.input().empty()) {
    *inputs.mutable_shape() = net.input_shape();
    return inputs;
  }
  if (!net.input_shape().empty() || net.input_dim_size() != 4 * net.input_size()) {
    throw ConfigError(
        "the net has {} `input`, {} `input_shape` and {} `input_dim` entries. Give each input "
        "either one input_shape or four input_dim.",
        net.input_size(), net.input_shape_size(), net.input_dim_size());
  }
  for (int i = 0; i < net.input_size(); ++i) {
    BlobShape& shape = *inputs.add_shape();
    for (int axis = 0; axis < 4; ++axis) shape.add_dim(net.input_dim(4 * i + axis));
  }
  return inputs;
}

bool UpgradeInputs(NetParameter& net) {
  if (net.input().empty() && net.input_dim().empty() && net.input_shape().empty()) return false;
  // Old weights files name the inputs without their shapes.
  const bool is_weights_file =
      net.input_dim().empty() && net.input_shape().empty() &&
      std::any_of(net.layer().begin(), net.layer().end(),
                  [](const LayerParameter& layer) { return !layer.blobs().empty(); });
  if (!is_weights_file) {
    InputParameter shapes = ShapesOfInputs(net);
    LayerParameter& layer = *net.add_layer();
    layer.set_name("input");
    layer.set_type("Input");
    *layer.mutable_top() = net.input();
    *layer.mutable_input_param() = std::move(shapes);
    for (int i = net.layer_size() - 1; i > 0; --i) net.mutable_layer()->SwapElements(i, i - 1);
  }
  net.clear_input();
  net.clear_input_shape();
  net.clear_input_dim();
  return true;
}

/// Nets once had to give all three statistics a `param { lr_mult: 0 }`, and some got it wrong.
bool FreezeBatchNormStatistics(NetParameter& net) {
  bool changed = false;
  for (LayerParameter& layer : *net.mutable_layer()) {
    if (layer.type() != "BatchNorm" || layer.param_size() != 3) continue;
    for (ParamSpec& spec : *layer.mutable_param()) {
      changed = changed || spec.lr_mult() != 0 || spec.decay_mult() != 0;
      spec.set_lr_mult(0);
      spec.set_decay_mult(0);
    }
  }
  return changed;
}

}  // namespace

bool UpgradeNet(NetParameter& net) {
  bool changed = false;
  for (const auto step : {UpgradeV0ToV1, UpgradeV1Layers, UpgradeInputs, TranslateForkSpellings,
                          FreezeBatchNormStatistics}) {
    changed = step(net) || changed;
  }
  return changed;
}

bool UpgradeSolver(SolverParameter& solver) {
  // In the order of SolverParameter::SolverType.
  constexpr const char* kTypes[] = {"SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam"};
  if (!solver.has_solver_type()) return false;
  if (solver.has_type()) {
    throw ConfigError("the solver has both `type` and the older `solver_type`. Keep only `type`.");
  }
  solver.set_type(kTypes[solver.solver_type()]);
  solver.clear_solver_type();
  return true;
}

}  // namespace caffe::io
