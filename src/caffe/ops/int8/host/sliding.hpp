#pragma once

#include "caffe/ops/int8/host/plan.hpp"
#include "caffe/ops/int8/int8.hpp"

namespace caffe::ops::int8::host {

/// For a plan of the method kSliding.
void ConvolveBySliding(const Context& ctx, const Plan& plan, const ProductCall& call);

}  // namespace caffe::ops::int8::host
