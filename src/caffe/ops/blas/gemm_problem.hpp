#pragma once

#include "caffe/base/shape.hpp"

namespace caffe::ops {

/// C (m x n) = A (m x k) B (k x n). Matrices are dense and row-major; only their counts are
/// checked.
struct GemmProblem {
  Index m = 0;
  Index n = 0;
  Index k = 0;
  bool transpose_a = false;  ///< A is stored as k x m.
  bool transpose_b = false;  ///< B is stored as n x k.
};

}  // namespace caffe::ops
