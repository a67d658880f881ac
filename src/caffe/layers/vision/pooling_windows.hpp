// What Pooling, SPP and LRN share: from Caffe's settings to a pooling problem.
#pragma once

#include <map>

#include "caffe/ops/pool/pool.hpp"
#include "caffe/ops/resample/taps.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// Throws ConfigError if the settings contradict each other, or do not suit a bottom of this shape.
ops::PoolProblem PoolProblemFor(const PoolingParameter& settings, Phase phase, const Shape& bottom);

/// Each spatial axis of images, if the settings ask for an average that ops::Pool does not take.
std::map<int, ops::AxisTaps> UnevenAverageFor(const PoolingParameter& settings,
                                              const ops::PoolProblem& problem);

Shape PooledShape(const ops::PoolProblem& problem, const Shape& bottom);

}  // namespace caffe
