#include "caffe/layers/recurrent/sequence_layer.hpp"

#include <utility>

#include "caffe/core/transfer.hpp"
#include "caffe/layers/recurrent/projecting_layer.hpp"
#include "caffe/ops/map/sum_rows.hpp"
#include "caffe/ops/recurrent/recurrence.hpp"
#include "caffe/ops/recurrent/step_order.hpp"

namespace caffe {
namespace {

ops::Cell CellOfSequenceLayer(const LayerParameter& layer) {
  const RecurrentParameter& given = layer.recurrent_param();
  if (layer.type() == "GRU") {
    return given.linear_before_reset() ? ops::Cell::kGru : ops::Cell::kResetFirstGru;
  }
  if (layer.type() != "RNN") return ops::Cell::kLstm;
  return given.activation() == RecurrentParameter::RELU ? ops::Cell::kRelu : ops::Cell::kTanh;
}

/// The settings of any of the types, in one form.
RecurrentParameter SequenceSettings(const LayerParameter& layer) {
  if (layer.type() != "Lstm") return layer.recurrent_param();
  RecurrentParameter given;
  given.set_num_output(layer.lstm_param().num_output());
  *given.mutable_weight_filler() = layer.lstm_param().weight_filler();
  *given.mutable_bias_filler() = layer.lstm_param().bias_filler();
  return given;
}

LayerTraits SequenceTraits(const LayerParameter& layer) {
  if (layer.type() == "Lstm") return {.backward_reads_tops = false};
  const int states = CellOfSequenceLayer(layer) == ops::Cell::kLstm ? 2 : 1;
  const int inputs = layer.recurrent_param().sequence_lengths() ? 2 : 1;
  return {
      .bottoms = {inputs, inputs + states}, .tops = {1, 1 + states}, .backward_reads_tops = false};
}

/// For T steps of N sequences, in each of D directions, a cell of H units makes its state from the
/// gates z[t] = W_x x[t] + b + W_h h[t - 1]. One product with W_x serves all steps and directions.
///
/// Bottoms: x (T x N x ...); with `sequence_lengths`, N lengths; optionally the initial h, and then
/// an LSTM's c (D x N x H). Tops: every h (T x N x DH); optionally the final h, and then c.
/// Parameters, with the directions stacked: W_x, W_h, b, and for a GRU that is
/// `linear_before_reset` a bias for the candidate's product with the state.
class SequenceLayer final : public ProjectingLayer {
 public:
  explicit SequenceLayer(LayerBase& owner)
      : ProjectingLayer(owner, SequenceTraits(owner.layer_param())),
        given_(SequenceSettings(settings())),
        cell_(CellOfSequenceLayer(settings())),
        hidden_(given_.num_output()),
        width_((cell_ == ops::Cell::kGru ? 3 : ops::GatesOf(cell_)) * hidden_),
        directions_(given_.direction() == RecurrentParameter::BIDIRECTIONAL ? 2 : 1),
        first_state_(given_.sequence_lengths() ? 2 : 1) {
    if (hidden_ == 0) throw ConfigError("num_output is 0, but must be positive");
  }

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    CheckShapes(bottom);
    DeclareParam({directions_ * width_, bottom[0].shape().count(2)}, given_.weight_filler());
    DeclareParam({directions_ * width_, hidden_}, given_.weight_filler());
    DeclareParam({directions_ * width_}, given_.bias_filler());
    if (cell_ == ops::Cell::kGru) DeclareParam({directions_ * hidden_}, given_.bias_filler());
  }

