// Which layers of a net have had no weights, and whether that leaves its results to chance.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "caffe/net/graph.hpp"

namespace caffe {

/// The response to a layer that no weights filled.
enum class Unfilled {
  /// For fine-tuning and net surgery, which leave layers out on purpose.
  kWarn,
  /// A ConfigError, unless the prototxt determines the layer's values.
  kRefuse,
};

/// A record of the parameters of a net that weights have filled. The graph outlives it.
class FilledParams {
 public:
  explicit FilledParams(const NetGraph& graph)
      : graph_(&graph), is_filled_(graph.params.learnable.size()) {}

  const NetGraph& graph() const { return *graph_; }
  /// `position` is in ParamTable::all. The parameters that share it count as filled too.
  void Mark(int position) { is_filled_[graph_->params.learnable_ids[position]] = true; }

  std::vector<std::string> UnfilledLayers() const { return LayersLacking(is_filled_); }
  /// Those of them whose values the prototxt does not determine, by listing them or by writing out
  /// a filler that draws no random numbers.
  std::vector<std::string> UndeterminedLayers() const;

  /// `origin` says where the weights were looked for.
  void Judge(std::string_view origin, Unfilled response) const;

 private:
  std::vector<std::string> LayersLacking(const std::vector<bool>& has_values) const;

  const NetGraph* graph_;
  /// Parallel to ParamTable::learnable.
  std::vector<bool> is_filled_;
};

/// The first few names, quoted, for a message.
std::string QuoteSome(const std::vector<std::string>& names);

}  // namespace caffe
