#pragma once

#include <optional>
#include <vector>

#include "caffe/layers/loss/loss_layer.hpp"

namespace caffe {

/// ConfusionMatrix, whose top counts each label (row) with each prediction (column), and MeanIoU,
/// whose tops are the mean intersection over union and that of each class. Over several batches,
/// their tops are not means: they follow from the sum of the counts.
class ConfusionLayer final : public BuiltinLayer {
 public:
  explicit ConfusionLayer(LayerBase& owner);

  void Reshape(Blobs bottom, Blobs top) override;
  void Forward(Context& ctx, Blobs bottom, Blobs top) override;

  /// Adds `weight` times the counts of the last pass to `sums`, which may be empty.
  void AddCounts(double weight, std::vector<double>& sums) const;
  /// The elements of a top for such sums.
  std::vector<double> TopFor(int top, const std::vector<double>& sums) const;

 private:
  bool is_matrix() const { return settings().type() == "ConfusionMatrix"; }

  ops::Lines lines_;
  std::optional<Variable> counts_;
};

}  // namespace caffe
