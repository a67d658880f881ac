#pragma once

#include "caffe/layers/wrapped_layer.hpp"
#include "caffe/util/bbox_util.hpp"

CAFFE_WRAP_LAYER(DetectionOutput, Layer)
