#include "caffe/layers/recurrent/recurrent_layer.hpp"

#include <bit>

#include "caffe/core/transfer.hpp"
#include "caffe/ops/gemm/gemm.hpp"
#include "caffe/ops/reduce/reduce.hpp"

namespace caffe {
namespace {

enum RecurrentBottom { kSequenceBottom, kContBottom, kStaticBottom };
enum RecurrentParam { kInputWeights, kGateBias, kStaticWeights };

int ExposedStates(const LayerBase& owner, int states) {
  return owner.layer_param().recurrent_param().expose_hidden() ? states : 0;
}

LayerTraits RecurrentTraits(int exposed_states) {
  return {.bottoms = {2 + exposed_states, 3 + exposed_states},
          .tops = Arity::Exactly(1 + exposed_states),
          .backward_reads_tops = false};
}

void CheckSequence(const Shape& x, const Shape& cont) {
  if (x.rank() < 2 || x.count(2) == 0) {
    throw ConfigError("the first bottom is {}, but must be steps x streams x features", x);
  }
  if (cont != x.Axes(0, 2)) {
    throw ConfigError(
        "the second bottom is {}, but must be {}: for each step of each stream, 0 where a sequence "
        "starts and 1 elsewhere",
        cont, x.Axes(0, 2));
  }
}

void CheckFeatures(std::string_view which, const Shape& shape, int axis, const Variable& weights) {
  if (shape.count(axis) != weights.shape()[1]) {
    throw ConfigError("the {} ({}) has {} features, but the weights were made for {}", which, shape,
                      shape.count(axis), weights.shape()[1]);
  }
}

}  // namespace

RecurrentLayer::RecurrentLayer(LayerBase& owner, int gates, int states)
    : BuiltinLayer(owner, RecurrentTraits(ExposedStates(owner, states))),
      hidden_(settings().recurrent_param().num_output()),
      gate_width_(gates * hidden_),
      states_(states),
      exposed_states_(ExposedStates(owner, states)) {
  if (hidden_ == 0) throw ConfigError("recurrent_param.num_output is 0, but must be positive");
}

void RecurrentLayer::SetUp(Blobs bottom, Blobs /*top*/) {
  has_static_ = bottom.size() - exposed_states_ > kStaticBottom;
  CheckShapes(bottom);
  DeclareWeights(gate_width_, bottom[kSequenceBottom].shape().count(2));
  DeclareBias(gate_width_);
  if (has_static_) DeclareWeights(gate_width_, bottom[kStaticBottom].shape().count(1));
  DeclareWeights(gate_width_, hidden_);
}

void RecurrentLayer::CheckShapes(Blobs bottom) const {
  CheckSequence(bottom[kSequenceBottom].shape(), bottom[kContBottom].shape());
  const Index streams = bottom[kContBottom].shape()[1];
  if (has_static_) {
    const Shape& shape = bottom[kStaticBottom].shape();
    if (shape.rank() == 0 || shape[0] != streams || shape.count(1) == 0) {
      throw ConfigError("the static input is {}, but must have features for each of {} streams",
                        shape, streams);
    }
  }
  const Shape state{1, streams, hidden_};
  for (int i = first_state_bottom(); i < bottom.size(); ++i) {
    if (bottom[i].shape() != state) {
      throw ConfigError("the initial state in bottom {} is {}, but must be {}", i,
                        bottom[i].shape(), state);
    }
  }
}

void RecurrentLayer::Reshape(Blobs bottom, Blobs top) {
  CheckShapes(bottom);
  const Shape& x = bottom[kSequenceBottom].shape();
  CheckFeatures("first bottom", x, 2, param(kInputWeights));
  if (has_static_) {
    CheckFeatures("static input", bottom[kStaticBottom].shape(), 1, param(kStaticWeights));
  }
  if (x[1] != streams_) carried_over_.clear();
  steps_ = x[0];
  streams_ = x[1];
  const Shape state{1, streams_, hidden_};
  while (std::ssize(carried_over_) < states_ - exposed_states_) {
    carried_over_.emplace_back(top[0].type(), state);
  }
  top[0].Reshape({steps_, streams_, hidden_});
  for (int k = 0; k < exposed_states_; ++k) top[1 + k].Reshape(state);
}

void RecurrentLayer::Forward(Context& ctx, Blobs bottom, Blobs top) {
  const DataType type = top[0].type();
  const bool exposed = exposed_states_ > 0;
  for (int k = 0; k < states_; ++k) {
    Save(kHistory + k, ctx.Allocate({steps_ + 1, streams_, hidden_}, type));
    const Array& initial = (exposed ? bottom[first_state_bottom() + k] : carried_over_[k]).data();
    Transfer(ctx, initial.Read(ctx), StateBefore(k, 0));
  }

  const Tensor gates = ctx.Allocate({steps_, streams_, gate_width_}, type);
  Save(kGateValues, gates);
  Project(ctx, kInputWeights, bottom[kSequenceBottom].data().Read(ctx), gates);
  ops::GateTerms z{.recurrent = ctx.Allocate({streams_, gate_width_}, type),
                   .bias = param(kGateBias).data().Read(ctx)};
  if (has_static_) {
    z.constant = ctx.AllocateLike(z.recurrent);
    Project(ctx, kStaticWeights, bottom[kStaticBottom].data().Read(ctx), z.constant);
  }

  const Tensor cont = bottom[kContBottom].data().Read(ctx);
  for (Index t = 0; t < steps_; ++t) {
    Project(ctx, recurrent_weights(), StateBefore(0, t), z.recurrent);
    z.input = gates.Slice(t, 1);
    z.cont = cont.Slice(t, 1);
    Step(ctx, t, z);
  }

  Output(ctx, saved(kHistory).Slice(1, steps_), top[0].data());
  for (int k = 0; k < states_; ++k) {
    Array& last = (exposed ? top[1 + k] : carried_over_[k]).data();
    Transfer(ctx, StateBefore(k, steps_), last.Write(ctx));
  }
}

void RecurrentLayer::Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) {
  const Tensor dh = OutputGradient(ctx, saved(kHistory).Slice(1, steps_), top[0].diff().Read(ctx));
  const Tensor dz = Unroll(ctx, dh, bottom[kContBottom].data().Read(ctx));
  LearnBias(ctx, kGateBias, dz);

  const auto to_input = [&](int input, int weights, const Tensor& dy) {
    LearnWeights(ctx, weights, bottom[input].data().Read(ctx), dy);
    if (propagate_down[input]) ProjectBack(ctx, weights, dy, bottom[input].diff().Write(ctx));
  };
  to_input(kSequenceBottom, kInputWeights, dz);
  if (has_static_) {
    const Tensor over_time = ctx.Allocate({streams_, gate_width_}, dz.type());
    ops::SumFibers(ctx, {ops::Fibers::Along(dz.shape(), 0)}, dz, {over_time});
    to_input(kStaticBottom, kStaticWeights, over_time);
  }

  for (int i = 0; i < bottom.size(); ++i) {
    const bool has_gradient = i != kContBottom && i < first_state_bottom();
    if (propagate_down[i] && !has_gradient) bottom[i].diff().SetZero();
  }
}

