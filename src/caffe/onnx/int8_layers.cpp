#include "caffe/onnx/int8_layers.hpp"

#include <algorithm>

#include "caffe/io/int8_blobs.hpp"

namespace caffe::onnx {
namespace {

/// Not so with a zero point that takes them beyond a signed byte, or scales along another axis.
bool AreScaledBytes(const DraftBlob& weights) {
  const auto is_usable = [](float scale) { return scale >= 0x1p-126F && scale <= 0x1p126F; };
  if (weights.scales.empty() || !std::ranges::all_of(weights.scales, is_usable)) return false;
  if (weights.rank() > 4 || weights.count() == 0) return false;
  return weights.shape().count(1) <= ops::int8::kDeepestFilter &&
         io::ExactFilters(weights.example().data().ReadHost().host<float>(), weights.shape()[0],
                          weights.scales);
}

}  // namespace

Operand AsInt8Layer(Operand y) {
  const DraftLayer& layer = *y->maker;
  const std::string& type = layer.settings.type();
  const DraftLayer* const quantizer =
      layer.bottoms.size() == 1 ? layer.bottoms[0]->MadeBy("Quantize") : nullptr;
  if (quantizer == nullptr || layer.settings.has_int8_param()) return nullptr;
  const bool multiplies =
      (type == "Convolution" || type == "InnerProduct") && AreScaledBytes(*layer.params[0]);
  const bool averages = layer.settings.pooling_param().pool() == PoolingParameter::AVE;
  if (!multiplies && !averages) return nullptr;

  const auto configure = [&](LayerParameter& copy) {
    copy = layer.settings;
    *copy.mutable_int8_param() = quantizer->settings.int8_param();
    if (!multiplies) return;
    const std::vector<float>& scales = layer.params[0]->scales;
    copy.mutable_int8_param()->mutable_weight_scale()->Add(scales.begin(), scales.end());
  };
  return y->draft->Add(type, quantizer->bottoms, configure, 1, layer.params)[0];
}

}  // namespace caffe::onnx
