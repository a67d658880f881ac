#include "caffe/layers/recurrent/recurrent_layer.hpp"

namespace caffe {
namespace {

/// With the gates z[t] of RecurrentLayer, the state is h[t] = tanh(z[t]) and the output
/// tanh(W_o h[t] + b_o). W_o and b_o are the last two parameters.
class RnnLayer final : public RecurrentLayer {
 public:
  explicit RnnLayer(LayerBase& owner) : RecurrentLayer(owner, /*gates=*/1, /*states=*/1) {}

  void SetUp(Blobs bottom, Blobs top) override {
    RecurrentLayer::SetUp(bottom, top);
    DeclareWeights(hidden(), hidden());
    DeclareBias(hidden());
  }

 private:
  int output_weights() const { return recurrent_weights() + 1; }
  int output_bias() const { return recurrent_weights() + 2; }

  void Step(Context& ctx, Index t, const ops::GateTerms& z) override {
    ops::TanhCell(ctx, z, StateBefore(0, t + 1));
  }

  void StepGradient(Context& ctx, Index t, const ops::StepGradients& gradients,
                    const Tensor& /*carried*/) override {
    ops::TanhCellGradient(ctx, StateBefore(0, t + 1), gradients);
  }

  void Output(Context& ctx, const Tensor& h, Array& output) override {
    const Tensor y = output.Write(ctx);
    Project(ctx, output_weights(), h, y);
    ops::TanhCell(ctx, {.input = y, .bias = param(output_bias()).data().Read(ctx)}, y);
    Save(kOutput, output.Snapshot(ctx));
  }

  Tensor OutputGradient(Context& ctx, const Tensor& h, const Tensor& dy) override {
    const Tensor dz = ctx.AllocateLike(h);
    ops::TanhCellGradient(ctx, saved(kOutput), {.dh = dy, .dz = dz});
    LearnWeights(ctx, output_weights(), h, dz);
    LearnBias(ctx, output_bias(), dz);
    Tensor dh = ctx.AllocateLike(h);
    ProjectBack(ctx, output_weights(), dz, dh);
    return dh;
  }
};

CAFFE_REGISTER_LAYER(RNN, RnnLayer);

}  // namespace
}  // namespace caffe