// One counter for each value of the carried states, as the bits of a double.
std::vector<std::uint64_t> RecurrentLayer::SaveProgress() const {
  std::vector<std::uint64_t> counters;
  for (const Variable& state : carried_over_) {
    const Tensor values = state.data().ReadHost();
    WithRealType(state.type(), [&]<typename T>(T) {
      for (const double value : values.host<T>()) {
        counters.push_back(std::bit_cast<std::uint64_t>(value));
      }
    });
  }
  return counters;
}

void RecurrentLayer::RestoreProgress(std::span<const std::uint64_t> counters) {
  if (std::ssize(counters) != std::ssize(carried_over_) * streams_ * hidden_) {
    throw ConfigError("the saved state is not that of {} streams of {} units", streams_, hidden_);
  }
  auto counter = counters.begin();
  for (Variable& state : carried_over_) {
    const Tensor values = state.data().WriteHost();
    WithRealType(state.type(), [&]<typename T>(T) {
      for (T& value : values.host<T>()) value = static_cast<T>(std::bit_cast<double>(*counter++));
    });
  }
}

Tensor RecurrentLayer::Unroll(Context& ctx, const Tensor& dh, const Tensor& cont) {
  Tensor dz = ctx.AllocateLike(saved(kGateValues));
  const Tensor drecurrent = ctx.AllocateLike(dz);
  const Tensor dh_later = ctx.Allocate({streams_, hidden_}, dz.type());
  const Tensor carried = ctx.AllocateLike(dh_later);
  for (Index t = steps_ - 1; t >= 0; --t) {
    const ops::StepGradients gradients{.dh = dh.Slice(t, 1),
                                       .dh_later = t + 1 < steps_ ? dh_later : Tensor(),
                                       .cont = cont.Slice(t, 1),
                                       .dz = dz.Slice(t, 1),
                                       .drecurrent = drecurrent.Slice(t, 1)};
    StepGradient(ctx, t, gradients, carried);
    if (t > 0) ProjectBack(ctx, recurrent_weights(), gradients.drecurrent, dh_later);
  }
  LearnWeights(ctx, recurrent_weights(), saved(kHistory).Slice(0, steps_), drecurrent);
  return dz;
}

void RecurrentLayer::DeclareWeights(Index outputs, Index inputs) {
  DeclareParam({outputs, inputs}, settings().recurrent_param().weight_filler());
}

void RecurrentLayer::DeclareBias(Index outputs) {
  DeclareParam({outputs}, settings().recurrent_param().bias_filler());
}

void RecurrentLayer::Project(Context& ctx, int weights, const Tensor& x, const Tensor& y) const {
  const Shape& matrix = param(weights).shape();
  ops::Gemm(ctx, {.m = y.count() / matrix[0], .n = matrix[0], .k = matrix[1], .transpose_b = true},
            x, param(weights).data().Read(ctx), {y});
}

void RecurrentLayer::ProjectBack(Context& ctx, int weights, const Tensor& dy,
                                 const Tensor& dx) const {
  const Shape& matrix = param(weights).shape();
  ops::Gemm(ctx, {.m = dy.count() / matrix[0], .n = matrix[1], .k = matrix[0]}, dy,
            param(weights).data().Read(ctx), {dx});
}

void RecurrentLayer::LearnWeights(Context& ctx, int weights, const Tensor& x,
                                  const Tensor& dy) const {
  if (!learns(weights)) return;
  const Shape& matrix = param(weights).shape();
  ops::Gemm(ctx, {.m = matrix[0], .n = matrix[1], .k = dy.count() / matrix[0], .transpose_a = true},
            dy, x, param(weights).diff().Accumulate(ctx));
}

void RecurrentLayer::LearnBias(Context& ctx, int bias, const Tensor& dy) const {
  if (!learns(bias)) return;
  const Index width = param(bias).count();
  const ops::Fibers columns{.length = dy.count() / width, .inner = width};
  ops::SumFibers(ctx, {columns}, dy, param(bias).diff().Accumulate(ctx));
}

}  // namespace caffe
