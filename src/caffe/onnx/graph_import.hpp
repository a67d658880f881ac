#pragma once

#include <string>
#include <vector>

#include "caffe/onnx/model_file.hpp"
#include "caffe/onnx/net_writer.hpp"

namespace caffe::onnx {

struct GraphImport {
  /// Complete only if there is no problem of either kind.
  NamedOutputs outputs;
  /// A line for each node or input that no layer can stand for.
  std::vector<std::string> unsupported;
  /// About the first node that did not take its inputs. Other example sizes may do better.
  std::string mismatch;
};

/// Adds the model's graph to the draft. Throws FileError if it is not sound ONNX.
GraphImport ImportGraph(ModelFile& file, Draft& draft, int attempt);

}  // namespace caffe::onnx
