// What Pooling, SPP and LRN share: from Caffe's settings to a pooling problem.
#pragma once

#include "caffe/ops/pool/pool.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// Throws ConfigError if the settings contradict each other, or do not suit a bottom of this shape.
ops::PoolProblem PoolProblemFor(const PoolingParameter& settings, Phase phase, const Shape& bottom);

Shape PooledShape(const ops::PoolProblem& problem, const Shape& bottom);

}  // namespace caffe
