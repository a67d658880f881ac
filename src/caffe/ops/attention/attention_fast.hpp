#pragma once

#include "caffe/ops/attention/attention.hpp"

namespace caffe::ops::fast_host {

void Attend(const Context& ctx, const AttentionCall& call, const Tensor& y);

}  // namespace caffe::ops::fast_host
