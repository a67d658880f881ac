// Include and exclude rules.
#pragma once

#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// Whether `state` has the rule's phase, a level in its range, all of its stages and none of its
/// `not_stage`s.
bool MeetsRule(const NetState& state, const NetStateRule& rule);

/// Removes the layers that the net's own state rules out.
void FilterLayers(NetParameter& net);

}  // namespace caffe
