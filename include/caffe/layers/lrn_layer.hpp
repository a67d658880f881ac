#pragma once

#include "caffe/layers/eltwise_layer.hpp"
#include "caffe/layers/pooling_layer.hpp"
#include "caffe/layers/power_layer.hpp"
#include "caffe/layers/split_layer.hpp"
#include "caffe/layers/wrapped_layer.hpp"

CAFFE_WRAP_LAYER(LRN, Layer)
