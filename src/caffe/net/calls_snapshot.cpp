#include "caffe/net/calls_snapshot.hpp"

#include <algorithm>
#include <unordered_set>

namespace caffe {

CallsSnapshot::CallsSnapshot(LayerCalls calls) {
  std::unordered_set<const BlobBase*> seen;
  for (const LayerCall& call : calls) {
    for (const LayerBase::BlobSpan blobs : {call.bottoms, call.tops}) {
      for (const BlobBase* blob : blobs) {
        if (!seen.insert(blob).second) continue;
        blobs_.push_back(StateOf(blob->variable().data(), blob->variable().is_folded()));
      }
    }
    const BuiltinLayer& layer = *call.layer;
    for (int i = 0; i < layer.num_params(); ++i) {
      params_.push_back(
          {&layer, i, layer.learns(i), StateOf(layer.param(i).data(), layer.is_folded())});
    }
  }
}

CallsSnapshot::ArrayState CallsSnapshot::StateOf(const Array& array, bool values_matter) {
  return {&array, array.identity(), values_matter ? array.version() : 0, array.shape()};
}

bool CallsSnapshot::IsUnchanged(const ArrayState& state) {
  const Array& array = *state.array;
  return array.identity() == state.identity && array.shape() == state.shape &&
         (state.version == 0 || array.version() == state.version);
}

bool CallsSnapshot::IsCurrent() const {
  // A parameter's blob may be gone, so its array is looked at only if it is still the layer's.
  const auto is_same_param = [](const ParamState& param) {
    const BuiltinLayer& layer = *param.layer;
    return param.index < layer.num_params() &&
           &layer.param(param.index).data() == param.values.array &&
           layer.learns(param.index) == param.learns && IsUnchanged(param.values);
  };
  return std::ranges::all_of(blobs_, IsUnchanged) && std::ranges::all_of(params_, is_same_param);
}

}  // namespace caffe
