#include "caffe/net/fused_group.hpp"

#include <algorithm>
#include <utility>
#include <variant>

#include "caffe/net/reshaper.hpp"

namespace caffe {
namespace {

bool HasParam(const BuiltinLayer* layer, int index) {
  return layer != nullptr && index < layer->num_params();
}

Tensor ReadParamIfAny(const Context& ctx, const BuiltinLayer* layer, int index) {
  return HasParam(layer, index) ? layer->param(index).data().Read(ctx) : Tensor();
}

bool WantsGradientOf(const NetGraph& graph, int layer, int blob) {
  const std::vector<int>& bottoms = graph.nodes[layer].bottom_ids;
  return graph.bottom_need_backward[layer][std::ranges::find(bottoms, blob) - bottoms.begin()];
}

}  // namespace

FusedGroup::FusedGroup(const NetGraph& graph, Chain chain, bool output_diff_is_kept)
    : graph_(graph),
      chain_(std::move(chain)),
      input_(graph.blob(chain_.input)),
      output_(graph.nodes[chain_.layers.back()].tops[0]->variable()),
      unpooled_(&output_),
      input_wants_gradient_(WantsGradientOf(graph, chain_.layers.front(), chain_.input)),
      expects_backward_(graph.phase == TRAIN) {
  bool rectifies_in_place = false;
  for (const int layer : chain_.layers) {
    const Node& node = graph.nodes[layer];
    const FusionRole role = RoleOf(node);
    if (const auto* linear = std::get_if<LinearRole>(&role)) {
      linear_ = node.layer->builtin();
      map_ = linear->map;
    } else if (const auto* normalization = std::get_if<NormalizeRole>(&role)) {
      normalize_ = node.layer->builtin();
      normalization_ = *normalization;
      if (normalization_.scales) scale_ = normalize_;
    } else if (std::holds_alternative<ChannelScaleRole>(role)) {
      scale_ = node.layer->builtin();
    } else if (std::holds_alternative<SumRole>(role)) {
      residual_ = &graph.blob(chain_.residual);
      residual_wants_gradient_ = WantsGradientOf(graph, layer, chain_.residual);
    } else if (std::holds_alternative<MaxPoolRole>(role)) {
      pool_ = &node;
      unpooled_ = &node.bottoms[0]->variable();
    } else {
      rectifier_ = std::get<RectifyRole>(role).rectifier;
      rectifies_in_place = node.is_in_place(0);
    }
  }

  const Variable& first_top = graph.nodes[chain_.layers.front()].tops[0]->variable();
  if (&output_ == (map_ != nullptr ? &first_top : &input_)) {
    output_diff_ = OutputDiff::kRaw;
  } else if (!output_diff_is_kept) {
    // Overwriting the gradient saves a buffer.
    spoils_output_diff_ = true;
    if (residual_ != nullptr) output_diff_ = OutputDiff::kRectified;
    if (residual_ == nullptr && map_ != nullptr) output_diff_ = OutputDiff::kRaw;
  } else if (rectifies_in_place) {
    output_diff_ = OutputDiff::kRectified;
  }

  if (HasParam(linear_, 1)) transform_sources_.push_back({linear_, 1});
  for (const BuiltinLayer* layer : {normalize_, scale_}) {
    for (int i = 0; HasParam(layer, i); ++i) transform_sources_.push_back({layer, i});
  }
}

bool FusedGroup::can_extend_gradient() const {
  return input_wants_gradient_ && &input_ != &output_ && (map_ != nullptr || has_transform());
}

Format FusedGroup::result_format(const Context& ctx) const {
  return map_ != nullptr ? map_->result_format(ctx) : ChannelsLast(input_.data().format(ctx).type);
}

bool FusedGroup::uses_batch_statistics() const {
  return normalize_ != nullptr && !normalization_.use_global_stats;
}

ops::ChannelAffine FusedGroup::ReadAffine(const Context& ctx) const {
  return {.gamma = ReadParamIfAny(ctx, scale_, 0),
          .beta = ReadParamIfAny(ctx, scale_, 1),
          .offset = ReadParamIfAny(ctx, linear_, 1)};
}

ops::RunningStatistics FusedGroup::Statistics(const Context& ctx) const {
  const auto statistic = [&](int index) {
    if (!uses_batch_statistics() || !HasParam(normalize_, index)) {
      return ReadParamIfAny(ctx, normalize_, index);
    }
    return normalize_->param(index).data().Modify(ctx);
  };
  const int first = normalization_.scales ? 2 : 0;
  return {statistic(first), statistic(first + 1), statistic(first + 2)};
}

const ops::ChannelTransform& FusedGroup::FixedTransform(Context& ctx) {
  if (transform_device_ == ctx.device() &&
      std::ranges::equal(transform_sources_, transform_versions_, {}, &LayerParam::version)) {
    return fixed_transform_;
  }
  fixed_transform_ = ops::TransformFromRunning(ctx, output_.shape()[1], ReadAffine(ctx),
                                               normalization_.epsilon, Statistics(ctx));
  transform_device_ = ctx.device();
  transform_versions_.clear();
  for (const LayerParam& source : transform_sources_) {
    transform_versions_.push_back(source.version());
  }
  return fixed_transform_;
}

void FusedGroup::ComputeRaw(Context& ctx, Saved& state) {
  if (map_ != nullptr) {
    ops::Epilogue epilogue;
    if (uses_batch_statistics()) epilogue.moments = &state.moments;
    state.raw = ctx.Allocate(output_.shape(), state.format);
    map_->Apply(ctx, input_.data(), epilogue, state.raw);
  } else {
    state.raw = input_.data().Snapshot(ctx, state.format);
  }
  if (has_transform() && !uses_batch_statistics()) state.transform = FixedTransform(ctx);
}

void FusedGroup::ApplyTransform(Context& ctx, Saved& state, const Tensor& residual,
                                const Tensor& output, bool for_backward) const {
  // Without a residual, the raw values show where the rectifier passes.
  const bool needs_gate = for_backward && has_transform() && residual && !rectifier_.is_identity();
  Tensor* const gate = needs_gate ? &state.gate : nullptr;
  if (!uses_batch_statistics()) {
    return ops::ApplyTransform(ctx, state.raw, state.transform, residual, rectifier_, output, gate);
  }
  const ops::BatchRule rule{.affine = ReadAffine(ctx),
                            .variance_epsilon = normalization_.epsilon,
                            .running = Statistics(ctx),
                            .decay = normalization_.moving_average_fraction};
  state.transform = ops::NormalizeBatch(ctx, state.raw, std::exchange(state.moments, {}), rule,
                                        residual, rectifier_, output, gate);
}

void FusedGroup::ForwardInEpilogue(Context& ctx, Saved& state, const Tensor& residual,
                                   const Tensor& result) {
  ops::Epilogue epilogue;
  if (has_transform()) {
    const ops::ChannelTransform& transform = FixedTransform(ctx);
    epilogue.scale = transform.scale;
    epilogue.shift = transform.shift;
    state.residual = residual;
  } else {
    epilogue.shift = ReadParamIfAny(ctx, linear_, 1);
  }
  epilogue.residual = residual;
  epilogue.rectifier = rectifier_;
  map_->Apply(ctx, input_.data(), epilogue, result);
  if (pool_ != nullptr) pool_->layer->RunForward(ctx, pool_->bottoms, pool_->tops);
}

void FusedGroup::Forward(Context& ctx) {
  saved_.reset();
  Saved state;
  state.format = result_format(ctx);
  const Tensor residual =
      residual_ != nullptr ? residual_->data().Snapshot(ctx, state.format) : Tensor();

  const Tensor run = std::exchange(run_.data, {});
  const auto result = [&] { return run ? run : unpooled_->data().Write(ctx, state.format); };

  const bool needs_raw = has_transform() && ctx.backward_follows && expects_backward_;
  if (map_ == nullptr || needs_raw || uses_batch_statistics()) {
    ComputeRaw(ctx, state);
    ApplyTransform(ctx, state, residual, result(), ctx.backward_follows);
    if (!has_transform()) state.raw = {};
  } else {
    ForwardInEpilogue(ctx, state, residual, result());
  }

  if (!ctx.backward_follows) return;
  if (!has_transform() && !rectifier_.is_identity()) {
    state.output = run ? run : output_.data().Snapshot(ctx, state.format);
  }
  saved_ = std::move(state);
}

}  // namespace caffe
