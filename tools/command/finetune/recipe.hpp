// The plain files that `caffe finetune` trains from.
#pragma once

#include <filesystem>

#include "setup.hpp"

namespace caffe::tools {

/// Throws ConfigError for a flag of the recipe that cannot be right.
void CheckRecipeFlags();

/// Writes the nets for training and for inference, the weights to start from, and the solver, as
/// the flags ask. Takes the layers out of `setup`.
void WriteRecipe(const std::filesystem::path& folder, FinetuneSetup& setup);

}  // namespace caffe::tools
