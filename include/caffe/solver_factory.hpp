#pragma once

#include <string>
#include <vector>

#include "caffe/common.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

template <typename Dtype>
class Solver;

/// Makes solvers by the type that their settings name. The caller owns the result. Thread-safe.
template <typename Dtype>
class SolverRegistry {
 public:
  using Creator = Solver<Dtype>* (*)(const SolverParameter&);

  /// A later creator replaces an earlier or a built-in one of the same name.
  static void AddCreator(const std::string& type, Creator creator);
  /// Throws Error, with the nearest known name, if the type is unknown.
  static Solver<Dtype>* CreateSolver(const SolverParameter& param);
  /// The same from a solver file, which errors then name. Without a `snapshot_prefix`, snapshots
  /// are named after the file.
  static Solver<Dtype>* CreateSolver(const std::string& param_file);
  /// Sorted.
  static std::vector<std::string> SolverTypeList();
};

template <typename Dtype>
class SolverRegisterer {
 public:
  SolverRegisterer(const std::string& type, typename SolverRegistry<Dtype>::Creator creator) {
    SolverRegistry<Dtype>::AddCreator(type, creator);
  }
};

}  // namespace caffe

/// Registers `creator<Dtype>` for solvers of type "type".
#define REGISTER_SOLVER_CREATOR(type, creator)                                             \
  static const ::caffe::SolverRegisterer<float> kFloatSolver##type(#type, creator<float>); \
  static const ::caffe::SolverRegisterer<double> kDoubleSolver##type(#type, creator<double>)

/// Registers the class template `typeSolver` for solvers of type "type".
#define REGISTER_SOLVER_CLASS(type)                                                     \
  template <typename Dtype>                                                             \
  ::caffe::Solver<Dtype>* Create##type##Solver(const ::caffe::SolverParameter& param) { \
    return new type##Solver<Dtype>(param);                                              \
  }                                                                                     \
  REGISTER_SOLVER_CREATOR(type, Create##type##Solver)
