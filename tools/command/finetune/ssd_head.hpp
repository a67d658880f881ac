#pragma once

#include <string>
#include <vector>

#include "setup.hpp"

namespace caffe::tools {

/// Gives `setup` the layers of a pretrained SSD, with scores for `setup.classes`, the first of
/// which is the background; and then its loss and its test. A class that the SSD knows by name
/// keeps its filters, and a new one starts from the mean of the old ones', which already tells
/// objects from the background. Throws ConfigError if the net is not built like an SSD.
void ReplaceSsdHeads(PretrainedNet pretrained, FinetuneSetup& setup);

}  // namespace caffe::tools