  void Reshape(Blobs bottom, Blobs top) override {
    CheckShapes(bottom);
    const Shape& x = bottom[0].shape();
    CheckFeatures("first bottom", x, 2, kInputWeights);
    top[0].Reshape({x[0], x[1], directions_ * hidden_});
    for (int i = 1; i < top.size(); ++i) top[i].Reshape({directions_, x[1], hidden_});
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const Tensor x = bottom[0].data().Read(ctx, Activations(ctx));
    const Shape rows = x.shape().Axes(0, 2);
    const Tensor inputs = ctx.Allocate(rows.Append({directions_ * width_}), x.format());
    Project(ctx, kInputWeights, x, param(kBias).data().Read(ctx), inputs);
    const Tensor cont = ctx.Allocate(rows, ctx.real_type());
    ops::MarkSteps(ctx, OrderOf(ctx, bottom, 0), cont);
    if (ctx.backward_follows) Save(kCont, cont);

    const Tensor y = top[0].data().Write(ctx, x.format());
    const Tensor final_h = top.size() > 1 ? top[1].data().Write(ctx) : Tensor();
    const Tensor final_c = top.size() > 2 ? top[2].data().Write(ctx) : Tensor();
    for (int direction = 0; direction < directions_; ++direction) {
      const ops::StepOrder order = OrderOf(ctx, bottom, direction);
      ops::Trajectory trajectory = Begin(ctx, bottom, direction, /*needs_every_c=*/bool{final_c});
      trajectory.gates = GatesInOrder(ctx, order, direction, inputs);
      ops::Recurrence recurrence = RecurrenceOf(ctx, direction, cont);
      if (!ops::RecursInVectors(ctx, recurrence)) PadWeights(ctx, recurrence);
      ops::Recur(ctx, recurrence, trajectory);
      ops::ReorderSteps(ctx, order, hidden_, {trajectory.h}, {y, direction * hidden_});
      if (final_h) ops::TakeLastSteps(ctx, order, trajectory.h, final_h.Slice(direction, 1));
      if (final_c) {
        ops::TakeLastSteps(ctx, order, trajectory.c.Slice(1, order.steps),
                           final_c.Slice(direction, 1));
      }
      if (ctx.backward_follows) Keep(direction, trajectory);
    }
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    const Format format = Activations(ctx);
    if (Kept(0).h.format() != format) {
      throw ConfigError("the precision has changed since the forward pass. Run forward again.");
    }
    const auto of_state = [&](int i) {
      return i < bottom.size() && propagate_down[i] ? bottom[i].diff().Write(ctx) : Tensor();
    };
    const auto of_param = [&](int i) {
      return i < num_params() && learns(i) ? param(i).diff().Accumulate(ctx) : Destination();
    };
    const Gradients gradients{
        .inputs = ctx.Allocate(top[0].shape().Axes(0, 2).Append({directions_ * width_}), format),
        .initial_h = of_state(first_state_),
        .initial_c = of_state(first_state_ + 1),
        .state_weights = of_param(kStateWeights),
        .state_bias = of_param(kStateBias)};
    for (int direction = 0; direction < directions_; ++direction) {
      SweepBack(ctx, top, OrderOf(ctx, bottom, direction), direction, gradients);
    }
    LearnBias(ctx, kBias, gradients.inputs);
    LearnWeights(ctx, kInputWeights, bottom[0].data().Read(ctx, format), gradients.inputs);
    if (propagate_down[0]) {
      ProjectBack(ctx, kInputWeights, gradients.inputs, bottom[0].diff().Write(ctx, format));
    }
    if (given_.sequence_lengths() && propagate_down[1]) bottom[1].diff().SetZero();
  }

 private:
  enum Param { kInputWeights, kStateWeights, kBias, kStateBias };
  /// The slots of saved(). All but the first come again for the second direction.
  enum Slot { kCont, kGates, kInitialH, kH, kC };

  /// Of all directions; each but the first is optional.
  struct Gradients {
    Tensor inputs;
    Tensor initial_h;
    Tensor initial_c;
    Destination state_weights;
    Destination state_bias;
  };

  void CheckShapes(Blobs bottom) const {
    const Shape& x = bottom[0].shape();
    if (x.rank() < 2 || x.count(2) == 0) {
      throw ConfigError("the first bottom is {}, but must be steps x sequences x features", x);
    }
    if (const Index batch = settings().lstm_param().batch_size(); batch != 1 && batch != x[1]) {
      throw ConfigError("batch_size is {}, but the bottom ({}) has {} sequences on axis 1", batch,
                        x, x[1]);
    }
    if (given_.sequence_lengths() && bottom[1].count() != x[1]) {
      throw ConfigError("the second bottom is {}, but must have the lengths of {} sequences",
                        bottom[1].shape(), x[1]);
    }
    const Shape state{directions_, x[1], hidden_};
    for (int i = first_state_; i < bottom.size(); ++i) {
      if (bottom[i].shape() == state) continue;
      throw ConfigError(
          "the initial state in bottom {} is {}, but must be {}. A layer over whole sequences "
          "takes "
          "no `cont`, and takes lengths with sequence_lengths: true.",
          i, bottom[i].shape(), state);
    }
  }

