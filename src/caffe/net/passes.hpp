#pragma once

#include "caffe/layers/lowering/stage.hpp"

namespace caffe {

/// All but those that `CAFFE_DISABLE_PASSES` names. Throws ConfigError for a name that is no pass.
Passes EnabledPasses();

}  // namespace caffe
