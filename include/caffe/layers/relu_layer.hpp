#pragma once

#include "caffe/layers/neuron_layer.hpp"
#include "caffe/layers/wrapped_layer.hpp"

CAFFE_WRAP_LAYER(ReLU)
