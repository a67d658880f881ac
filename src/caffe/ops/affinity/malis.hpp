// The MALIS loss (Turaga et al., 2009), in two passes. Every tensor is on the host: growing a
// spanning tree edge by edge is serial work.
#pragma once

#include "caffe/core/tensor.hpp"

namespace caffe::ops {

struct MalisInputs {
  /// (N, E, [[Z,] Y,] X). Entry (e, v) is the edge from voxel v to v + offset e, if that exists.
  Tensor predicted;
  Tensor truth;
  /// (N, 1 or 2, the same space); 0 is no label. The negative pass reads the first channel, and the
  /// positive pass the last.
  Tensor labels;
  /// E rows of (z, y, x). Optional if E is at most 3: then the last E of the unit steps.
  Tensor offsets;
};

/// Each pair of labelled voxels is charged to the weakest edge on the strongest path between them.
/// The negative pass weighs edges by max(predicted, truth), and averages weight^2 over the pairs
/// with different labels. The positive pass weighs by the minimum, and averages (1 - weight)^2 over
/// those with equal labels. `loss` is the mean over passes and samples, and `gradient` is N / 2
/// times its derivative by the weights. Edges of equal weight are taken in order of position.
///
/// Throws ConfigError for an offset that is not a whole number.
void MalisLoss(const MalisInputs& inputs, const Tensor& loss, const Tensor& gradient);

/// dx = gradient * dy / weight, for a scalar dy.
void ScaleMalisGradient(const Tensor& gradient, const Tensor& dy, double weight, const Tensor& dx);

}  // namespace caffe::ops
