#include "caffe/graph/ops/map.hpp"

#include <algorithm>
#include <utility>

#include "caffe/ops/map/allocate_together.hpp"

namespace caffe::graph {

using ops::Role;

namespace {

/// Gives one buffer to the by-products that are no array's, such as a normalisation's statistics.
void AllocateByProducts(const Context& ctx, const MapOp& op, const Operands& operands,
                        std::span<ops::MapOutput> outputs) {
  std::vector<int> results;
  std::vector<Shape> shapes;
  for (int i = 0; i < std::ssize(outputs); ++i) {
    const Slot& slot = operands.result(i);
    if (!op.is_by_product(i) || slot.array != nullptr || slot.feeds_only_products) continue;
    results.push_back(i);
    shapes.push_back(slot.shape);
  }
  const std::vector<Tensor> tensors = ops::AllocateTogether(ctx, shapes);
  for (size_t i = 0; i < results.size(); ++i) {
    operands.Set(results[i], outputs[results[i]].tensor = tensors[i]);
  }
}

}  // namespace

Format FormatForChannels(const Context& ctx, Format present, AxisSpan channels) {
  if (channels.empty()) return present;
  const bool is_image = channels.last == 2 && !ctx.on_plain_host();
  return {is_image ? Layout::kChannelsLast : Layout::kRowMajor, present.type};
}

MapOp::MapOp(Shape shape, AxisSpan channels, ops::Formula formula, std::vector<Role> inputs,
             std::vector<Result> results)
    : shape_(std::move(shape)),
      channels_(channels),
      formula_(std::move(formula)),
      inputs_(std::move(inputs)),
      results_(std::move(results)) {}

std::string MapOp::name() const {
  const auto has = [this](Role role) {
    return std::ranges::count(results_, role, &Result::role) > 0;
  };
  if (has(Role::kPartialSums)) return has(Role::kElements) ? "map + sums" : "sums";
  return has(Role::kElements) ? "map" : "map of channels";
}

bool MapOp::is_by_product(size_t result) const {
  return results_[result].role == Role::kChannels &&
         std::ranges::count(results_, Role::kChannels, &Result::role) < std::ssize(results_);
}

Format MapOp::FormatOf(const Context& ctx, const Operands& operands) const {
  const auto inputs_as = [this](Role role) {
    std::vector<int> inputs;
    for (int i = 0; i < std::ssize(inputs_); ++i) {
      if (inputs_[i] == role) inputs.push_back(i);
    }
    return inputs;
  };
  const std::vector<int> elements = inputs_as(Role::kElements);
  Format format = operands.CommonFormat(elements);
  if (elements.empty()) {
    format.type = operands.CommonFormat(inputs_as(Role::kChannels)).type;
    for (int i = 0; i < std::ssize(results_); ++i) {
      if (operands.result(i).feeds_only_products) format.type = ctx.activation_type();
    }
  }
  return FormatForChannels(ctx, format, channels_);
}

Tensor MapOp::ReadInput(const Context& ctx, const Operands& operands, int input,
                        Format format) const {
  if (inputs_[input] == Role::kElements) return operands.View(input, format);
  if (inputs_[input] != Role::kChannels) return operands.Take(input);
  const bool is_alike = operands.format(input).type == format.type;
  return operands.Read(input, RowMajor(is_alike ? format.type : ctx.real_type()));
}

void MapOp::Run(Context& ctx, Operands& operands) const {
  const Format format = FormatOf(ctx, operands);
  std::vector<ops::MapInput> inputs;
  std::vector<Tensor> spare;
  for (int i = 0; i < std::ssize(inputs_); ++i) {
    const auto& [role, tensor] =
        inputs.emplace_back(ops::MapInput{inputs_[i], ReadInput(ctx, operands, i, format)});
    if (role == Role::kElements && operands.CanOverwrite(i, tensor)) spare.push_back(tensor);
  }

  std::vector<ops::MapOutput> outputs;
  outputs.reserve(results_.size());
  for (const Result& result : results_) outputs.push_back({result.role, result.term});
  if (!ctx.on_host()) AllocateByProducts(ctx, *this, operands, outputs);
  for (int i = 0; i < std::ssize(results_); ++i) {
    const Slot& slot = operands.result(i);
    ops::MapOutput& output = outputs[i];
    output.count = slot.shape.count();
    if (output.tensor) continue;
    if (output.role == Role::kChannels) {
      const Target target = operands.Accumulate(
          i, RowMajor(slot.feeds_only_products ? format.type : ctx.real_type()));
      output.tensor = target.tensor;
      output.keep = target.keep;
    } else if (output.role == Role::kElements && (spare.empty() || slot.whole != nullptr)) {
      output.tensor = operands.Allocate(i, format);
    } else if (output.role == Role::kElements) {
      operands.Set(i, output.tensor = spare.back());
      spare.pop_back();
    }
  }
  ops::Map(ctx, {shape_, format, channels_}, formula_, inputs, outputs);
  for (int i = 0; i < std::ssize(outputs); ++i) {
    const Role role = outputs[i].role;
    if (role == Role::kMask || role == Role::kPartialSums) operands.Set(i, outputs[i].tensor);
  }
}

}  // namespace caffe::graph
