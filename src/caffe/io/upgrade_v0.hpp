#pragma once

#include "caffe/proto/caffe.pb.h"

namespace caffe::io {

/// Turns the oldest dialect, `layers { layer { type: "conv" ... } }`, into V1, and returns whether
/// there was any of it. A "padding" layer becomes the `pad` of the layers that read it.
bool UpgradeV0ToV1(NetParameter& net);

}  // namespace caffe::io
