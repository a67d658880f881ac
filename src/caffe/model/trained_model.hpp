// A net with its weights and its description, put together from whichever files there are.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "caffe/net.hpp"

namespace caffe {

struct TrainedModel {
  /// In phase TEST. Its `description` has what the files say: the net's own file first, and then
  /// the weights, from the last.
  NetParameter net;
  /// The file that the net came from.
  std::string source;
  std::vector<std::string> weights;
};

/// Without `net_file`, the weights must hold their deploy net, or be one ONNX file. Such a net is
/// refused if it would run code or touch files. Throws Error.
TrainedModel ReadTrainedModel(std::string net_file, std::vector<std::string> weights);

/// Keeps only the outputs. Throws ConfigError for a layer that gets no weights.
std::unique_ptr<Net<float>> BuildTrainedNet(const TrainedModel& model);

}  // namespace caffe
