// Where a graph meets the arrays of blobs. None of these moves an element unless it must.
#pragma once

#include "caffe/graph/op.hpp"

namespace caffe::graph {

/// Each step that needs the value reads the array itself, so the graph must not write it later.
Value LoadInPlace(Graph& graph, Array& array);
/// The same for an array that the graph never writes. If it `is_steady`, work that depends on
/// nothing else is done only when it has changed.
Value LoadParameter(Graph& graph, Array& array, bool is_steady);
/// The array's values at this point. It may then be discarded and, with `is_overwritten`, written.
Value LoadNow(Graph& graph, Array& array, bool is_overwritten);

void Store(Array& array, Value value);
void StoreZeros(Graph& graph, Array& array);
void Discard(Graph& graph, Array& array);

/// The same value as a tensor of its own, across which nothing fuses.
Value Materialize(Value value);
/// What runs a Kind::kReshape.
std::shared_ptr<const Op> ReshapeOp();

}  // namespace caffe::graph
