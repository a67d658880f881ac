#pragma once

#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {

/// In one top. It bounds what a small file can ask of a net that is only being made.
inline constexpr Index kMostExactElements = Index{1} << 26;

/// Runs a layer that has no parameters on the host, in double, and rounds each top to its element
/// type. Throws ConfigError for an integer that a double cannot have got right.
void EvaluateExactly(const LoweredLayer& layer, Blobs bottom, Blobs top);

/// A layer that gives booleans only compares and selects, which floats do exactly for the numbers
/// that they hold. If its values, settings and sizes are all such, this runs it in the fast host's
/// vectors. Otherwise it returns false.
bool TryComparingInFloats(const Context& ctx, const LoweredLayer& layer, Blobs bottom, Blobs top);

}  // namespace caffe
