#include "caffe/layers/builtin_layer.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "caffe/layers/postponed_fills.hpp"
#include "caffe/runtime/recorder.hpp"

namespace caffe {
namespace {

/// The streams below a layer's key. Every rank fills alike, and draws its own masks.
constexpr std::uint64_t kFillerStream = 0;
constexpr std::uint64_t kFirstRankStream = 1;

}  // namespace

void BuiltinLayer::RunSetUp(Blobs bottom, Blobs top) {
  declared_params_ = 0;
  SetUp(bottom, top);
  // As in Caffe, a layer that has no use for any parameter carries them along.
  if (declared_params_ > 0 && num_params() > declared_params_) {
    throw ConfigError(
        "was given {} parameter blobs, but its settings call for {}. Remove the others, or check "
        "bias_term.",
        num_params(), declared_params_);
  }
  if (traits_.allows_in_place && bottom.size() > 0 && &bottom[0] == &top[0] &&
      bottom[0].is_folded()) {
    throw ConfigError("cannot work in place on a constant. Give its top a name of its own.");
  }
  for (int i = 0; i < top.size(); ++i) top[i].Declare(TypeOfTop(i, bottom), false);
  is_folded_ = ChooseHowToRun(bottom, top);
  for (int i = 0; i < top.size(); ++i) top[i].Declare(top[i].element_type(), is_folded_);
}

ElementType BuiltinLayer::TypeOfTop(int /*index*/, Blobs bottom) const {
  if (!traits_.keeps_element_type && !traits_.shares_bottom) return ElementType::kReal;
  const int operands = std::min(
      {bottom.size(), traits_.first_setting_bottom, traits_.first_bottom_without_gradient});
  for (int i = 1; i < operands; ++i) {
    if (bottom[i].element_type() != bottom[0].element_type()) return ElementType::kReal;
  }
  return bottom[0].element_type();
}

void BuiltinLayer::RunReshape(Blobs bottom, Blobs top) {
  bottom_shapes_.resize(bottom.size());
  for (int i = 0; i < bottom.size(); ++i) {
    if (bottom_shapes_[i] == bottom[i].shape()) continue;
    bottom_shapes_[i] = bottom[i].shape();
    DropSaved();
  }
  Refit(bottom, top);
}

void BuiltinLayer::Backward(Context& /*ctx*/, Blobs /*top*/, Flags propagate_down,
                            Blobs /*bottom*/) {
  if (std::find(propagate_down.begin(), propagate_down.end(), true) != propagate_down.end()) {
    throw ConfigError("has no gradient. Set propagate_down: false for its bottoms.");
  }
}

std::vector<std::uint64_t> BuiltinLayer::SaveProgress() const {
  if (keys_drawn_ == 0) return {};
  return {random_key_.bits(), keys_drawn_};
}

void BuiltinLayer::RestoreProgress(std::span<const std::uint64_t> counters) {
  if (counters.empty()) {
    keys_drawn_ = 0;
    return;
  }
  if (counters.size() != 2) {
    throw ConfigError("the snapshot's counters were not saved by a layer of this type");
  }
  random_key_ = RandomKey::FromBits(counters[0]);
  keys_drawn_ = counters[1];
}

void BuiltinLayer::DeclareParam(const Shape& shape, const FillerParameter& filler) {
  const int index = declared_params_++;
  owner_.set_param_propagate_down(index, index < traits_.first_param_without_gradient);
  if (index == num_params()) {
    Variable& fresh = owner_.AddParam().variable();
    fresh.Reshape(shape);
    PostponedFills::FillParam(filler, random_key_.Derive(kFillerStream).Derive(index),
                              fresh.data());
    return;
  }
  const Shape& given = param(index).shape();
  const Shape padded = Shape{1, 1, 1, 1}.Axes(std::min(shape.rank(), 4), 4).Append(shape);
  if (given != shape && given != padded) {
    throw ConfigError("parameter {} was given with shape {}, but must have shape {}", index, given,
                      shape);
  }
  param(index).Reshape(shape);
}

void BuiltinLayer::Save(int slot, const Tensor& tensor) {
  if (slot >= std::ssize(saved_)) saved_.resize(slot + 1);
  saved_[slot].Set(tensor);
}

Tensor BuiltinLayer::saved(int slot) const {
  std::optional<Tensor> tensor = slot < std::ssize(saved_) ? saved_[slot].Get() : std::nullopt;
  if (!tensor)
    throw ConfigError("backward needs a forward pass before it, with the present shapes");
  return *std::move(tensor);
}

void BuiltinLayer::DropSaved() {
  for (Cell& cell : saved_) cell.Clear();
}

RandomKey BuiltinLayer::NextRandomKey() {
  Recorder::InterruptAny();
  return random_key_.Derive(kFirstRankStream + Caffe::solver_rank()).Derive(keys_drawn_++);
}

}  // namespace caffe
