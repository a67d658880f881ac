#include "caffe/solver/iteration_undo.hpp"

#include "caffe/core/transfer.hpp"
#include "caffe/layers/recurrent/recurrent_layer.hpp"

namespace caffe {
namespace {

/// In elements; enough for any vector load.
constexpr Index kStatisticsAlignment = 64;

/// An array that has changed its size since was started afresh, as it will be again.
void PutBack(const Context& ctx, const Tensor& earlier, Array& values) {
  if (values.count() != earlier.count()) return values.SetZero();
  Transfer(ctx, earlier.Reshaped(values.shape()), values.Write(ctx));
}

}  // namespace

IterationUndo::IterationUndo(const NetGraph& graph) : graph_(graph) {
  const ParamTable& params = graph.params;
  for (const Node& node : graph.nodes) {
    const BuiltinLayer* const builtin = node.layer->builtin();
    for (int index = 0; index < node.layer->num_params(); ++index) {
      const int id = node.first_param + index;
      if (params.owners[id] >= 0 || params.all[id]->count() == 0) continue;
      if (builtin == nullptr) {
        if (params.lr_mult[params.learnable_ids[id]] == 0)
          host_statistics_.push_back(params.all[id]);
      } else if (index >= builtin->traits().first_param_without_gradient) {
        statistics_.push_back(params.all[id]);
      }
    }
  }
}

void IterationUndo::PlaceStatistics(const Context& ctx) {
  arena_ = earlier_arena_ = Tensor();
  if (ctx.on_host() || statistics_.empty()) return;
  Index size = 0;
  for (const Variable* values : statistics_) size += RoundUp(values->count(), kStatisticsAlignment);
  earlier_arena_ = ctx.Allocate({size}, ctx.real_type());
  arena_ = ctx.AllocateLike(earlier_arena_);
  Fill(ctx, arena_, 0);
  Index offset = 0;
  for (Variable* values : statistics_) {
    values->data().Place(ctx, arena_.Slice(offset, values->count()).Reshaped(values->shape()));
    offset += RoundUp(values->count(), kStatisticsAlignment);
  }
}

void IterationUndo::Mark(const Context& ctx) {
  Context scoped = ctx;
  scoped.scope = "undo";
  positions_.clear();
  carried_states_.clear();
  copies_.clear();
  for (const Node& node : graph_.nodes) {
    BuiltinLayer* const layer = node.layer->builtin();
    if (auto* const recurrent = dynamic_cast<RecurrentLayer*>(layer)) {
      const std::span<Variable> states = recurrent->carried_over();
      for (size_t i = 0; i < states.size(); ++i) {
        carried_states_.push_back({recurrent, i, states[i].data().Snapshot(scoped)});
      }
    } else if (layer != nullptr) {
      positions_.push_back({layer, layer->SaveProgress()});
    }
  }
  for (Variable* values : host_statistics_) {
    copies_.push_back({&values->data(), values->data().Snapshot(Context::Host(ctx.real_type()))});
  }

  if (arena_.device() != ctx.device()) PlaceStatistics(scoped);
  for (Variable* statistic : statistics_) {
    Array& values = statistic->data();
    // One leaves the arena if it is reshaped or shared anew, or if the update rule takes it.
    const Tensor present = values.Read(scoped);
    if (arena_ && present.memory() == arena_.memory()) {
      copies_.push_back(
          {&values, earlier_arena_.Slice(present.offset() - arena_.offset(), present.count())});
    } else {
      copies_.push_back({&values, values.Snapshot(scoped)});
    }
  }
  if (arena_) Transfer(scoped, arena_, earlier_arena_);
}

void IterationUndo::Undo(const Context& ctx) {
  for (const auto& [layer, counters] : positions_) {
    if (layer->SaveProgress() != counters) layer->RestoreProgress(counters);
  }
  for (const auto& [layer, index, earlier] : carried_states_) {
    PutBack(ctx, earlier, layer->carried_over()[index].data());
  }
  for (const auto& [values, earlier] : copies_) PutBack(ctx, earlier, *values);
}

}  // namespace caffe
