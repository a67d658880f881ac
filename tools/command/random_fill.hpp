// Values that let a net be timed without its data or its weights.
#pragma once

#include "caffe/net/graph.hpp"

namespace caffe::tools {

/// Gives a float net's inputs values in [-1, 1), or valid indices where a layer reads labels.
/// DummyData's tops of zeros count as inputs.
void FillInputs(const NetGraph& graph);

/// Gives random values to matrices and filters that their fillers left at zero, and unit variance
/// to BatchNorm. Zeros and overflowed values would run at another speed than real ones.
void FillUntrainedParameters(const NetGraph& graph);

}  // namespace caffe::tools
