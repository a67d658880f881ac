#pragma once

#include "caffe/layers/wrapped_layer.hpp"

CAFFE_WRAP_LAYER(Unpooling, Layer)
