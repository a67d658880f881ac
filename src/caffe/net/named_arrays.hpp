// Between a net's inputs and outputs and its caller's arrays.
#pragma once

#include <map>
#include <string>

#include "caffe/host_array.hpp"
#include "caffe/net/graph.hpp"

namespace caffe {

using NamedArrays = std::map<std::string, HostArray>;

/// Row-major elements that stay their owner's, in the C++ type that a HostArray has for `type`.
struct ArrayView {
  ElementType type;
  Shape shape;
  const void* elements;
};
using NamedViews = std::map<std::string, ArrayView>;

NamedViews ViewsOf(const NamedArrays& arrays);

/// Gives each input the shape and the values of the array of its name. Throws ConfigError for one
/// that is missing or surplus, or that its input cannot hold.
void FeedInputs(const NamedViews& arrays, const NetGraph& graph);
NamedArrays CopyOutputs(const NetGraph& graph);

}  // namespace caffe
