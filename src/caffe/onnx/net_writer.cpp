#include "caffe/onnx/net_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "caffe/base/integers.hpp"
#include "caffe/layers/tensor/element_types.hpp"
#include "caffe/onnx/draft_layers.hpp"
#include "caffe/onnx/stated_batch.hpp"

namespace caffe::onnx {
namespace {

/// "/layer1/conv/Conv_output_0" as "layer1/conv/Conv".
std::string Shortened(std::string_view name) {
  constexpr std::string_view kFirstOutput = "_output_0";
  if (name.starts_with('/')) name.remove_prefix(1);
  if (name.ends_with(kFirstOutput)) name.remove_suffix(kFirstOutput.size());
  return std::string(name);
}

/// The module that a framework's parameter belongs to: "layer1.conv" for "layer1.conv.weight".
std::string ModuleOf(const DraftLayer& layer) {
  for (const DraftBlob* param : layer.params) {
    for (const std::string_view suffix : {".weight", ".bias", ".running_mean"}) {
      if (!param->name.ends_with(suffix)) continue;
      const std::string module = param->name.substr(0, param->name.size() - suffix.size());
      return layer.settings.type() == "Scale" ? module + "/scale" : module;
    }
  }
  return {};
}

/// Hands out each name once.
class UniqueNames {
 public:
  void Reserve(const std::string& name) { taken_.insert(name); }

  std::string Take(const std::string& wish) {
    std::string name = wish;
    while (!taken_.insert(name).second) name = fmt::format("{}_{}", wish, ++copies_[wish]);
    return name;
  }

 private:
  std::set<std::string> taken_;
  std::map<std::string, int> copies_;
};

class NetWriter {
 public:
  NetWriter(const Draft& draft, const NamedOutputs& outputs) : draft_(draft), outputs_(outputs) {
    for (const auto& [name, blob] : outputs) {
      blob_names_.Reserve(name);
      ++uses_[blob];
    }
    for (auto layer = draft.layers().rbegin(); layer != draft.layers().rend(); ++layer) {
      if (IsInput(*layer)) blob_names_.Reserve(layer->tops[0]->name);
      if (!IsNeeded(*layer)) continue;
      for (const Operands* operands : {&layer->bottoms, &layer->params}) {
        for (const DraftBlob* operand : *operands)
          ++(operands == &layer->params ? param_uses_ : uses_)[operand];
      }
    }
    for (const auto& [name, blob] : outputs) {
      if (uses_[blob] == 1 && blob->MadeBy("Input") == nullptr) names_[blob] = name;
    }
  }

  NetParameter Write() {
    for (const DraftLayer& layer : draft_.layers()) {
      if (IsNeeded(layer)) WriteLayer(layer);
    }
    for (const auto& [name, blob] : outputs_) {
      const std::string& source = NameOf(blob);
      if (source == name && uses_[blob] > 1) {
        throw FileError("the input \"{}\" is read, so it cannot be an output under the same name",
                        name);
      }
      if (source == name) continue;
      LayerParameter& alias = AddLayer("Split", name);
      alias.add_bottom(source);
      alias.add_top(name);
    }
    if (!unread_.empty())
      AddLayer("Silence", "unused").mutable_bottom()->Add(unread_.begin(), unread_.end());
    return std::move(net_);
  }

 private:
  static bool IsInput(const DraftLayer& layer) { return layer.settings.type() == "Input"; }

  bool IsNeeded(const DraftLayer& layer) const {
    const auto is_used = [&](const DraftBlob* top) {
      return top->maker == &layer && uses_.contains(top);
    };
    return IsInput(layer) || layer.tops.empty() || std::ranges::any_of(layer.tops, is_used);
  }

  LayerParameter& AddLayer(const std::string& type, const std::string& name) {
    LayerParameter& layer = *net_.add_layer();
    layer.set_type(type);
    layer.set_name(layer_names_.Take(name.empty() ? type : name));
    return layer;
  }

  const std::string& AddTop(LayerParameter& layer, const DraftBlob* top, const std::string& wish) {
    if (!names_.contains(top))
      names_[top] = top->MadeBy("Input") != nullptr ? top->name : blob_names_.Take(wish);
    layer.add_top(names_[top]);
    written_.insert(top);
    return names_[top];
  }

