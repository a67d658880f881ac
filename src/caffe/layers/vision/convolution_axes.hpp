// Reads the geometry of `convolution_param`, which Convolution, Deconvolution and Im2col share.
#pragma once

#include <vector>

#include "caffe/ops/conv/conv.hpp"

namespace caffe {

class ConvolutionParameter;

/// The axes of a convolution whose input has the spatial extents `inputs`.
/// Throws ConfigError if the settings contradict each other or the kernel does not fit.
///
/// Where one end of an axis has more padding, the axis's `input` includes the surplus.
std::vector<ops::ConvAxis> AxesFromInputs(const ConvolutionParameter& settings,
                                          const Shape& inputs);
/// For each axis, the part of that surplus which comes first.
Shape LeadingSurplus(const ConvolutionParameter& settings, const Shape& inputs);

/// The same for the smallest input that gives the extents `outputs`, and `output_pad` more: a
/// deconvolution's top.
std::vector<ops::ConvAxis> AxesFromOutputs(const ConvolutionParameter& settings,
                                           const Shape& outputs);

}  // namespace caffe
