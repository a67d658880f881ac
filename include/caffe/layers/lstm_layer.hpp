#pragma once

#include "caffe/layers/wrapped_layer.hpp"

CAFFE_WRAP_LAYER(LSTM, Layer)
CAFFE_WRAP_LAYER(LSTMUnit, Layer)
CAFFE_WRAP_LAYER(Lstm, Layer)
