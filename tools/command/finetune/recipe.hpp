// The plain files that `caffe finetune` trains from.
#pragma once

#include <filesystem>

#include "plan.hpp"

namespace caffe::tools {

/// The names of a run's files in its folder.
inline constexpr const char* kTuningSolverFile = "solver.prototxt";
inline constexpr const char* kTuningBestFile = "best.caffemodel";
inline constexpr const char* kTuningMetricsFile = "metrics.jsonl";

/// Throws ConfigError for a flag of the recipe that cannot be right.
void CheckRecipeFlags();

/// Writes the nets for training and for inference, the weights to start from, and the solver, as
/// the flags ask. Takes the layers out of `plan`.
void WriteRecipe(const std::filesystem::path& folder, TuningPlan& plan);

}  // namespace caffe::tools
