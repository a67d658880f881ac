#include "caffe/onnx/node.hpp"

#include <algorithm>
#include <utility>

namespace caffe::onnx {

Node::Node(Draft& draft, ModelFile& file, const schema::Node& source, Index opset,
           Attributes attributes, Wiring wiring)
    : draft_(draft),
      file_(file),
      source_(source),
      opset_(opset),
      attributes_(std::move(attributes)),
      wiring_(std::move(wiring)) {}

Operands Node::inputs() const {
  for (size_t i = 0; i < std::max<size_t>(wiring_.inputs.size(), 1); ++i) input(i);
  return wiring_.inputs;
}

Operand Node::input(size_t index) const {
  if (optional_input(index) == nullptr) throw FileError("its input {} is missing", index);
  return wiring_.inputs[index];
}

Operand Node::optional_input(size_t index) const {
  return index < wiring_.inputs.size() ? wiring_.inputs[index] : nullptr;
}

Operand Node::constant_input(size_t index, std::string_view role) const {
  DraftBlob* const given = optional_input(index);
  if (given != nullptr && !given->is_constant) throw Unsupported("{} must be constant", role);
  return given;
}

Operand Node::IntegersFrom(size_t index, std::string_view attribute) {
  return Has(attribute) ? draft_.Integers(Ints(attribute)) : optional_input(index);
}

const schema::Attribute* Node::Find(std::string_view name) {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) return nullptr;
  read_.emplace(name);
  return found->second;
}

int Node::Int(std::string_view name, int otherwise) {
  const schema::Attribute* const given = Find(name);
  if (given == nullptr) return otherwise;
  return static_cast<int>(std::clamp<Index>(given->i(), INT32_MIN, INT32_MAX));
}

float Node::Float(std::string_view name, float otherwise) {
  const schema::Attribute* const given = Find(name);
  return given != nullptr ? given->f() : otherwise;
}

std::string Node::Text(std::string_view name, std::string_view otherwise) {
  const schema::Attribute* const given = Find(name);
  return given != nullptr ? given->s() : std::string(otherwise);
}

std::vector<Index> Node::Ints(std::string_view name, std::vector<Index> otherwise) {
  const schema::Attribute* const given = Find(name);
  if (given != nullptr) otherwise.assign(given->ints().begin(), given->ints().end());
  return otherwise;
}

int Node::Choice(std::string_view name, std::initializer_list<std::string_view> choices) {
  const std::string given = Text(name, *choices.begin());
  const auto* const found = std::ranges::find(choices, given);
  if (found == choices.end()) throw Unsupported("no layer has the {} \"{}\"", name, given);
  return static_cast<int>(found - choices.begin());
}

Operand Node::TensorOf(const schema::Attribute& attribute) const {
  return draft_.Constant(file_.ValuesOf(attribute.t()));
}

void Node::Ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) Find(name);
}

void Node::CheckAllAreRead() const {
  for (const auto& [name, attribute] : attributes_) {
    if (!read_.contains(name)) throw Unsupported("no layer takes the attribute {}", name);
  }
}

}  // namespace caffe::onnx
