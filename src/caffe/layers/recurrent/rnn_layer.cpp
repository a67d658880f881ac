#include "caffe/layers/recurrent/recurrent_layer.hpp"
#include "caffe/layers/recurrent/sequence_layer.hpp"

namespace caffe {
namespace {

/// With the gates z[t] of RecurrentLayer, the state is h[t] = tanh(z[t]) and the output
/// tanh(W_o h[t] + b_o). W_o and b_o are the last two parameters.
class RnnLayer final : public RecurrentLayer {
 public:
  explicit RnnLayer(LayerBase& owner) : RecurrentLayer(owner, ops::Cell::kTanh) {}

  void SetUp(Blobs bottom, Blobs top) override {
    RecurrentLayer::SetUp(bottom, top);
    DeclareWeights(hidden(), hidden());
    DeclareBias(hidden());
  }

 private:
  int output_weights() const { return recurrent_weights() + 1; }
  int output_bias() const { return recurrent_weights() + 2; }

  Tensor PlaceOfHidden(Context& ctx, Array& y) override {
    return ctx.Allocate(y.shape(), Activations(ctx));
  }

  void Output(Context& ctx, const Tensor& h, Array& output) override {
    const Tensor y = output.Write(ctx, h.format());
    Project(ctx, output_weights(), h, param(output_bias()).data().Read(ctx), y);
    ops::StepCell(ctx, ops::Cell::kTanh, {.input = y}, {}, y);
    if (!ctx.backward_follows) return;
    Save(kHidden, h);
    Save(kOutput, output.Snapshot(ctx, h.format()));
  }

  Tensor OutputGradient(Context& ctx, const Tensor& dy) override {
    const Tensor& h = saved(kHidden);
    const Tensor dz = ctx.AllocateLike(h);
    ops::StepCellGradient(ctx, ops::Cell::kTanh, {.gates = saved(kOutput)}, {.dh = dy, .dz = dz});
    LearnWeights(ctx, output_weights(), h, dz);
    LearnBias(ctx, output_bias(), dz);
    Tensor dh = ctx.AllocateLike(h);
    ProjectBack(ctx, output_weights(), dz, dh);
    return dh;
  }
};

[[maybe_unused]] const bool kRNNRegistered =
    RegisterBuiltinLayer("RNN", MakeUnlessDirected<RnnLayer>);

}  // namespace
}  // namespace caffe