  ops::StepOrder OrderOf(const Context& ctx, Blobs bottom, int direction) const {
    return {.steps = bottom[0].shape()[0],
            .streams = bottom[0].shape()[1],
            .lengths = given_.sequence_lengths() ? bottom[1].data().Read(ctx) : Tensor(),
            .is_reversed = direction == 1 || given_.direction() == RecurrentParameter::REVERSE};
  }

  ops::Recurrence RecurrenceOf(const Context& ctx, int direction, const Tensor& cont) const {
    const Tensor weights = param(kStateWeights).data().Read(ctx, Activations(ctx));
    return {.cell = cell_,
            .weights = weights.Slice(direction * width_, width_),
            .cont = cont,
            .limits = {given_.clip(), settings().lstm_param().clipping_threshold()},
            .cache = CacheOf(kStateWeights, direction)};
  }

  /// Gives a GRU's W its rows of zeros.
  void PadWeights(const Context& ctx, ops::Recurrence& recurrence) const {
    if (cell_ != ops::Cell::kGru) return;
    const Tensor padded = ctx.Allocate({width_ + hidden_, hidden_}, recurrence.weights.format());
    Transfer(ctx, recurrence.weights, padded.Slice(0, width_));
    Fill(ctx, padded.Slice(width_, hidden_), 0);
    recurrence.weights = padded;
  }

  /// A trajectory without its gates, at its initial states.
  ops::Trajectory Begin(const Context& ctx, Blobs bottom, int direction, bool needs_every_c) const {
    const auto start = [&](int state, const Tensor& place) {
      if (first_state_ + state >= bottom.size()) return Fill(ctx, place, 0);
      Transfer(ctx, bottom[first_state_ + state].data().Read(ctx).Slice(direction, 1), place);
    };
    const Index steps = bottom[0].shape()[0];
    const Index streams = bottom[0].shape()[1];
    ops::Trajectory trajectory{.is_kept = ctx.backward_follows || needs_every_c,
                               .initial_h = ctx.Allocate({1, streams, hidden_}, Activations(ctx)),
                               .h = ctx.Allocate({steps, streams, hidden_}, Activations(ctx))};
    start(0, trajectory.initial_h);
    if (ops::HasC(cell_)) {
      trajectory.c =
          ctx.Allocate({trajectory.is_kept ? steps + 1 : 1, streams, hidden_}, ctx.real_type());
      start(cell_ == ops::Cell::kLstm ? 1 : 0, trajectory.CBefore(0));
    }
    return trajectory;
  }

  /// Whether the inputs of the gates are, as they lie, what the recurrence takes.
  bool TakesInputsAsTheyAre() const {
    return given_.direction() == RecurrentParameter::FORWARD && !given_.sequence_lengths() &&
           cell_ != ops::Cell::kGru;
  }

  /// Calls `move(width, column of the inputs, column of the gates)` for each run of a direction's.
  template <typename Move>
  void ForEachRunOfInputs(int direction, const Move& move) const {
    const Index first = direction * width_;
    if (cell_ != ops::Cell::kGru) return move(width_, first, 0);
    move(2 * hidden_, first, 0);
    move(hidden_, first + 2 * hidden_, 3 * hidden_);
  }

  Tensor GatesInOrder(Context& ctx, const ops::StepOrder& order, int direction,
                      const Tensor& inputs) const {
    if (TakesInputsAsTheyAre()) return inputs;
    Tensor gates =
        ctx.Allocate({order.steps, order.streams, ops::GatesOf(cell_) * hidden_}, inputs.format());
    ForEachRunOfInputs(direction, [&](Index width, Index input, Index gate) {
      ops::ReorderSteps(ctx, order, width, {inputs, input}, {gates, gate});
    });
    if (cell_ == ops::Cell::kGru) {
      const Tensor bias = param(kStateBias).data().Read(ctx, inputs.format());
      ops::ReorderSteps(ctx, order, hidden_, {bias, direction * hidden_}, {gates, 2 * hidden_});
    }
    return gates;
  }

  void Keep(int direction, const ops::Trajectory& trajectory) {
    const int shift = direction * kC;
    Save(kGates + shift, trajectory.gates);
    Save(kInitialH + shift, trajectory.initial_h);
    Save(kH + shift, trajectory.h);
    if (trajectory.c) Save(kC + shift, trajectory.c);
  }