  /// Writes the layer that states a constant, when that is first read.
  const std::string& NameOf(const DraftBlob* blob) {
    if (written_.contains(blob)) return names_[blob];
    LayerParameter& layer =
        AddLayer(blob->is_weight ? "Parameter" : "Constant", Shortened(blob->name));
    BlobShape& shape = blob->is_weight ? *layer.mutable_parameter_param()->mutable_shape()
                                       : *layer.mutable_constant_param()->mutable_shape();
    shape.mutable_dim()->Add(blob->shape().begin(), blob->shape().end());
    if (blob->is_weight) ++param_uses_[blob];
    if (blob->is_weight || !StateValues(*blob, *layer.mutable_constant_param()))
      AddParam(layer, blob);
    return AddTop(layer, blob, layer.name());
  }

  /// Returns false, for values that are better kept among the weights.
  static bool StateValues(const DraftBlob& blob, ConstantParameter& settings) {
    constexpr size_t kMostStated = 64;
    if (!blob.is_real()) settings.set_type(ToSchema(blob.type()));
    std::vector<double> values = blob.values();
    if (!values.empty() && std::ranges::count(values, values[0]) == std::ssize(values))
      values.resize(1);
    const bool fits_floats = blob.is_real() || HoldsOnlyFloats(blob);
    const auto is_nan = [](double value) { return std::isnan(value); };
    if (fits_floats && (values.size() > kMostStated || std::ranges::any_of(values, is_nan)))
      return false;
    for (const double value : values) {
      blob.is_real() ? settings.add_value(static_cast<float>(value))
                     : settings.add_int_value(ToInt64(value));
    }
    return true;
  }

  /// Exporters also store equal vectors once, so only matrices and filters are taken to be tied.
  void AddParam(LayerParameter& layer, const DraftBlob* values) {
    const bool is_tied = param_uses_[values] > 1 && values->rank() > 1 && values->is_weight;
    if (is_tied) {
      while (layer.param_size() < layer.blobs_size()) layer.add_param();
      if (!tied_names_.contains(values))
        tied_names_[values] = param_names_.Take(values->name.empty() ? layer.name() : values->name);
      layer.add_param()->set_name(tied_names_[values]);
    }
    WriteProto(values->example(), false, *layer.add_blobs());
  }

  void WriteLayer(const DraftLayer& source) {
    std::vector<std::string> bottoms;
    for (const DraftBlob* bottom : source.bottoms) bottoms.push_back(NameOf(bottom));
    const std::string& type = source.settings.type();
    std::string name = ModuleOf(source);
    if (name.empty() && !source.tops.empty()) name = Shortened(source.tops[0]->name);
    if (name.empty()) name = fmt::format("{}/{}", Shortened(source.settings.name()), type);
    LayerParameter& layer = AddLayer(type, name);
    name = layer.name();
    layer = source.settings;
    layer.set_name(name);
    layer.mutable_bottom()->Add(bottoms.begin(), bottoms.end());
    for (const DraftBlob* top : source.tops) {
      // A top that was found to be constant is stated anew where it is read.
      if (top->maker == nullptr) {
        layer.add_top(unread_.emplace_back(blob_names_.Take(name)));
      } else if (const std::string& added = AddTop(layer, top, name); !uses_.contains(top)) {
        unread_.push_back(added);
      }
    }
    for (const DraftBlob* param : source.params) AddParam(layer, param);
    if (IsInput(source)) StateFixedAxes(*source.tops[0], *layer.mutable_input_param());
  }

  void StateFixedAxes(const DraftBlob& input, InputParameter& settings) const {
    const bool takes_any_batch = std::ranges::all_of(draft_.layers(), [&](const DraftLayer& layer) {
      return !IsNeeded(layer) || KeepsSamplesApart(layer);
    });
    for (int axis = 0; axis < input.rank(); ++axis) {
      const Extent& extent = input.extents[axis];
      if (extent.is_fixed() || (extent == draft_.stated_batch() && !takes_any_batch))
        settings.add_fixed_axis(axis);
    }
  }

  const Draft& draft_;
  const NamedOutputs& outputs_;
  std::map<const DraftBlob*, int> uses_;
  std::map<const DraftBlob*, int> param_uses_;
  std::map<const DraftBlob*, std::string> names_;
  std::map<const DraftBlob*, std::string> tied_names_;
  std::set<const DraftBlob*> written_;
  std::vector<std::string> unread_;
  UniqueNames layer_names_;
  UniqueNames blob_names_;
  UniqueNames param_names_;
  NetParameter net_;
};

}  // namespace

NetParameter WriteNet(const Draft& draft, const NamedOutputs& outputs) {
  return NetWriter(draft, outputs).Write();
}

}  // namespace caffe::onnx
