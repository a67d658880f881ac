#pragma once

#include "caffe/layers/wrapped_layer.hpp"

CAFFE_WRAP_LAYER(ROIPooling, Layer)