  ops::Trajectory Kept(int direction) const {
    const int shift = direction * kC;
    return {.gates = saved(kGates + shift),
            .initial_h = saved(kInitialH + shift),
            .h = saved(kH + shift),
            .c = ops::HasC(cell_) ? saved(kC + shift) : Tensor()};
  }

  void SweepBack(Context& ctx, Blobs top, const ops::StepOrder& order, int direction,
                 const Gradients& gradients) const {
    ops::Recurrence recurrence = RecurrenceOf(ctx, direction, saved(kCont));
    PadWeights(ctx, recurrence);
    const ops::Trajectory trajectory = Kept(direction);
    const auto of_final_state = [&](int i) { return top[i].diff().Read(ctx).Slice(direction, 1); };
    const Tensor dh = ctx.AllocateLike(trajectory.h);
    ops::ReorderSteps(ctx, order, hidden_,
                      {top[0].diff().Read(ctx, dh.format()), direction * hidden_}, {dh});
    if (top.size() > 1) ops::AddToLastSteps(ctx, order, of_final_state(1), dh);
    ops::GradientsOfC dc;
    if (trajectory.c) dc.initial = ctx.AllocateLike(trajectory.CBefore(0));
    if (top.size() > 2) {
      dc.outside = ctx.Allocate(dh.shape(), ctx.real_type());
      Fill(ctx, dc.outside, 0);
      ops::AddToLastSteps(ctx, order, of_final_state(2), dc.outside);
    }

    const Tensor dz =
        TakesInputsAsTheyAre() ? gradients.inputs : ctx.AllocateLike(trajectory.gates);
    ops::RecurGradient(ctx, recurrence, trajectory, dh, dz, dc);
    if (!TakesInputsAsTheyAre()) {
      ForEachRunOfInputs(direction, [&](Index width, Index input, Index gate) {
        ops::ReorderSteps(ctx, order, width, {dz, gate}, {gradients.inputs, input});
      });
    }
    if (const Destination& all = gradients.state_weights) {
      ops::RecurWeightGradient(ctx, recurrence, trajectory, dz,
                               {all.tensor.Slice(direction * width_, width_), all.add});
    }
    if (const Destination& all = gradients.state_bias) {
      const Tensor sums = ctx.Allocate({recurrence.gate_width()}, ctx.real_type());
      ops::SumRows(ctx, dz, {sums});
      ops::SumRows(ctx, sums.Slice(2 * hidden_, hidden_),
                   {all.tensor.Slice(direction * hidden_, hidden_), all.add});
    }
    PassToInitialStates(ctx, recurrence, dz, dc.initial, direction, gradients);
  }

  void PassToInitialStates(Context& ctx, const ops::Recurrence& recurrence, const Tensor& dz,
                           const Tensor& dc, int direction, const Gradients& gradients) const {
    const auto own = [&](const Tensor& all) { return all ? all.Slice(direction, 1) : Tensor(); };
    const Tensor initial_h = own(gradients.initial_h);
    const Tensor initial_c = own(gradients.initial_c);
    if (dz.count() == 0) {
      for (const Tensor& state : {initial_h, initial_c}) {
        if (state) Fill(ctx, state, 0);
      }
      return;
    }
    if (initial_c) Transfer(ctx, dc, initial_c);
    if (!initial_h) return;
    const Tensor product = ctx.Allocate(initial_h.shape(), dz.format());
    ops::RecurInitialGradient(ctx, recurrence, dz, product);
    Transfer(ctx, product, initial_h);
    // A GRU's c is its h.
    if (dc && cell_ != ops::Cell::kLstm) {
      ops::AddToLastSteps(ctx, {.steps = 1, .streams = recurrence.streams()}, dc, initial_h);
    }
  }

  const RecurrentParameter given_;
  const ops::Cell cell_;
  const Index hidden_;
  /// The rows that a direction has in each of the first three parameters.
  const Index width_;
  const int directions_;
  const int first_state_;
};

CAFFE_REGISTER_LAYER(GRU, SequenceLayer);
CAFFE_REGISTER_LAYER(Lstm, SequenceLayer);

}  // namespace

std::unique_ptr<BuiltinLayer> MakeSequenceLayer(LayerBase& owner) {
  return std::make_unique<SequenceLayer>(owner);
}

}  // namespace caffe
