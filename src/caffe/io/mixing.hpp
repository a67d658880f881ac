// Mixup and CutMix.
#pragma once

#include "caffe/core/random.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe::io {

/// Throws ConfigError.
void CheckMixing(const MixParameter& settings);

/// Brings some of `other`, which has the same shape, into `image`. Returns how much of the result
/// is still its own, from 0 to 1.
double Mix(const MixParameter& settings, RandomSequence random, const Datum& other, Datum& image);

}  // namespace caffe::io
