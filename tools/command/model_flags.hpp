// The flags that name a trained model, and that add to what it says of itself or overrule that.
#pragma once

#include <gflags/gflags.h>

#include "caffe/base/shape.hpp"
#include "caffe/model/trained_model.hpp"

DECLARE_string(labels);

namespace caffe::tools {

/// From -weights and -model, in the state that the flags ask for.
TrainedModel ReadNamedModel();

/// The colours that torchvision's and timm's nets mostly want: ImageNet's statistics, in RGB.
Preprocessing CustomOfPyTorch(Index channels);

bool NamesPreprocessing();
/// Applies those of -rgb, -mean, -scale, -std and -short_side that are given, and makes the result
/// suit `input`, a batch of pictures.
void ApplyPreprocessingFlags(const Shape& input, Preprocessing& settings);

/// Applies those flags and -labels to the net's description. If that has no preprocessing, they
/// start from pictures that are only stretched.
void DescribeByFlags(Net<float>& net);

}  // namespace caffe::tools
