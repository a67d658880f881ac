#pragma once

#include <string_view>

#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// Whether the type is ImageMaskData, or a fork's name for it.
bool GivesMasks(std::string_view type);

/// An equal layer whose settings are all in `image_data_param` and `transform_param`.
LayerParameter PlainMaskSettings(LayerParameter layer);

}  // namespace caffe
