#include <utility>

#include "caffe/core/transfer.hpp"
#include "caffe/net/fused_group.hpp"

namespace caffe {
namespace {

Destination ParamGradientIfWanted(const Context& ctx, const BuiltinLayer* layer, int index) {
  if (layer == nullptr || index >= layer->num_params() || !layer->learns(index)) return {};
  if (index >= layer->traits().first_param_without_gradient) return {};
  return layer->param(index).diff().Accumulate(ctx);
}

Array ArrayLike(const Array& model) {
  Array array(model.type());
  array.Reshape(model.shape());
  return array;
}

}  // namespace

Tensor FusedGroup::ReadOutputGradient(const Context& ctx, Format format) const {
  if (run_.diff == nullptr) return output_.diff().Read(ctx, format);
  return run_.diff->Read(ctx, format).Channels(run_.first, output_.shape()[1]);
}

Tensor FusedGroup::BackwardThroughTransform(Context& ctx, Saved& state, Array& rectified,
                                            bool drop_saved) {
  if (!state.raw) {
    expects_backward_ = true;
    ComputeRaw(ctx, state);
    if (state.residual) {
      ApplyTransform(ctx, state, state.residual, ctx.AllocateLike(state.raw), true);
    }
  }

  const Tensor dy = ReadOutputGradient(ctx, state.format);
  ops::TransformGradients gradients;
  if (!rectifier_.is_identity() &&
      (residual_wants_gradient_ || output_diff_ == OutputDiff::kRectified)) {
    gradients.residual = rectified.Write(ctx, state.format);
  }
  if (output_diff_ == OutputDiff::kRaw) {
    gradients.x = {output_.diff().Write(ctx, state.format)};
  } else if (map_ != nullptr) {
    gradients.x = {drop_saved ? state.raw : ctx.AllocateLike(state.raw)};
  } else if (adds_to_input_) {
    gradients.x = input_.diff().Accumulate(ctx, state.format);
  } else if (input_wants_gradient_) {
    gradients.x = {input_.diff().Write(ctx, state.format)};
  }
  gradients.gamma = ParamGradientIfWanted(ctx, scale_, 0);
  gradients.beta = ParamGradientIfWanted(ctx, scale_, 1);
  gradients.offset = ParamGradientIfWanted(ctx, linear_, 1);
  ops::ApplyTransformGradient(ctx, state.raw, state.transform, rectifier_, state.gate, dy,
                              gradients);
  return gradients.x.tensor;
}

Tensor FusedGroup::BackwardThroughBias(Context& ctx, const Saved& state, Array& rectified) {
  const Tensor dy = ReadOutputGradient(ctx, state.format);
  const bool is_dy_itself = rectifier_.is_identity() && run_.diff == nullptr;
  const Tensor dx = is_dy_itself ? Tensor() : rectified.Write(ctx, state.format);
  const Destination dbias = ParamGradientIfWanted(ctx, linear_, 1);
  if (dx || dbias) ops::RectifiedBiasGradient(ctx, state.output, rectifier_, dy, dx, dbias);
  if (map_ == nullptr && input_wants_gradient_) input_.diff().CopyFrom(ctx, rectified);
  // The buffer may be shared with diffs that are overwritten before FinishBackward.
  return rectified.Snapshot(ctx, state.format);
}

Tensor FusedGroup::BackwardThroughPool(Context& ctx, Format format) {
  pool_->layer->RunBackward(ctx, pool_->tops, {true}, pool_->bottoms);
  Tensor gradient = unpooled_->diff().Read(ctx, format);
  unpooled_->diff().Discard();
  return gradient;
}

void FusedGroup::StartBackward(Context& ctx, Array* gradient_to_extend, bool drop_saved) {
  if (!saved_) throw ConfigError("Backward needs a Forward before it.");
  adds_to_input_ = gradient_to_extend != nullptr && !gradient_to_extend->is_discarded() &&
                   !gradient_to_extend->is_zero();
  if (adds_to_input_) {
    input_.diff().CopyFrom(ctx, *gradient_to_extend);
    gradient_to_extend->Discard();
  }

  std::optional<Array> scratch;
  if (output_diff_ == OutputDiff::kUntouched && !rectifier_.is_identity()) {
    scratch = ArrayLike(output_.diff());
  }
  Array& rectified = scratch ? *scratch : output_.diff();
  Tensor raw_gradient = has_transform()
                            ? BackwardThroughTransform(ctx, *saved_, rectified, drop_saved)
                            : BackwardThroughBias(ctx, *saved_, rectified);
  if (residual_wants_gradient_) residual_->diff().CopyFrom(ctx, rectified);
  if (pool_ != nullptr) raw_gradient = BackwardThroughPool(ctx, saved_->format);
  // Now, so that the map's gradients can have the memory.
  if (drop_saved) saved_.reset();

  if (map_ == nullptr) return;
  if (linear_->learns(0)) map_->PropagateToWeights(ctx, input_.data(), raw_gradient);
  if (input_wants_gradient_) raw_gradient_ = std::move(raw_gradient);
}

void FusedGroup::FinishBackward(Context& ctx, FusedGroup* postponed) {
  if (!raw_gradient_) return;
  map_->PropagateToInput(ctx, std::exchange(raw_gradient_, {}), input_.diff(), adds_to_input_);
  if (postponed == nullptr) return;
  postponed->map_->PropagateToInput(ctx, std::exchange(postponed->raw_gradient_, {}), input_.diff(),
                                    true);
}

void FusedGroup::Unfuse(Context& ctx) {
  std::vector<Array*> overwritten = {&output_.data()};
  for (int i = 0; normalize_ != nullptr && i < normalize_->num_params(); ++i) {
    overwritten.push_back(&normalize_->param(i).data());
  }
  std::erase_if(overwritten, [](const Array* array) { return array->is_discarded(); });
  std::vector<Array> backups;
  for (const Array* array : overwritten) {
    backups.emplace_back(ArrayLike(*array)).CopyFrom(ctx, *array);
  }

  if (map_ == nullptr && saved_ && saved_->raw) {
    Transfer(ctx, saved_->raw, input_.data().Write(ctx, saved_->format));
  }
  for (const int layer : chain_.layers) {
    const Node& node = graph_.nodes[layer];
    node.layer->RunForward(ctx, node.bottoms, node.tops);
  }
  for (size_t i = 0; i < backups.size(); ++i) overwritten[i]->CopyFrom(ctx, backups[i]);
  saved_.reset();
}

}  // namespace caffe
