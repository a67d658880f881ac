// What several passes ask of layers and do to steps.
#pragma once

#include "caffe/net/plan.hpp"

namespace caffe {

/// Whether two layers, neither of which reads a top of the other, may run in either order.
bool AreIndependent(const PlanInputs& inputs, int one, int other);

/// Whether the step has a group, or is a lone linear layer, which can be given one.
bool CanBeGroup(const PlanInputs& inputs, const Step& step);
/// The step's group, which is made if need be.
FusedGroup& AsGroup(const PlanInputs& inputs, Step& step);

}  // namespace caffe
