#pragma once

#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// Copies a net, with a Split layer after each top that has several uses, as Net itself does.
void InsertSplits(const NetParameter& param, NetParameter* param_split);

}  // namespace caffe
