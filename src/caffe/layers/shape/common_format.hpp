#pragma once

#include <vector>

#include "caffe/layers/builtin_layer.hpp"

namespace caffe {

inline std::vector<const Array*> DataOf(Blobs blobs) {
  std::vector<const Array*> arrays(blobs.size());
  for (int i = 0; i < blobs.size(); ++i) arrays[i] = &blobs[i].data();
  return arrays;
}

/// The format in which to work on one or more arrays together: channels-last if any of them is, and
/// the narrowest of their types. The layers that leave such formats are the ones that want them.
inline Format CommonFormat(const Context& ctx, const std::vector<const Array*>& arrays) {
  Format common = arrays.front()->format(ctx);
  for (const Array* array : arrays) {
    const Format format = array->format(ctx);
    if (format.layout == Layout::kChannelsLast) common.layout = format.layout;
    if (SizeOf(format.type) < SizeOf(common.type)) common.type = format.type;
  }
  return common;
}

}  // namespace caffe
