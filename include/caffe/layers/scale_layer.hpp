#pragma once

#include "caffe/layers/bias_layer.hpp"
#include "caffe/layers/wrapped_layer.hpp"

CAFFE_WRAP_LAYER(Scale, Layer)
