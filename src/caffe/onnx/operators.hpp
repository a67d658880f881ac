// How each of ONNX's operators becomes layers. The files in operators/ add theirs to one table.
#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <string_view>

#include "caffe/onnx/node.hpp"

namespace caffe::onnx {

/// Gives the node's outputs. Those that it does not want may be missing from the end.
using OperatorImporter = Operands (*)(Node& node);

using OperatorTable = std::map<std::string_view, OperatorImporter>;

inline OperatorTable& Operators() {
  static OperatorTable table;
  return table;
}

inline bool RegisterOperators(std::initializer_list<std::string_view> names,
                              OperatorImporter importer) {
  for (const std::string_view name : names) Operators()[name] = importer;
  return true;
}

}  // namespace caffe::onnx
