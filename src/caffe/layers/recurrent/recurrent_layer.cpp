#include "caffe/layers/recurrent/recurrent_layer.hpp"

#include <bit>

#include "caffe/core/transfer.hpp"
#include "caffe/ops/map/sum_rows.hpp"

namespace caffe {
namespace {

enum RecurrentBottom { kSequenceBottom, kContBottom, kStaticBottom };
enum RecurrentParam { kInputWeights, kGateBias, kStaticWeights };

int StatesOf(ops::Cell cell) { return cell == ops::Cell::kLstm ? 2 : 1; }

int ExposedStates(const LayerBase& owner, ops::Cell cell) {
  return owner.layer_param().recurrent_param().expose_hidden() ? StatesOf(cell) : 0;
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

}  // namespace

RecurrentLayer::RecurrentLayer(LayerBase& owner, ops::Cell cell)
    : ProjectingLayer(owner, RecurrentTraits(ExposedStates(owner, cell))),
      cell_(cell),
      hidden_(settings().recurrent_param().num_output()),
      gate_width_(ops::GatesOf(cell) * hidden_),
      exposed_states_(ExposedStates(owner, cell)) {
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
  CheckFeatures("first bottom", x, 2, kInputWeights);
  if (has_static_) {
    CheckFeatures("static input", bottom[kStaticBottom].shape(), 1, kStaticWeights);
  }
  if (x[1] != streams_) carried_over_.clear();
  streams_ = x[1];
  const Shape state{1, streams_, hidden_};
  while (std::ssize(carried_over_) < StatesOf(cell_) - exposed_states_) {
    carried_over_.emplace_back(top[0].type(), state);
  }
  top[0].Reshape({x[0], streams_, hidden_});
  for (int k = 0; k < exposed_states_; ++k) top[1 + k].Reshape(state);
}

ops::Recurrence RecurrentLayer::RecurrenceOf(const Context& ctx, Blobs bottom) const {
  return {.cell = cell_,
          .weights = param(recurrent_weights()).data().Read(ctx, Activations(ctx)),
          .cont = bottom[kContBottom].data().Read(ctx),
          .cache = CacheOf(recurrent_weights())};
}

void RecurrentLayer::Forward(Context& ctx, Blobs bottom, Blobs top) {
  const Format format = Activations(ctx);
  const bool exposed = exposed_states_ > 0;
  const auto initial_state = [&](int k) {
    return (exposed ? bottom[first_state_bottom() + k] : carried_over_[k]).data().Read(ctx);
  };
  const auto final_state = [&](int k) {
    return (exposed ? top[1 + k] : carried_over_[k]).data().Write(ctx);
  };

  ops::Recurrence recurrence = RecurrenceOf(ctx, bottom);
  const Index steps = recurrence.steps();
  ops::Trajectory trajectory{.is_kept = ctx.backward_follows,
                             .gates = ctx.Allocate({steps, streams_, gate_width_}, format),
                             .initial_h = ctx.Allocate({1, streams_, hidden_}, format)};
  Transfer(ctx, initial_state(0), trajectory.initial_h);
  if (StatesOf(cell_) > 1) {
    trajectory.c =
        ctx.Allocate({trajectory.is_kept ? steps + 1 : 1, streams_, hidden_}, ctx.real_type());
    Transfer(ctx, initial_state(1), trajectory.CBefore(0));
  }
  Project(ctx, kInputWeights, bottom[kSequenceBottom].data().Read(ctx, format),
          param(kGateBias).data().Read(ctx), trajectory.gates);
  if (has_static_) {
    recurrence.constant = ctx.Allocate({streams_, gate_width_}, format);
    Project(ctx, kStaticWeights, bottom[kStaticBottom].data().Read(ctx, format), {},
            recurrence.constant);
  }

  trajectory.h = PlaceOfHidden(ctx, top[0].data());
  ops::Recur(ctx, recurrence, trajectory);
  Transfer(ctx, trajectory.HBefore(steps), final_state(0));
  if (trajectory.c) Transfer(ctx, trajectory.CBefore(steps), final_state(1));
  Output(ctx, trajectory.h, top[0].data());
  if (!trajectory.is_kept) return;
  Save(kGateValues, trajectory.gates);
  Save(kInitialHidden, trajectory.initial_h);
  if (trajectory.c) Save(kCells, trajectory.c);
}

void RecurrentLayer::Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) {
  const Format format = Activations(ctx);
  const ops::Recurrence recurrence = RecurrenceOf(ctx, bottom);
  const ops::Trajectory trajectory{.gates = saved(kGateValues),
                                   .initial_h = saved(kInitialHidden),
                                   .h = saved(kHidden),
                                   .c = StatesOf(cell_) > 1 ? saved(kCells) : Tensor()};
  if (trajectory.h.format() != format) {
    throw ConfigError("the precision has changed since the forward pass. Run forward again.");
  }
  const Tensor dh = OutputGradient(ctx, top[0].diff().Read(ctx, format));
  const Tensor dz = ctx.AllocateLike(trajectory.gates);
  ops::RecurGradient(ctx, recurrence, trajectory, dh, dz);
  if (learns(recurrent_weights())) {
    ops::RecurWeightGradient(ctx, recurrence, trajectory, dz,
                             param(recurrent_weights()).diff().Accumulate(ctx));
  }
  LearnBias(ctx, kGateBias, dz);

  const auto to_input = [&](int input, int weights, const Tensor& dy) {
    LearnWeights(ctx, weights, bottom[input].data().Read(ctx, format), dy);
    if (!propagate_down[input]) return;
    ProjectBack(ctx, weights, dy, bottom[input].diff().Write(ctx, format));
  };
  to_input(kSequenceBottom, kInputWeights, dz);
  if (has_static_) {
    const Tensor over_time = ctx.Allocate({streams_, gate_width_}, ctx.real_type());
    if (streams_ > 0) ops::SumRows(ctx, dz, {over_time});
    to_input(kStaticBottom, kStaticWeights, InFormat(ctx, over_time, format));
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

void RecurrentLayer::DeclareWeights(Index outputs, Index inputs) {
  DeclareParam({outputs, inputs}, settings().recurrent_param().weight_filler());
}

void RecurrentLayer::DeclareBias(Index outputs) {
  DeclareParam({outputs}, settings().recurrent_param().bias_filler());
}

}  // namespace caffe
