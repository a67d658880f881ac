// A net as Caffe defines it: layers in order, wired by blobs, with the gradients that are wanted.
#pragma once

#include <boost/shared_ptr.hpp>
#include <map>
#include <string>
#include <vector>

#include "caffe/core/variable.hpp"
#include "caffe/layer.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// Makes the typed objects of a Net<Dtype>.
struct NetParts {
  boost::shared_ptr<LayerBase> (*make_layer)(const LayerParameter& settings);
  boost::shared_ptr<BlobBase> (*make_blob)();
  /// False for a type that a program or a plug-in has taken over.
  bool (*is_builtin)(const std::string& type);
};

/// Layers `first` to `last`, both included.
struct LayerSpan {
  int first;
  int last;

  bool Contains(int layer) const { return first <= layer && layer <= last; }
  bool operator==(const LayerSpan&) const = default;
};

/// A layer in its place in the graph.
struct Node {
  boost::shared_ptr<LayerBase> layer;
  std::vector<int> bottom_ids;
  std::vector<int> top_ids;
  std::vector<BlobBase*> bottoms;
  std::vector<BlobBase*> tops;
  /// The position in ParamTable::all of its first parameter.
  int first_param = 0;

  /// Whether a top is the bottom in the same position.
  bool is_in_place(int top) const {
    return top < std::ssize(bottom_ids) && bottom_ids[top] == top_ids[top];
  }
};

/// The parameters of a net, in the forms that Net's accessors give them.
struct ParamTable {
  /// Every layer's parameters in turn. The next three run parallel to it.
  std::vector<Variable*> all;
  /// The position of the parameter whose data and diff this one shares, or -1.
  std::vector<int> owners;
  /// The position in `learnable` of this parameter, or of its owner.
  std::vector<int> learnable_ids;
  std::vector<std::string> display_names;
  std::map<std::string, int> by_name;

  /// Those that share no other's. The multipliers run parallel to it.
  std::vector<Variable*> learnable;
  std::vector<float> lr_mult;
  std::vector<float> decay_mult;
  std::vector<bool> has_lr_mult;
  std::vector<bool> has_decay_mult;
};

/// A top that counts in the net's loss, as `weight` times the sum of its elements.
struct LossTerm {
  int layer;
  int blob;
  double weight;
  Variable* values;
};

/// Layers and blobs are named by their positions. Splits have been inserted, so each value that a
/// layer writes has at most one reader.
struct NetGraph {
  std::string name;
  /// The file that errors name; may be empty.
  std::string source;
  Phase phase = TEST;
  /// Goes into the files of its weights.
  ModelDescription description;

  std::vector<Node> nodes;
  std::vector<std::string> layer_names;
  std::map<std::string, int> layer_index;
  std::vector<bool> layer_need_backward;
  std::vector<std::vector<bool>> bottom_need_backward;

  std::vector<boost::shared_ptr<BlobBase>> blobs;
  std::vector<std::string> blob_names;
  std::map<std::string, int> blob_index;
  std::vector<double> blob_loss_weights;
  std::vector<int> inputs;
  /// The blobs that no layer reads, sorted by name.
  std::vector<int> outputs;

  ParamTable params;
  std::vector<LossTerm> loss_terms;

  int num_layers() const { return static_cast<int>(nodes.size()); }
  int num_blobs() const { return static_cast<int>(blobs.size()); }
  LayerSpan all_layers() const { return {0, num_layers() - 1}; }
  Variable& blob(int id) const { return blobs[id]->variable(); }
  /// `FILE: layer "name" (Type)`, to go before the message of an error.
  std::string PlaceOf(int layer) const;

  /// Calls `action`. An Error that escapes it gets the layer's place before its message.
  template <typename Action>
  void InLayer(int layer, const Action& action) const {
    try {
      action();
    } catch (Error& error) {
      error.AddContext(PlaceOf(layer));
      throw;
    }
  }
};

/// Upgrades and filters `definition`, inserts splits, and creates and sets up every layer.
NetGraph BuildGraph(NetParameter definition, const NetParts& parts, const std::string& source);

}  // namespace caffe
