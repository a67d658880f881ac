#pragma once

#include <filesystem>

#include "setup.hpp"

namespace caffe::tools {

/// Draws the curves of the run in `folder`, which -output names. For a classifier, also runs the
/// best weights on the validation pictures, logs their accuracy and writes their confusion matrix.
void ReportFinetuning(const std::filesystem::path& folder, const FinetuneSetup& setup);

}  // namespace caffe::tools
