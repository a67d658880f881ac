#include "caffe/solver/iteration_undo.hpp"

#include <utility>

#include "caffe/core/transfer.hpp"
#include "caffe/layers/recurrent/recurrent_layer.hpp"
#include "caffe/ops/update/unseen_faults.hpp"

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

template <typename Visit>
void IterationUndo::ForEachState(const Visit& visit) const {
  for (Variable* statistic : statistics_) visit(statistic->data());
  for (const Node& node : graph_.nodes) {
    if (auto* const recurrent = dynamic_cast<RecurrentLayer*>(node.layer->builtin())) {
      for (Variable& state : recurrent->carried_over()) visit(state.data());
    }
  }
}

void IterationUndo::Mark(const Context& ctx, int iteration, bool earlier_are_good) {
  if (earlier_are_good) positions_.clear();
  std::vector<Position> positions;
  for (const Node& node : graph_.nodes) {
    BuiltinLayer* const layer = node.layer->builtin();
    if (layer != nullptr && dynamic_cast<RecurrentLayer*>(layer) == nullptr) {
      positions.push_back({layer, layer->SaveProgress()});
    }
  }
  positions_[iteration] = std::move(positions);
  earlier_on_host_.clear();
  for (Variable* values : host_statistics_) {
    earlier_on_host_.push_back(values->data().Snapshot(Context::Host(ctx.real_type())));
  }

  Context scoped = ctx;
  scoped.scope = "undo";
  if (arena_.device() != ctx.device()) PlaceStatistics(scoped);
  size_t number = 0;
  ForEachState([&](const Array& values) {
    if (number == earlier_.size()) earlier_.emplace_back();
    Tensor& earlier = earlier_[number++];
    const Tensor present = values.Read(scoped);
    // One leaves the arena if it is reshaped or shared anew, or if the update rule takes it.
    if (arena_ && present.memory() == arena_.memory()) {
      earlier = earlier_arena_.Slice(present.offset() - arena_.offset(), present.count());
      return;
    }
    const bool fits = earlier && earlier.device() == ctx.device() &&
                      earlier.shape() == present.shape() &&
                      earlier.memory() != earlier_arena_.memory();
    if (!fits) earlier = ctx.AllocateLike(present);
    ops::CopyUnlessFaulted(scoped, /*heeds_faults=*/fits && !earlier_are_good, present, earlier);
  });
  if (arena_) ops::CopyUnlessFaulted(scoped, !earlier_are_good, arena_, earlier_arena_);
}

void IterationUndo::Undo(const Context& ctx, int iteration) {
  for (const auto& [layer, counters] : positions_.at(iteration)) {
    if (layer->SaveProgress() != counters) layer->RestoreProgress(counters);
  }
  size_t number = 0;
  ForEachState([&](Array& values) { PutBack(ctx, earlier_.at(number++), values); });
  for (size_t i = 0; i < host_statistics_.size(); ++i) {
    PutBack(ctx, earlier_on_host_[i], host_statistics_[i]->data());
  }
}

}  // namespace caffe
