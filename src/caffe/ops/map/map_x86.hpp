// A map's cheap primitives as x86-64 machine code. Interpreted, each would be a pass over the
// block, during which nothing is fetched from memory.
#pragma once

#include <vector>

#include "caffe/ops/map/map_program.hpp"

namespace caffe::ops {

/// Consecutive instructions of a program.
struct MapStage {
  static constexpr Index kLanes = 8;

  size_t first;
  size_t last;
  /// If not null, it runs them on the first `bytes` of each place, and gives the bits that the
  /// vector loops would. `bytes` is of one or more times kLanes floats. It needs AVX2 and FMA, and
  /// lasts as long as the thread that compiled it.
  void (*loop)(float* const* places, Index bytes) = nullptr;
};

/// Stages for all the instructions. None has a loop on other processors, or where the system allows
/// no code to be generated.
std::vector<MapStage> CompileStages(const MapProgram& program);

}  // namespace caffe::ops
