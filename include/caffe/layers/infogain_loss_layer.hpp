#pragma once

#include "caffe/layers/softmax_layer.hpp"
#include "caffe/layers/wrapped_layer.hpp"

CAFFE_WRAP_LAYER(InfogainLoss, LossLayer)
