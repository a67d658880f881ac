#pragma once

#include <cstdint>
#include <vector>

#include "caffe/layers/lowering/layer_calls.hpp"

namespace caffe {

/// What a program may change between two passes that makes layers reshape, or need another stage:
/// shapes, which blobs share memory, folded values, and the parameters' blobs and whether they
/// learn. It is laid out flat and has each blob once, so that it takes a small part of the time of
/// asking each layer. The layers and their bottoms and tops outlive it.
class CallsSnapshot {
 public:
  explicit CallsSnapshot(LayerCalls calls);

  /// Whether all that is as it was.
  bool IsCurrent() const;

 private:
  struct ArrayState {
    const Array* array;
    const void* identity;
    /// 0 if the values do not matter.
    std::uint64_t version;
    Shape shape;
  };
  struct ParamState {
    const BuiltinLayer* layer;
    int index;
    bool learns;
    ArrayState values;
  };

  static ArrayState StateOf(const Array& array, bool values_matter);
  static bool IsUnchanged(const ArrayState& state);

  std::vector<ArrayState> blobs_;
  std::vector<ParamState> params_;
};

}  // namespace caffe
