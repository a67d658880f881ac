#pragma once

#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// Whether a layer of type BN is PSPNet's, and not SegNet's. Throws ConfigError if that is unclear.
bool KeepsMovingAverages(const LayerParameter& layer);

}  // namespace caffe
