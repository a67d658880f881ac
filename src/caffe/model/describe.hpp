// What a training run knows about the use of its weights.
#pragma once

#include "caffe/net/graph.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// `trained` is the training net's definition. `tested` is that of the first test net, or else the
/// training net's again, and `graph` is built from it. The data is looked at, so a part that cannot
/// be found out is left out with a warning. What the definitions state themselves is kept.
ModelDescription DescribeTraining(const NetParameter& trained, const NetParameter& tested,
                                  const NetGraph& graph);

}  // namespace caffe
