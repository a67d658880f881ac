// Its offsets follow from the layers before it, so only a net can set this layer up.
#pragma once

#include "caffe/layers/wrapped_layer.hpp"

CAFFE_WRAP_LAYER(AutoCrop, Layer)
