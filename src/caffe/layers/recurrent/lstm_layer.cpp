#include "caffe/layers/recurrent/recurrent_layer.hpp"
#include "caffe/layers/recurrent/sequence_layer.hpp"

namespace caffe {
namespace {

/// With the gates z[t] = (i, f, o, g) of RecurrentLayer, the states h and c are
/// c[t] = cont[t] * sigmoid(f) * c[t - 1] + sigmoid(i) * tanh(g) and
/// h[t] = sigmoid(o) * tanh(c[t]). The output is h.
class LstmLayer final : public RecurrentLayer {
 public:
  explicit LstmLayer(LayerBase& owner) : RecurrentLayer(owner, ops::Cell::kLstm) {}

 private:
  Tensor PlaceOfHidden(Context& ctx, Array& y) override { return y.Write(ctx, Activations(ctx)); }

  void Output(Context& ctx, const Tensor& /*h*/, Array& y) override {
    if (ctx.backward_follows) Save(kHidden, y.Snapshot(ctx, Activations(ctx)));
  }

  Tensor OutputGradient(Context& /*ctx*/, const Tensor& dy) override { return dy; }
};

[[maybe_unused]] const bool kLSTMRegistered =
    RegisterBuiltinLayer("LSTM", MakeUnlessDirected<LstmLayer>);

}  // namespace
}  // namespace caffe
