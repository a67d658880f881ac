#include "caffe/io/intel_quantization.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "caffe/base/error.hpp"

namespace caffe::io {
namespace {

constexpr int kZeroOfSignedBytes = 128;

bool HasIntelQuantization(const LayerParameter& layer) {
  return layer.has_quantization_param() && layer.top_size() == 1 &&
         (layer.type() == "Convolution" || layer.type() == "InnerProduct");
}

/// What one step of an integer stands for, from either spelling. Intel's 0 marks a filter of zeros.
std::vector<float> StepSizes(const google::protobuf::RepeatedField<float>& scales,
                             const google::protobuf::RepeatedField<int>& fraction_bits) {
  std::vector<float> steps;
  for (const float scale : scales) steps.push_back(scale == 0 ? 1 : 1 / scale);
  if (!steps.empty()) return steps;
  for (const int bits : fraction_bits) steps.push_back(std::exp2(-static_cast<float>(bits)));
  return steps;
}

float FirstStepSize(std::string_view field, const std::vector<float>& steps) {
  if (steps.empty()) throw ConfigError("quantization_param needs {}, for 8 bits.", field);
  return steps[0];
}

/// The layer that alone reads the first top of layer `index`, or -1.
int SoleReaderOfTop(const NetParameter& net, int index) {
  const std::string& blob = net.layer(index).top(0);
  int reader = -1;
  for (int i = index + 1; i < net.layer_size(); ++i) {
    if (std::ranges::count(net.layer(i).bottom(), blob) > 0 && std::exchange(reader, i) >= 0)
      return -1;
    if (std::ranges::count(net.layer(i).top(), blob) > 0) break;
  }
  return reader >= 0 && net.layer(reader).top_size() == 1 ? reader : -1;
}

/// The layers that Intel Caffe merges into one.
struct MergedLayers {
  MergedLayers(const NetParameter& net, int first) : last(first) {
    const auto take = [&](std::string_view type, int bottoms) {
      const int next = SoleReaderOfTop(net, last);
      const bool fits = next >= 0 && net.layer(next).type() == type &&
                        net.layer(next).bottom_size() == bottoms &&
                        net.layer(next).eltwise_param().operation() == EltwiseParameter::SUM;
      // A sum joins the later of its two branches.
      if (!fits || (bottoms == 2 && !IsLaterBranch(net, next))) return false;
      last = next;
      return true;
    };
    rescales = take("BatchNorm", 1);
    rescales = take("Scale", 1) || rescales;
    take("Eltwise", 2);
    is_unsigned = take("ReLU", 1) && net.layer(last).relu_param().negative_slope() == 0;
  }

  bool IsLaterBranch(const NetParameter& net, int sum) const {
    const auto feeds_sum = [&](const LayerParameter& layer) {
      return std::ranges::find_first_of(layer.top(), net.layer(sum).bottom()) != layer.top().end();
    };
    return std::none_of(net.layer().begin() + last + 1, net.layer().begin() + sum, feeds_sum);
  }

  int last;
  bool rescales;
  bool is_unsigned;
};

void StateInt8Settings(const QuantizationParameter& given, const MergedLayers& merged,
                       LayerParameter& layer) {
  if (given.bw_layer_in() != 8 || given.bw_params() != 8 ||
      (given.bw_layer_out() != 8 && given.bw_layer_out() != 32)) {
    throw ConfigError(
        "quantization_param needs 8 for bw_layer_in and bw_params, and 8 or 32 for bw_layer_out.");
  }
  if (given.force_u8_input()) {
    throw ConfigError(
        "force_u8_input is not supported. Remove it, and give the net its input as reals.");
  }
  if (layer.has_int8_param()) throw ConfigError("keep int8_param or quantization_param, not both.");
  Int8Parameter& own = *layer.mutable_int8_param();
  own.set_scale(FirstStepSize("scale_in", StepSizes(given.scale_in(), given.fl_layer_in())));
  if (given.is_negative_input()) own.set_zero_point(kZeroOfSignedBytes);
  // Those of rescaled filters bring each to 127. The default does the same before the rescaling.
  if (merged.rescales) return;
  const std::vector<float> steps = StepSizes(given.scale_params(), given.fl_params());
  own.mutable_weight_scale()->Add(steps.begin(), steps.end());
}

LayerParameter QuantizerAfter(const LayerParameter& layer, const LayerParameter& last,
                              bool is_unsigned) {
  const QuantizationParameter& given = layer.quantization_param();
  LayerParameter quantizer;
  quantizer.set_name(layer.name() + "/quantize");
  quantizer.set_type("Quantize");
  *quantizer.mutable_bottom() = *quantizer.mutable_top() = last.top();
  *quantizer.mutable_include() = layer.include();
  *quantizer.mutable_exclude() = layer.exclude();
  Int8Parameter& own = *quantizer.mutable_int8_param();
  own.set_scale(FirstStepSize("scale_out", StepSizes(given.scale_out(), given.fl_layer_out())));
  if (!is_unsigned) own.set_zero_point(kZeroOfSignedBytes);
  return quantizer;
}

}  // namespace

bool TranslateIntelQuantization(NetParameter& net) {
  if (std::ranges::none_of(net.layer(), HasIntelQuantization)) return false;
  std::map<int, LayerParameter> quantizers;
  for (int i = 0; i < net.layer_size(); ++i) {
    LayerParameter& layer = *net.mutable_layer(i);
    if (!HasIntelQuantization(layer)) continue;
    WithContext(fmt::format("layer \"{}\"", layer.name()), [&] {
      const MergedLayers merged(net, i);
      StateInt8Settings(layer.quantization_param(), merged, layer);
      if (layer.quantization_param().bw_layer_out() != 8) return;
      quantizers[merged.last] = QuantizerAfter(layer, net.layer(merged.last), merged.is_unsigned);
    });
    layer.clear_quantization_param();
  }
  google::protobuf::RepeatedPtrField<LayerParameter> layers;
  for (int i = 0; i < net.layer_size(); ++i) {
    *layers.Add() = std::move(*net.mutable_layer(i));
    if (quantizers.contains(i)) *layers.Add() = std::move(quantizers[i]);
  }
  net.mutable_layer()->Swap(&layers);
  return true;
}

}  // namespace caffe::io
