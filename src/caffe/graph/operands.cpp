#include "caffe/graph/operands.hpp"

#include <algorithm>
#include <optional>

#include "caffe/base/error.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/ops/map/map.hpp"
#include "caffe/runtime/recorder.hpp"

namespace caffe::graph {

Tensor Operands::Take(int input) const {
  std::optional<Tensor> tensor = inputs_[input].slot->cell.Get();
  if (!tensor) {
    throw ConfigError(
        "Backward needs a Forward before it, with the present shapes. Where blobs are freed, each "
        "Backward needs its own, and a part of one may need blobs that were not kept: see KeepOnly "
        "(pycaffe: keep_only).");
  }
  return *std::move(tensor);
}

Format Operands::format(int input) const {
  const Slot& slot = *inputs_[input].slot;
  if (slot.array != nullptr) return slot.array->format(ctx_);
  const Tensor tensor = Take(input);
  return tensor ? tensor.format() : RowMajor(ctx_.real_type());
}

Format Operands::CommonFormat(const std::vector<int>& inputs) const {
  Format common = RowMajor(ctx_.real_type());
  for (const int input : inputs) {
    const Format present = format(input);
    if (present.layout == Layout::kChannelsLast) common.layout = present.layout;
    if (SizeOf(present.type) < SizeOf(common.type)) common.type = present.type;
  }
  if (ctx_.on_plain_host()) common.layout = Layout::kRowMajor;
  return common;
}

std::uint64_t Operands::version(int input) const {
  const Array* array = inputs_[input].slot->array;
  return array != nullptr ? array->version() : 0;
}

Tensor Operands::Read(int input, Format format) const {
  Slot& slot = *inputs_[input].slot;
  if (slot.array != nullptr) return slot.array->Read(ctx_, format);
  Tensor present = Take(input);
  if (!present) return {};
  if (ctx_.fast_host && present.device() == nullptr && present.is_dense() &&
      present.format() == format)
    return present;
  Tensor converted = InFormat(ctx_, ops::Dense(ctx_, present), format);
  // Whoever reads it next most likely wants the same, as a weight gradient does.
  const bool is_exact = converted.type() == present.type() || slot.feeds_only_products;
  if (converted.memory() != present.memory() && is_exact) slot.cell.Set(converted);
  return converted;
}

Tensor Operands::View(int input, Format format) const {
  if (inputs_[input].slot->array == nullptr) {
    Tensor present = Take(input);
    if (!present.is_dense() && present.type() == format.type &&
        format.layout == Layout::kChannelsLast) {
      return present;
    }
  }
  return Read(input, format);
}

bool Operands::CanOverwrite(int input, const Tensor& tensor) const {
  const auto [slot, is_last_use] = inputs_[input];
  return is_last_use && slot->array == nullptr && tensor.is_dense() &&
         std::ranges::count(inputs_, slot, &Input::slot) == 1 && tensor.memory()->holders() <= 1 &&
         !tensor.memory()->is_pinned();
}

Tensor Operands::Allocate(int result, Format format) const {
  const Slot& slot = *results_[result];
  Tensor tensor;
  if (slot.whole != nullptr && format.layout == Layout::kChannelsLast && !ctx_.on_plain_host()) {
    Cell& whole = slot.whole->cell;
    if (!whole.Get()) whole.Set(ctx_.Allocate(slot.whole->shape, format));
    const Tensor all = *whole.Get();
    if (all.format() == format) tensor = all.Channels(slot.first_channel, slot.shape[1]);
  }
  if (!tensor) tensor = ctx_.Allocate(slot.shape, format);
  Set(result, tensor);
  return tensor;
}

Target Operands::Accumulate(int result, Format format) const {
  const Slot& slot = *results_[result];
  if (slot.array == nullptr) return {Allocate(result, format)};
  const Destination sum = slot.keep == 0 ? Destination{slot.array->Write(ctx_, format)}
                                         : slot.array->Accumulate(ctx_, format);
  if (Recorder* const recorder = Recorder::Current();
      recorder != nullptr && slot.is_final_result && sum) {
    recorder->NoteFinalResult(*sum.tensor.memory());
  }
  return {sum.tensor, sum.add ? slot.keep : 0};
}

void Operands::Set(int result, const Tensor& tensor) const {
  if (wants(result)) results_[result]->cell.Set(tensor);
}

}  // namespace caffe::graph
