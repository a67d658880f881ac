// Caffe's habits as edges of a graph: blobs that are written in place or share memory, diffs that
// are overwritten, and gradients of parameters that add up.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "caffe/graph/graph.hpp"
#include "caffe/layers/builtin_layer.hpp"

namespace caffe {

/// A layer with its blobs.
struct LayerCall {
  /// Its position in the net.
  int index;
  BuiltinLayer* layer;
  LayerBase::BlobSpan bottoms;
  LayerBase::BlobSpan tops;
  bool runs_backward;
  std::vector<bool> propagate_down;
};

/// Consecutive layers of a net.
using LayerCalls = std::span<const LayerCall>;

/// What becomes of a blob outside the layers that are being lowered. The fields about data speak of
/// all the blobs that share it.
struct BlobUse {
  /// The user may read the data, and change it before the backward pass.
  bool keeps_data = false;
  bool is_read_later = false;
  bool is_overwritten_later = false;
  /// The first layer with a Backward of its own that reads the data, or -1.
  int backward_reader = -1;

  bool keeps_diff = false;
  /// The layer that makes the blob, and the last that writes its diff, or -1.
  int first_writer = 0;
  int last_gradient_writer = -1;
};

struct LoweringRules {
  std::function<BlobUse(const BlobBase&)> use_of;
  /// If not, each blob is a tensor of its own.
  bool fuses_layers = true;
  /// If not, the gradients of a blob's readers are tensors of their own.
  bool fuses_gradient_sums = true;
  /// The backward pass frees what the forward pass left for it.
  bool frees = false;
  /// As far as the forward pass is concerned, which must then be ready for any gradient.
  bool all_parameters_learn = false;
};

/// The nodes of a lowered layer.
struct LayerNodes {
  graph::Id first;
  graph::Id last;
  std::vector<graph::Id> bottoms;
  std::vector<graph::Id> params;
  std::vector<graph::Id> tops;
};

/// By the layers' indices. A layer that runs itself has no entry.
using NodesOfLayers = std::map<int, LayerNodes>;

NodesOfLayers LowerForward(LayerCalls calls, const LoweringRules& rules, graph::Graph& graph);
/// For some of the layers that `graph` was made from.
void LowerBackward(LayerCalls calls, const NodesOfLayers& nodes, const LoweringRules& rules,
                   graph::Graph& graph);

}  // namespace caffe
