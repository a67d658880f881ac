#include "caffe/ops/map/map_operands.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace caffe::ops {

std::vector<int> MapOperands::AddInputs(std::string_view macro, const std::vector<int>& terms,
                                        std::initializer_list<Role> roles) {
  std::vector<int> added;
  for (const int term : terms) {
    const MapInput& input = call_.inputs[call_.formula.terms[term].input];
    if (std::ranges::find(roles, input.role) == roles.end()) continue;
    Add(input.role, input.tensor, false);
    added.push_back(term);
  }
  Count(macro, std::ssize(added));
  return added;
}

std::vector<int> MapOperands::AddOutputs(std::string_view macro, std::span<const MapOutput> outputs,
                                         Role role) {
  std::vector<int> added;
  for (const MapOutput& output : outputs) {
    if (output.role != role) continue;
    Add(role, output.tensor, true);
    added.push_back(output.term);
    if (role == Role::kChannels) constants_.push_back(output.keep);
  }
  Count(macro, std::ssize(added));
  return added;
}

void MapOperands::Count(std::string_view macro, Index count) {
  source_ += fmt::format("#define {} {}\n", macro, count);
}

void MapOperands::AddFormula(std::string_view name, std::string_view type,
                             const std::vector<int>& arguments, const std::vector<int>& results) {
  source_ += FormulaSource(call_.formula, name, type, arguments, results, constants_);
}

Specialization MapOperands::Specialize(Specialization specialization) const {
  std::string source = source_ + "#define EACH_OPERAND(F)";
  for (size_t i = 0; i < operands_.size(); ++i) source += fmt::format(" F({})", i);
  source += "\n#define EACH_CONSTANT(F)";
  for (size_t i = 0; i < constants_.size(); ++i) source += fmt::format(" F({})", i);
  return specialization.Define("NARROW", narrow_).Replace("ops/map/map_formulas.clh", source);
}

void MapOperands::Bind(Arguments& arguments) const {
  const std::array<std::uint32_t, 2> homes = BindBuffers(arguments);
  const size_t first = arguments.entries().size();
  for (const double constant : constants_) arguments.AddReal(constant);
  arguments.AddReal(0);
  for (const Operand& operand : operands_) {
    arguments.AddIndex(operand.tensor.offset());
    arguments.AddPlain(operand.layout);
  }
  arguments.AddPlain(homes);
  arguments.JoinValues(first);
}

std::array<std::uint32_t, 2> MapOperands::BindBuffers(Arguments& arguments) const {
  constexpr size_t kCommonBuffers = 3;
  std::vector<const Memory*> common;
  std::array<std::uint32_t, 2> homes{};
  for (size_t i = 0; i < operands_.size(); ++i) {
    const Operand& operand = operands_[i];
    const size_t home = std::ranges::find(common, operand.sharable) - common.begin();
    const bool is_common = operand.sharable != nullptr && home < kCommonBuffers &&
                           std::ranges::count(operands_, operand.sharable, &Operand::sharable) > 1;
    if (is_common && home == common.size()) common.push_back(operand.sharable);
    if (is_common) homes.at(i / 16) |= static_cast<std::uint32_t>(home + 1) << i % 16 * 2;
    arguments.AddBuffer(is_common ? nullptr : operand.tensor.memory().get(), operand.is_written);
  }
  common.resize(kCommonBuffers);
  for (const Memory* memory : common) {
    arguments.AddBuffer(memory, std::ranges::any_of(operands_, [&](const Operand& operand) {
                          return operand.sharable == memory && operand.is_written;
                        }));
  }
  return homes;
}

void MapOperands::Add(Role role, const Tensor& tensor, bool is_written) {
  const bool goes_by_channel = role == Role::kChannels || role == Role::kFirstElements;
  if (goes_by_channel && tensor && SizeOf(tensor.type()) == 2) {
    narrow_ |= Index{1} << operands_.size();
  }
  const Tensor passed = tensor.count() > 0 ? tensor : Tensor();
  const bool may_share = role == Role::kChannels || role == Role::kPartialSums;
  operands_.push_back(
      {passed, LayoutOf(role, tensor), is_written, may_share ? passed.memory().get() : nullptr});
}

OperandLayout MapOperands::LayoutOf(Role role, const Tensor& tensor) const {
  const auto narrowed = [](Index value) { return static_cast<std::int32_t>(value); };
  const auto plane_pitch = [&](Index count) {
    return narrowed(count == call_.channels() ? call_.columns : count == 1 ? -1 : 0);
  };
  switch (role) {
    case Role::kElements:
      return {narrowed(tensor.gap())};
    case Role::kMask:
      return {std::countr_zero(static_cast<size_t>(call_.count() / tensor.count()))};
    case Role::kChannels:
      return {plane_pitch(tensor.count())};
    case Role::kPartialSums: {
      const Shape& shape = tensor.shape();
      return {plane_pitch(shape[1]), narrowed(shape[0]), narrowed(shape[1] + tensor.gap())};
    }
    case Role::kFirstElements:
      break;
  }
  return {narrowed(call_.planes == 1 ? 0 : call_.run * (call_.columns + tensor.gap()))};
}

}  // namespace caffe::ops
