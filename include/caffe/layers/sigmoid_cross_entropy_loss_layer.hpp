#pragma once

#include "caffe/layers/sigmoid_layer.hpp"
#include "caffe/layers/wrapped_layer.hpp"

CAFFE_WRAP_LAYER(SigmoidCrossEntropyLoss, LossLayer)
