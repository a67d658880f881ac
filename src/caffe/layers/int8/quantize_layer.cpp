#include "caffe/layers/int8/int8_settings.hpp"
#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {
namespace {

/// Rounds each value to the nearest that a byte stands for. The top is still reals, but between
/// int8 layers only the bytes are stored.
class QuantizeLayer final : public LoweredLayer {
 public:
  explicit QuantizeLayer(LayerBase& owner) : LoweredLayer(owner, {.allows_in_place = true}) {
    const std::optional<graph::Quantization> given = QuantizationOfBottom(settings());
    if (!given) throw ConfigError("a Quantize layer needs int8_param, with a scale.");
    quantization_ = *given;
  }

  void Reshape(Blobs bottom, Blobs top) override { top[0].Reshape(bottom[0].shape()); }

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    // Bytes are channels-last. Three axes are mostly a sequence of vectors, which must stay whole.
    const Shape shape = bottom[0].shape();
    const Value x =
        shape.rank() == 3 ? graph::Reshape(bottom[0], {shape.count(0, 2), shape[2]}) : bottom[0];
    return {graph::Reshape(Dequantize(Quantize(x, quantization_), quantization_), shape)};
  }

 private:
  graph::Quantization quantization_;
};

CAFFE_REGISTER_LAYER(Quantize, QuantizeLayer);

}  // namespace
}  // namespace caffe
