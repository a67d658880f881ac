#pragma once

#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// Puts a Split layer, named BLOB_LAYER_TOPINDEX_split, after each top that has several uses, and
/// gives use K its own blob, named like the layer with _K added. A loss weight is the first use.
void InsertSplits(NetParameter& net);

}  // namespace caffe
