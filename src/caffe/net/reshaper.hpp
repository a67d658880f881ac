#pragma once

#include <cstdint>
#include <vector>

#include "caffe/net/graph.hpp"

namespace caffe {

/// Reshapes layers when they need it.
class Reshaper {
 public:
  explicit Reshaper(const NetGraph& graph);

  /// Whether the layer is reshaped on every pass: a user's layer, or one whose shapes depend on
  /// data.
  bool is_dynamic(int layer) const { return is_dynamic_[layer]; }

  void Reshape(int layer);
  /// Skips a built-in layer whose blobs are as it last left them.
  void ReshapeIfNeeded(int layer);
  /// Grows whenever one of these layers is reshaped.
  std::uint64_t CountReshapes(LayerSpan span) const;

 private:
  bool IsUpToDate(int layer) const;
  void Record(int layer);
  /// Grows whenever values change that the layer's Reshape may read.
  std::uint64_t VersionOfValues(int layer) const;

  const NetGraph& graph_;
  std::vector<bool> is_dynamic_;
  /// For each layer, those of its bottoms and then its tops. Empty after a failed Reshape.
  std::vector<std::vector<Shape>> shapes_;
  std::vector<std::uint64_t> versions_;
  std::vector<std::uint64_t> reshapes_;
};

}  // namespace caffe
