#pragma once

#include <string>
#include <vector>

#include "caffe/common.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

template <typename Dtype>
class Solver;

/// Makes solvers by the type that their settings name. The caller owns the result.
template <typename Dtype>
class SolverRegistry {
 public:
  /// Throws Error, with the nearest known name, if the type is unknown.
  static Solver<Dtype>* CreateSolver(const SolverParameter& param);
  /// The same from a solver file, which errors then name. Without a `snapshot_prefix`, snapshots
  /// are named after the file.
  static Solver<Dtype>* CreateSolver(const std::string& param_file);
  /// Sorted.
  static std::vector<std::string> SolverTypeList();
};

}  // namespace caffe
