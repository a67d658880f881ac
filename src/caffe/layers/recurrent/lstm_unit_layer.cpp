#include "caffe/layers/builtin_layer.hpp"
#include "caffe/ops/recurrent/cell.hpp"

namespace caffe {
namespace {

/// One step of an LSTM without its products. The bottoms are the last cell state (1 x N x H), the
/// gates i, f, o, g (1 x N x 4H) and `cont` (1 x N). The tops are
/// c = cont * sigmoid(f) * last_c + sigmoid(i) * tanh(g) and h = sigmoid(o) * tanh(c).
class LstmUnitLayer final : public BuiltinLayer {
 public:
  explicit LstmUnitLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.bottoms = Arity::Exactly(3),
                             .tops = Arity::Exactly(2),
                             .first_bottom_without_gradient = kCont,
                             .backward_reads_tops = false}) {}

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& state = bottom[kLastCell].shape();
    if (state.rank() != 3 || state[0] != 1 || state[2] == 0 ||
        bottom[kGates].shape() != Shape{1, state[1], 4 * state[2]} ||
        bottom[kCont].shape() != Shape{1, state[1]}) {
      throw ConfigError("the bottoms are {}, {} and {}, but must be 1xNxH, 1xNx4H and 1xN", state,
                        bottom[kGates].shape(), bottom[kCont].shape());
    }
    top[0].Reshape(state);
    top[1].Reshape(state);
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const ops::GateTerms z{.input = bottom[kGates].data().Read(ctx),
                           .cont = bottom[kCont].data().Read(ctx)};
    Save(kGateValues, ctx.AllocateLike(z.input));
    const ops::CellState state{saved(kGateValues), bottom[kLastCell].data().Read(ctx),
                               top[0].data().Write(ctx)};
    ops::StepCell(ctx, ops::Cell::kLstm, z, state, top[1].data().Write(ctx));
    Save(kCell, top[0].data().Snapshot(ctx));
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    if (propagate_down[kCont]) bottom[kCont].diff().SetZero();
    if (!propagate_down[kLastCell] && !propagate_down[kGates]) return;
    const auto gradient = [&](int i) {
      return propagate_down[i] ? bottom[i].diff().Write(ctx)
                               : ctx.Allocate(bottom[i].shape(), bottom[i].type());
    };
    const ops::CellState state{saved(kGateValues), bottom[kLastCell].data().Read(ctx),
                               saved(kCell)};
    const ops::StepGradients gradients{.dh = top[1].diff().Read(ctx),
                                       .cont = bottom[kCont].data().Read(ctx),
                                       .dc = top[0].diff().Read(ctx),
                                       .dz = gradient(kGates),
                                       .dprevious_c = gradient(kLastCell)};
    ops::StepCellGradient(ctx, ops::Cell::kLstm, state, gradients);
  }

 private:
  enum Bottom { kLastCell, kGates, kCont };
  enum Slot { kGateValues, kCell };
};

CAFFE_REGISTER_LAYER(LSTMUnit, LstmUnitLayer);

}  // namespace
}  // namespace caffe
