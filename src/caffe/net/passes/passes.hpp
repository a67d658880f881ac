// The passes, in the order in which they run. Each leaves a plan that is valid without the others.
#pragma once

#include "caffe/net/plan.hpp"

namespace caffe {

/// Replaces chains of [Linear] [BatchNorm] [Scale] [Sum] [Rectifier] [MaxPool] by fused groups.
void FuseLayers(const PlanInputs& inputs, Plan& plan);

/// Lets the groups that compute a Concat's bottoms write into its top instead.
void ConcatenateInPlace(const PlanInputs& inputs, Plan& plan);

/// Lets the readers of a Split's tops add to each other's gradients, which leaves the Split little
/// or nothing to sum.
void ChainGradientSums(const PlanInputs& inputs, Plan& plan);

/// Frees each value that is not kept after its last use, so that the pool reuses its buffer.
void FreeDeadValues(const PlanInputs& inputs, Plan& plan);

}  // namespace caffe
