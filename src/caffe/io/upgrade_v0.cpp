#include "caffe/io/upgrade_v0.hpp"

#include <glog/logging.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <map>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/base/suggest.hpp"
#include "caffe/io/unknown_layers.hpp"

namespace caffe::io {
namespace {

namespace pb = google::protobuf;
using V1 = V1LayerParameter;

/// A V0 type, and the V1 message that takes its settings.
struct V0Type {
  std::string_view name;
  V1::LayerType type;
  std::string_view settings;
};

constexpr V0Type kV0Types[] = {
    {"accuracy", V1::ACCURACY, ""},
    {"bnll", V1::BNLL, ""},
    {"concat", V1::CONCAT, "concat_param"},
    {"conv", V1::CONVOLUTION, "convolution_param"},
    {"data", V1::DATA, "data_param"},
    {"dropout", V1::DROPOUT, "dropout_param"},
    {"euclidean_loss", V1::EUCLIDEAN_LOSS, ""},
    {"flatten", V1::FLATTEN, ""},
    {"hdf5_data", V1::HDF5_DATA, "hdf5_data_param"},
    {"hdf5_output", V1::HDF5_OUTPUT, ""},
    {"im2col", V1::IM2COL, "convolution_param"},
    {"images", V1::IMAGE_DATA, "image_data_param"},
    {"infogain_loss", V1::INFOGAIN_LOSS, "infogain_loss_param"},
    {"innerproduct", V1::INNER_PRODUCT, "inner_product_param"},
    {"lrn", V1::LRN, "lrn_param"},
    {"multinomial_logistic_loss", V1::MULTINOMIAL_LOGISTIC_LOSS, ""},
    {"pool", V1::POOLING, "pooling_param"},
    {"relu", V1::RELU, ""},
    {"sigmoid", V1::SIGMOID, ""},
    {"softmax", V1::SOFTMAX, ""},
    {"softmax_loss", V1::SOFTMAX_LOSS, ""},
    {"split", V1::SPLIT, ""},
    {"tanh", V1::TANH, ""},
    {"window_data", V1::WINDOW_DATA, "window_data_param"},
};

/// The settings that V1 spells differently.
constexpr std::pair<std::string_view, std::string_view> kV0Renames[] = {
    {"batchsize", "batch_size"},        {"biasterm", "bias_term"},
    {"cropsize", "crop_size"},          {"det_bg_threshold", "bg_threshold"},
    {"det_context_pad", "context_pad"}, {"det_crop_mode", "crop_mode"},
    {"det_fg_fraction", "fg_fraction"}, {"det_fg_threshold", "fg_threshold"},
    {"kernelsize", "kernel_size"},      {"meanfile", "mean_file"},
    {"shuffle_images", "shuffle"},
};

const V0Type& FindV0Type(const V0LayerParameter& old) {
  std::vector<std::string> known;
  for (const V0Type& type : kV0Types) {
    if (type.name == old.type()) return type;
    known.emplace_back(type.name);
  }
  throw ConfigError(R"(layer "{}": the V0 syntax has no type "{}"{}.{})", old.name(), old.type(),
                    PlaceOfUnknownLayer(old.name(), old.type()), SuggestNearest(old.type(), known));
}

std::string V1NameOf(const pb::FieldDescriptor& field) {
  for (const auto& [from, to] : kV0Renames) {
    if (field.name() == from) return std::string(to);
  }
  return std::string{field.name()};
}

/// Copies a setting by way of its text, which bridges enums and fields that have become repeated.
/// Returns false if the layer's type has no such setting.
bool CopyV0Setting(const V0LayerParameter& old, const pb::FieldDescriptor& field,
                   std::string_view settings, V1& layer) {
  const pb::FieldDescriptor* holder = V1::descriptor()->FindFieldByName(std::string(settings));
  const std::string name = V1NameOf(field);
  if (holder == nullptr || holder->message_type()->FindFieldByName(name) == nullptr) return false;
  std::string value;
  pb::TextFormat::PrintFieldValueToString(old, &field, -1, &value);
  if (field.message_type() != nullptr) value = "{" + value + "}";
  return pb::TextFormat::MergeFromString(name + ": " + value,
                                         V1::GetReflection()->MutableMessage(&layer, holder));
}

void UpgradeV0Layer(V1& layer) {
  V0LayerParameter old = std::move(*layer.mutable_layer());
  layer.clear_layer();
  const V0Type& type = FindV0Type(old);
  layer.set_type(type.type);
  layer.set_name(old.name());
  layer.mutable_blobs()->Swap(old.mutable_blobs());
  layer.mutable_blobs_lr()->Swap(old.mutable_blobs_lr());
  layer.mutable_weight_decay()->Swap(old.mutable_weight_decay());
  if (old.has_hdf5_output_param()) *layer.mutable_hdf5_output_param() = old.hdf5_output_param();
  old.clear_name();
  old.clear_type();
  old.clear_hdf5_output_param();

  std::vector<const pb::FieldDescriptor*> settings;
  V0LayerParameter::GetReflection()->ListFields(old, &settings);
  for (const pb::FieldDescriptor* field : settings) {
    if (!CopyV0Setting(old, *field, type.settings, layer)) {
      LOG(WARNING) << "layer \"" << layer.name() << "\": " << field->name()
                   << " means nothing to type \"" << type.name << "\" and is ignored";
    }
  }
}

void FoldPaddingLayers(NetParameter& net) {
  std::map<std::string, V1> padding_by_top;
  pb::RepeatedPtrField<V1> kept;
  for (V1& layer : *net.mutable_layers()) {
    const std::string& type = layer.layer().type();
    for (std::string& bottom : *layer.mutable_bottom()) {
      const auto padding = padding_by_top.find(bottom);
      if (padding == padding_by_top.end()) continue;
      if (type != "conv" && type != "pool") {
        throw ConfigError(R"(layer "{}": only "conv" and "pool" can follow a "padding" layer)",
                          layer.layer().name());
      }
      layer.mutable_layer()->set_pad(padding->second.layer().pad());
      bottom = padding->second.bottom(0);
    }
    for (const std::string& top : layer.top()) padding_by_top.erase(top);
    if (type != "padding") {
      kept.Add(std::move(layer));
    } else if (layer.bottom_size() == 1 && layer.top_size() == 1) {
      padding_by_top[layer.top(0)] = layer;
    } else {
      throw ConfigError(R"(layer "{}": "padding" takes one bottom and one top)",
                        layer.layer().name());
    }
  }
  net.mutable_layers()->Swap(&kept);
}

}  // namespace

bool UpgradeV0ToV1(NetParameter& net) {
  const auto is_v0 = [](const V1& layer) { return layer.has_layer(); };
  if (std::none_of(net.layers().begin(), net.layers().end(), is_v0)) return false;
  FoldPaddingLayers(net);
  for (V1& layer : *net.mutable_layers()) {
    if (is_v0(layer)) UpgradeV0Layer(layer);
  }
  return true;
}

}  // namespace caffe::io
