#pragma once

#include <initializer_list>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "caffe/onnx/draft_layers.hpp"
#include "caffe/onnx/model_file.hpp"

namespace caffe::onnx {

using Attributes = std::map<std::string, const schema::Attribute*, std::less<>>;

/// One node of a model, as its operator's importer sees it. An attribute that is never asked for
/// makes the node unsupported, so one that a later opset adds cannot be missed.
class Node {
 public:
  struct Wiring {
    /// Null for one that is left out.
    Operands inputs;
    /// Whether anything reads each output.
    std::vector<bool> is_read;
    /// No other node reads the first output.
    bool is_last = false;
  };

  Node(Draft& draft, ModelFile& file, const schema::Node& source, Index opset,
       Attributes attributes, Wiring wiring);

  Draft& draft() const { return draft_; }
  const std::string& op_type() const { return source_.op_type(); }
  Index opset() const { return opset_; }

  /// All of them, of which none may be left out.
  Operands inputs() const;
  Operand input(size_t index) const;
  Operand optional_input(size_t index) const;
  /// Throws Unsupported unless the input is constant or left out. `role` names it.
  Operand constant_input(size_t index, std::string_view role) const;
  /// The input if there is one, and else the attribute that older opsets have in its place.
  Operand IntegersFrom(size_t index, std::string_view attribute);

  int num_outputs() const { return static_cast<int>(wiring_.is_read.size()); }
  bool wants_output(int index) const { return index < num_outputs() && wiring_.is_read[index]; }

  bool is_last() const { return wiring_.is_last; }

  bool Has(std::string_view name) const { return attributes_.contains(name); }
  /// Null if the node does not have it.
  const schema::Attribute* Find(std::string_view name);
  /// An axis, a count or the like: within the range of an int.
  int Int(std::string_view name, int otherwise);
  bool Flag(std::string_view name, bool otherwise = false) {
    return Int(name, otherwise ? 1 : 0) != 0;
  }
  float Float(std::string_view name, float otherwise);
  std::string Text(std::string_view name, std::string_view otherwise);
  std::vector<Index> Ints(std::string_view name, std::vector<Index> otherwise = {});
  /// The position of the attribute's text among `choices`, of which the first is the default.
  int Choice(std::string_view name, std::initializer_list<std::string_view> choices);
  Operand TensorOf(const schema::Attribute& attribute) const;
  /// For those that change no result.
  void Ignore(std::initializer_list<std::string_view> names);

  /// Throws Unsupported for an attribute that was not asked for.
  void CheckAllAreRead() const;

 private:
  Draft& draft_;
  ModelFile& file_;
  const schema::Node& source_;
  Index opset_;
  Attributes attributes_;
  std::set<std::string, std::less<>> read_;
  Wiring wiring_;
};

}  // namespace caffe::onnx
