#pragma once

#include "caffe/graph/schedule.hpp"

namespace caffe::graph {

/// Turns the nodes that `goal` needs into steps. What works by element or by channel goes into a
/// product's epilogue, or else into as few maps as can be: a value is stored only if an op takes
/// it, or if working it out wherever it is wanted would read more.
Schedule Fuse(Graph graph, const Goal& goal);

}  // namespace caffe::graph
