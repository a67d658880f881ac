// Between values of samples x channels x ... and those with one channel for all.
#pragma once

#include "caffe/graph/op.hpp"
#include "caffe/ops/reduce/reduce.hpp"

namespace caffe::graph {

Value SumOverChannels(Value x, ops::Summand summand = ops::Summand::kValue);
Value RepeatOverChannels(Value x, Index channels);

}  // namespace caffe::graph
