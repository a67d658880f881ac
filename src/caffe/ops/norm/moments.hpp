// The sums from which each channel's mean and variance follow.
#pragma once

#include "caffe/ops/map/map.hpp"

namespace caffe::ops {

/// Partial sums (Role::kPartialSums) of x - pivot and of its square.
struct Moments {
  /// One real for each channel; no tensor stands for zeros.
  Tensor pivots;
  Tensor sums;
  Tensor squares;
};

/// The pivot is each channel's first element. It lies near the mean, however far from zero that is,
/// so the variance does not cancel. `x` is laid out as a MapDomain with these channels needs.
Moments MeasureMoments(const Context& ctx, const Tensor& x, AxisSpan channels);

/// From what a convolution left in Epilogue::moments.
Moments MomentsOfEpilogue(const Context& ctx, const Tensor& moments);

}  // namespace caffe::ops
