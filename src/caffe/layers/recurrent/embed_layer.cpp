#include "caffe/ops/embed/embed.hpp"

#include "caffe/layers/builtin_layer.hpp"
#include "caffe/ops/map/sum_rows.hpp"

namespace caffe {
namespace {

/// y = W[x] + b: an inner product with one-hot inputs, which are given by their indices.
class EmbedLayer final : public BuiltinLayer {
 public:
  explicit EmbedLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.first_bottom_without_gradient = 0, .backward_reads_tops = false}),
        embed_(settings().embed_param()) {
    if (embed_.input_dim() == 0 || embed_.num_output() == 0) {
      throw ConfigError("embed_param has input_dim {} and num_output {}, but both must be positive",
                        embed_.input_dim(), embed_.num_output());
    }
  }

  void SetUp(Blobs /*bottom*/, Blobs /*top*/) override {
    DeclareParam({embed_.input_dim(), embed_.num_output()}, embed_.weight_filler());
    if (embed_.bias_term()) DeclareParam({embed_.num_output()}, embed_.bias_filler());
  }

  void Reshape(Blobs bottom, Blobs top) override {
    top[0].Reshape(bottom[0].shape().Append({embed_.num_output()}));
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const Tensor bias = embed_.bias_term() ? param(1).data().Read(ctx) : Tensor();
    ops::Embed(ctx, Words(ctx, bottom), param(0).data().Read(ctx), bias,
               top[0].data().Write(ctx, RowMajor(ctx.activation_type())));
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    if (propagate_down[0]) {
      throw ConfigError(
          "the indices depend on parameters, but have no gradient. Set propagate_down: false.");
    }
    const Tensor dy = top[0].diff().Read(ctx, RowMajor(ctx.activation_type()));
    if (learns(0)) ops::EmbedGradient(ctx, Words(ctx, bottom), dy, param(0).diff().Modify(ctx));
    if (embed_.bias_term() && learns(1)) {
      ops::SumRows(ctx, dy, param(1).diff().Accumulate(ctx));
    }
  }

 private:
  ops::Labels Words(const Context& ctx, Blobs bottom) const {
    return {bottom[0].data().Read(ctx), embed_.input_dim()};
  }

  const EmbedParameter& embed_;
};

CAFFE_REGISTER_LAYER(Embed, EmbedLayer);

}  // namespace
}  // namespace caffe
