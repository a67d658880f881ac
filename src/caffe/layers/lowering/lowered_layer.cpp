#include "caffe/layers/lowering/lowered_layer.hpp"

#include <utility>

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

}  // namespace

LoweredLayer::LoweredLayer(LayerBase& owner, const LayerTraits& traits)
    : BuiltinLayer(owner, WithLoweredTraits(traits)) {}

LoweredLayer::~LoweredLayer() = default;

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
  Compile(ctx, bottom, top);
  alone_->Forward(ctx);
}

void LoweredLayer::Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) {
  if (alone_ == nullptr || ShapesOf(bottom) != alone_shapes_) {
    throw ConfigError("Backward needs a Forward before it, with the present shapes.");
  }
  const LayerCall call = CallOf(*this, bottom, top, propagate_down);
  alone_->Backward(ctx, {&call, 1});
}

}  // namespace caffe
