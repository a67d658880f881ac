#include "caffe/solver/parameter_arenas.hpp"

#include <algorithm>
#include <climits>
#include <set>

#include "caffe/base/error.hpp"

namespace caffe {
namespace {

Index ArenaSpaceOf(const Learnable& learnable) {
  return RoundUp(learnable.parameter->count(), ops::Segment::kAlignment);
}

ops::Segment SegmentOf(const Learnable& learnable, Index offset) {
  return {offset, learnable.parameter->count(), learnable.rate_multiplier,
          learnable.decay_multiplier};
}

ops::ParameterBlock HostBlockOf(const Learnable& learnable) {
  ops::ParameterBlock block;
  block.segments = {SegmentOf(learnable, 0)};
  block.values = learnable.parameter->data().ModifyHost();
  block.gradients = learnable.parameter->diff().ModifyHost();
  for (size_t k = 0; k < ops::kHistorySlots; ++k) {
    if (learnable.history[k] != nullptr) block.history[k] = learnable.history[k]->ModifyHost();
  }
  return block;
}

bool LieTogether(const Tensor& a, const Tensor& b) {
  return a.memory() == b.memory() && a.offset() == b.offset();
}

void RequireSeparateStorage(std::span<const Learnable> learnables) {
  std::set<const void*> seen;
  for (const Learnable& learnable : learnables) {
    if (!seen.insert(learnable.parameter->data().identity()).second ||
        !seen.insert(learnable.parameter->diff().identity()).second) {
      throw ConfigError(
          "two learnable parameters of shape {} share memory, which the solver does not know of. "
          "Give both the same `param {{ name: ... }}` instead",
          learnable.parameter->shape());
    }
  }
}

}  // namespace

std::span<const ops::ParameterBlock> ParameterArenas::Open(const Context& ctx,
                                                           std::span<const Learnable> learnables,
                                                           bool writes_gradients) {
  if (ctx.on_host()) {
    *this = {};
    for (const Learnable& learnable : learnables) blocks_.push_back(HostBlockOf(learnable));
  } else if (!Suits(ctx, learnables) || !Touch(ctx, writes_gradients)) {
    PlaceAll(ctx, learnables);
    if (!Touch(ctx, writes_gradients)) throw DeviceError("a parameter did not stay in its arena");
  }
  return blocks_;
}

void ParameterArenas::Close() {
  for (size_t i = 0; i < places_.size(); ++i) {
    const Tensor& narrow_values = places_[i].narrow_values;
    if (narrow_values) learnables_[i].parameter->data().MarkCurrent(narrow_values);
  }
}

bool ParameterArenas::Suits(const Context& ctx, std::span<const Learnable> learnables) const {
  return ctx.device() == device_ && ctx.activation_type() == activation_type_ &&
         std::ranges::equal(learnables, learnables_);
}

bool ParameterArenas::Touch(const Context& ctx, bool writes_gradients) {
  for (size_t i = 0; i < places_.size(); ++i) {
    const Learnable& learnable = learnables_[i];
    const Place& place = places_[i];
    const Format format = place.values.format();
    Array& diff = learnable.parameter->diff();
    const Tensor gradients = writes_gradients ? diff.Modify(ctx, format) : diff.Read(ctx, format);
    if (!LieTogether(gradients, place.gradients) ||
        !LieTogether(learnable.parameter->data().Modify(ctx, format), place.values)) {
      return false;
    }
    for (size_t k = 0; k < ops::kHistorySlots; ++k) {
      if (learnable.history[k] == nullptr) continue;
      if (!LieTogether(learnable.history[k]->Modify(ctx, format), place.history[k])) return false;
    }
  }
  return true;
}

void ParameterArenas::PlaceAll(const Context& ctx, std::span<const Learnable> learnables) {
  RequireSeparateStorage(learnables);
  // Solvers that take shared weights from each other in every step had better keep the pool.
  const bool trims_pool = device_ != ctx.device();
  *this = {};
  const Index largest = ctx.device_info().max_allocation_bytes / SizeOf(ctx.real_type());
  const Index capacity = std::min<Index>(largest, INT_MAX / 2);
  for (std::span<const Learnable> rest = learnables; !rest.empty();) {
    size_t taken = 1;
    for (Index used = ArenaSpaceOf(rest[0]); taken < rest.size(); ++taken) {
      used += ArenaSpaceOf(rest[taken]);
      if (used > capacity) break;
    }
    PlaceInNewBlock(ctx, rest.first(taken), trims_pool);
    rest = rest.subspan(taken);
  }
  learnables_.assign(learnables.begin(), learnables.end());
  device_ = ctx.device();
  activation_type_ = ctx.activation_type();
}

void ParameterArenas::PlaceInNewBlock(const Context& ctx, std::span<const Learnable> learnables,
                                      bool trims_pool) {
  ops::ParameterBlock& block = blocks_.emplace_back();
  std::vector<Layout> layouts;
  Index size = 0;
  for (const Learnable& learnable : learnables) {
    block.segments.push_back(SegmentOf(learnable, size));
    layouts.push_back(learnable.parameter->diff().format(ctx).layout);
    size += ArenaSpaceOf(learnable);
  }
  block.tiles = ops::CutIntoTiles(ctx, block.segments);
  block.first_tiles = ops::FirstTiles(ctx, block.segments);
  places_.resize(places_.size() + learnables.size());
  const std::span<Place> places = std::span(places_).last(learnables.size());

  // Arenas are filled one after another, and the buffers that the arrays leave are given back in
  // between, so that moving adds little to the peak.
  const auto new_arena = [&](DataType type) {
    if (trims_pool) ctx.device()->Trim();
    return ctx.Allocate({size}, type);
  };
  const auto move = [&](size_t i, Array& array, const Tensor& arena) {
    Tensor home =
        arena.Slice(block.segments[i].offset, array.count()).Reshaped(array.shape(), layouts[i]);
    array.Place(ctx, home);
    return home;
  };
  block.values = new_arena(ctx.real_type());
  for (size_t i = 0; i < places.size(); ++i) {
    places[i].values = move(i, learnables[i].parameter->data(), block.values);
  }
  block.gradients = new_arena(ctx.real_type());
  for (size_t i = 0; i < places.size(); ++i) {
    places[i].gradients = move(i, learnables[i].parameter->diff(), block.gradients);
  }
  if (ctx.activation_type() != ctx.real_type()) {
    block.narrow_values = new_arena(ctx.activation_type());
    for (size_t i = 0; i < places.size(); ++i) {
      // Only matrices and filters are read in 16 bits.
      Array& values = learnables[i].parameter->data();
      if (values.shape().rank() >= 2) {
        places[i].narrow_values = move(i, values, block.narrow_values);
      }
    }
  }
  for (size_t k = 0; k < ops::kHistorySlots; ++k) {
    if (learnables[0].history[k] == nullptr) continue;
    block.history[k] = new_arena(ctx.real_type());
    for (size_t i = 0; i < places.size(); ++i) {
      places[i].history[k] = move(i, *learnables[i].history[k], block.history[k]);
    }
  }
}

}  // namespace caffe
