#include "caffe/core/transfer.hpp"
#include "caffe/layers/recurrent/recurrent_layer.hpp"

namespace caffe {
namespace {

/// With the gates z[t] = (i, f, o, g) of RecurrentLayer, the states h and c are
/// c[t] = cont[t] * sigmoid(f) * c[t - 1] + sigmoid(i) * tanh(g) and
/// h[t] = sigmoid(o) * tanh(c[t]). The output is h.
class LstmLayer final : public RecurrentLayer {
 public:
  explicit LstmLayer(LayerBase& owner) : RecurrentLayer(owner, /*gates=*/4, /*states=*/2) {}

 private:
  ops::LstmState CellAt(Index t) const {
    return {StateBefore(1, t), saved(kGateValues).Slice(t, 1), StateBefore(1, t + 1)};
  }

  void Step(Context& ctx, Index t, const ops::GateTerms& z) override {
    ops::LstmCell(ctx, z, CellAt(t), StateBefore(0, t + 1));
  }

  void StepGradient(Context& ctx, Index t, const ops::StepGradients& gradients,
                    const Tensor& carried) override {
    ops::LstmCellGradient(ctx, CellAt(t), gradients, t + 1 < steps() ? carried : Tensor(), carried);
  }

  void Output(Context& ctx, const Tensor& h, Array& y) override { Transfer(ctx, h, y.Write(ctx)); }

  Tensor OutputGradient(Context& /*ctx*/, const Tensor& /*h*/, const Tensor& dy) override {
    return dy;
  }
};

CAFFE_REGISTER_LAYER(LSTM, LstmLayer);

}  // namespace
}  // namespace caffe
