// The model that `caffe finetune` starts from.
#pragma once

#include "setup.hpp"

namespace caffe::tools {

/// From -model, -weights and -shape. Its description has the preprocessing for validation: the
/// colours that the model states, or else the custom of its format, and then the flags. That is
/// logged. Throws Error unless it takes pictures, and every layer has weights.
PretrainedNet ReadPretrainedNet();

}  // namespace caffe::tools
