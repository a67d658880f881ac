#include "caffe/layers/lowering/lowered_layer.hpp"

#include <algorithm>
#include <utility>

#include "caffe/base/integers.hpp"
#include "caffe/graph/ops/broadcasting.hpp"
#include "caffe/layers/lowering/exact_evaluation.hpp"
#include "caffe/layers/lowering/stage.hpp"

namespace caffe {
namespace {

/// A lowered layer keeps what its gradient needs, and its ops take tensors in any layout.
LayerTraits WithLoweredTraits(LayerTraits traits) {
  traits.backward_reads_bottoms = traits.backward_reads_tops = false;
  traits.honours_layouts = true;
  return traits;
}

LayerCall CallOf(BuiltinLayer& layer, Blobs bottom, Blobs top, std::vector<bool> propagate_down) {
  return {0, &layer, bottom.span(), top.span(), true, std::move(propagate_down)};
}

std::vector<Shape> ShapesOf(Blobs blobs) {
  std::vector<Shape> shapes(blobs.size());
  for (int i = 0; i < blobs.size(); ++i) shapes[i] = blobs[i].shape();
  return shapes;
}

template <typename Test>
bool AnyBlob(std::span<BlobBase* const> blobs, const Test& test) {
  return std::ranges::any_of(blobs, [&](const BlobBase* blob) { return test(blob->variable()); });
}

/// The same count, by adding or merging leading axes.
Shape WithRank(const Shape& shape, int rank) {
  if (rank == 0) return {};
  const Shape padded = graph::WithLeadingOnes(shape, rank);
  const int second = padded.rank() - rank + 1;
  return Shape{padded.count(0, second)}.Append(padded.Axes(second, padded.rank()));
}

}  // namespace

LoweredLayer::LoweredLayer(LayerBase& owner, const LayerTraits& traits)
    : BuiltinLayer(owner, WithLoweredTraits(traits)) {}

LoweredLayer::~LoweredLayer() = default;

bool LoweredLayer::ChooseHowToRun(Blobs bottom, Blobs top) {
  const auto varies = [](const Variable& blob) { return !blob.is_folded(); };
  const auto is_integer = [](const Variable& blob) { return IsInteger(blob.element_type()); };
  const auto is_real = [](const Variable& blob) {
    return blob.element_type() == ElementType::kReal;
  };
  const int operands = std::min(traits().first_setting_bottom, bottom.size());
  if (bottom.size() == 0) return false;
  if (AnyBlob(bottom.span().subspan(operands), varies)) {
    mutable_traits().shapes_depend_on_data = true;
  }
  is_exact_ = !traits().shares_bottom && !AnyBlob(top.span(), is_real) &&
              AnyBlob(bottom.span().first(std::max(operands, 1)), is_integer);
  return num_params() == 0 && !traits().is_random && !AnyBlob(bottom.span(), varies);
}

void LoweredLayer::Refit(Blobs bottom, Blobs top) {
  if (!traits().shapes_depend_on_data) {
    ReshapeWithSettings(bottom, top);
    if (is_folded() && !traits().shares_bottom) EvaluateExactly(*this, bottom, top);
  } else if (has_provisional_tops_) {
    for (int i = 0; i < top.size(); ++i) {
      top[i].Reshape(WithRank(bottom[0].shape(), ProvisionalRank(bottom)));
    }
  }
}

void LoweredLayer::ReshapeWithSettings(Blobs bottom, Blobs top) {
  setting_bottoms_.clear();
  for (int i = traits().first_setting_bottom; i < bottom.size(); ++i) {
    setting_bottoms_.push_back(bottom[i].data().ReadExact());
  }
  Reshape(bottom, top);
  has_provisional_tops_ = false;
}

void LoweredLayer::Compile(const Context& ctx, Blobs bottom, Blobs top) {
  const LayerCall call = CallOf(*this, bottom, top, std::vector<bool>(bottom.size(), true));
  std::vector<Index> key;
  AppendKey(ctx, {&call, 1}, key);
  if (alone_ != nullptr && key == alone_key_) return;
  // Anything may be done with the blobs between the two passes, and either pass may be repeated.
  const BlobUse use{.keeps_data = true, .is_overwritten_later = true, .keeps_diff = true};
  alone_ = std::make_unique<Stage>(
      ctx, std::span(&call, 1),
      StageSettings{.use_of = [use](const BlobBase&) { return use; },
                    .surroundings = {[this](int) { return std::string_view(settings().name()); }},
                    .passes = {.replays = false},
                    .all_parameters_learn = true});
  alone_key_ = std::move(key);
  alone_shapes_ = ShapesOf(bottom);
}

void LoweredLayer::Forward(Context& ctx, Blobs bottom, Blobs top) {
  if (is_folded()) return;
  if (traits().shapes_depend_on_data) ReshapeWithSettings(bottom, top);
  if (is_exact_) {
    if (!TryComparingInFloats(ctx, *this, bottom, top)) EvaluateExactly(*this, bottom, top);
    return;
  }
  Compile(ctx, bottom, top);
  alone_->Forward(ctx);
}

void LoweredLayer::Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) {
  if (is_folded() || is_exact_) return;
  if (alone_ == nullptr || ShapesOf(bottom) != alone_shapes_) {
    throw ConfigError("Backward needs a Forward before it, with the present shapes.");
  }
  const LayerCall call = CallOf(*this, bottom, top, propagate_down);
  alone_->Backward(ctx, {&call, 1});
}

}  // namespace caffe
