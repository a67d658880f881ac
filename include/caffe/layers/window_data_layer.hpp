#pragma once

#include "caffe/layers/base_data_layer.hpp"
#include "caffe/layers/wrapped_layer.hpp"

CAFFE_WRAP_LAYER(WindowData, Layer)
