#include "caffe/solver/parameter_arenas.hpp"

#include <algorithm>
#include <climits>
#include <set>

#include "caffe/base/error.hpp"

namespace caffe {
namespace {

Index ArenaSpaceOf(const Trainee& trainee) {
  return RoundUp(trainee.parameter->count(), ops::Segment::kAlignment);
}

ops::Segment SegmentOf(const Trainee& trainee, Index offset) {
  return {offset, trainee.parameter->count(), trainee.rate_multiplier, trainee.decay_multiplier};
}

ops::ParameterBlock HostBlockOf(const Trainee& trainee) {
  ops::ParameterBlock block;
  block.segments = {SegmentOf(trainee, 0)};
  block.values = trainee.parameter->data().ModifyHost();
  block.gradients = trainee.parameter->diff().ModifyHost();
  for (size_t k = 0; k < ops::kHistorySlots; ++k) {
    if (trainee.history[k] != nullptr) block.history[k] = trainee.history[k]->ModifyHost();
  }
  return block;
}

bool LieTogether(const Tensor& a, const Tensor& b) {
  return a.memory() == b.memory() && a.offset() == b.offset();
}

void RequireSeparateStorage(std::span<const Trainee> trainees) {
  std::set<const void*> seen;
  for (const Trainee& trainee : trainees) {
    if (!seen.insert(trainee.parameter->data().identity()).second ||
        !seen.insert(trainee.parameter->diff().identity()).second) {
      throw ConfigError(
          "two learnable parameters of shape {} share memory, which the solver does not know of. "
          "Give both the same `param {{ name: ... }}` instead",
          trainee.parameter->shape());
    }
  }
}

}  // namespace

std::span<const ops::ParameterBlock> ParameterArenas::Open(const Context& ctx,
                                                           std::span<const Trainee> trainees,
                                                           bool writes_gradients) {
  if (ctx.on_host()) {
    *this = {};
    for (const Trainee& trainee : trainees) blocks_.push_back(HostBlockOf(trainee));
  } else if (!Suits(ctx, trainees) || !Touch(ctx, writes_gradients)) {
    PlaceAll(ctx, trainees);
    if (!Touch(ctx, writes_gradients)) throw DeviceError("a parameter did not stay in its arena");
  }
  return blocks_;
}

void ParameterArenas::Close() {
  for (size_t i = 0; i < places_.size(); ++i) {
    const Tensor& narrow_values = places_[i].narrow_values;
    if (narrow_values) trainees_[i].parameter->data().MarkCurrent(narrow_values);
  }
}

bool ParameterArenas::Suits(const Context& ctx, std::span<const Trainee> trainees) const {
  return ctx.device() == device_ && ctx.activation_type() == activation_type_ &&
         std::ranges::equal(trainees, trainees_);
}

bool ParameterArenas::Touch(const Context& ctx, bool writes_gradients) {
  for (size_t i = 0; i < places_.size(); ++i) {
    const Trainee& trainee = trainees_[i];
    const Place& place = places_[i];
    const Format format = place.values.format();
    Array& diff = trainee.parameter->diff();
    const Tensor gradients = writes_gradients ? diff.Modify(ctx, format) : diff.Read(ctx, format);
    if (!LieTogether(gradients, place.gradients) ||
        !LieTogether(trainee.parameter->data().Modify(ctx, format), place.values)) {
      return false;
    }
    for (size_t k = 0; k < ops::kHistorySlots; ++k) {
      if (trainee.history[k] == nullptr) continue;
      if (!LieTogether(trainee.history[k]->Modify(ctx, format), place.history[k])) return false;
    }
  }
  return true;
}

void ParameterArenas::PlaceAll(const Context& ctx, std::span<const Trainee> trainees) {
  RequireSeparateStorage(trainees);
  // Solvers that take shared weights from each other in every step had better keep the pool.
  const bool trims_pool = device_ != ctx.device();
  *this = {};
  const Index largest = ctx.device_info().max_allocation_bytes / SizeOf(ctx.real_type());
  const Index capacity = std::min<Index>(largest, INT_MAX / 2);
  for (std::span<const Trainee> rest = trainees; !rest.empty();) {
    size_t taken = 1;
    for (Index used = ArenaSpaceOf(rest[0]); taken < rest.size(); ++taken) {
      used += ArenaSpaceOf(rest[taken]);
      if (used > capacity) break;
    }
    PlaceInNewBlock(ctx, rest.first(taken), trims_pool);
    rest = rest.subspan(taken);
  }
  trainees_.assign(trainees.begin(), trainees.end());
  device_ = ctx.device();
  activation_type_ = ctx.activation_type();
}

void ParameterArenas::PlaceInNewBlock(const Context& ctx, std::span<const Trainee> trainees,
                                      bool trims_pool) {
  ops::ParameterBlock& block = blocks_.emplace_back();
  std::vector<Layout> layouts;
  Index size = 0;
  for (const Trainee& trainee : trainees) {
    block.segments.push_back(SegmentOf(trainee, size));
    layouts.push_back(trainee.parameter->diff().format(ctx).layout);
    size += ArenaSpaceOf(trainee);
  }
  block.tiles = ops::CutIntoTiles(ctx, block.segments);
  block.first_tiles = ops::FirstTiles(ctx, block.segments);
  places_.resize(places_.size() + trainees.size());
  const std::span<Place> places = std::span(places_).last(trainees.size());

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
    places[i].values = move(i, trainees[i].parameter->data(), block.values);
  }
  block.gradients = new_arena(ctx.real_type());
  for (size_t i = 0; i < places.size(); ++i) {
    places[i].gradients = move(i, trainees[i].parameter->diff(), block.gradients);
  }
  if (ctx.activation_type() != ctx.real_type()) {
    block.narrow_values = new_arena(ctx.activation_type());
    for (size_t i = 0; i < places.size(); ++i) {
      // Only matrices and filters are read in 16 bits.
      Array& values = trainees[i].parameter->data();
      if (values.shape().rank() >= 2) {
        places[i].narrow_values = move(i, values, block.narrow_values);
      }
    }
  }
  for (size_t k = 0; k < ops::kHistorySlots; ++k) {
    if (trainees[0].history[k] == nullptr) continue;
    block.history[k] = new_arena(ctx.real_type());
    for (size_t i = 0; i < places.size(); ++i) {
      places[i].history[k] = move(i, *trainees[i].history[k], block.history[k]);
    }
  }
}

}  // namespace caffe
