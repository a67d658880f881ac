#pragma once

#include <unordered_map>
#include <vector>

#include "caffe/layers/lowering/layer_calls.hpp"
#include "caffe/net/graph.hpp"

namespace caffe {

/// Which layers of a net need each blob, and which blobs the user does.
class BlobUses {
 public:
  /// `wanted` has a flag for each blob that the user will read. Those that the net itself needs are
  /// kept too.
  BlobUses(const NetGraph& graph, std::vector<bool> wanted);

  bool keeps_data(int blob) const { return data_[roots_[blob]].is_kept; }
  bool keeps_diff(int blob) const { return keeps_diff_[blob]; }
  bool keeps_all() const;

  /// As a stage that ends with `last_layer` sees it.
  BlobUse Of(const BlobBase& blob, int last_layer) const;

 private:
  /// Layers, or -1.
  struct DataUse {
    bool is_kept = false;
    int last_read = -1;
    int last_write = -1;
    int backward_reader = -1;
  };

  void Note(const NetGraph& graph, int layer);

  std::unordered_map<const BlobBase*, int> ids_;
  /// For each blob, the earliest whose data it shares, or else itself. Diffs are not shared.
  std::vector<int> roots_;
  std::vector<DataUse> data_;
  std::vector<bool> keeps_diff_;
  std::vector<int> first_writers_;
  std::vector<int> last_gradient_writers_;
};

}  // namespace caffe
