// caffe finetune: writes a net and a solver for a user's pictures, and runs `caffe train` on them.
#include <fmt/ranges.h>

#include <filesystem>
#include <utility>

#include "../../number_list.hpp"
#include "../command.hpp"
#include "../net_flags.hpp"
#include "../output_flags.hpp"
#include "caffe/base/error.hpp"
#include "caffe/net/unfilled_layers.hpp"
#include "caffe/solver/parallel/mpi_ranks.hpp"
#include "pretrained.hpp"
#include "recipe.hpp"
#include "report.hpp"
#include "run_folder.hpp"

DECLARE_string(solver);
DECLARE_string(metrics);
DEFINE_string(data, "",
              "A folder for each class; an SSD's annotated pictures; to quantize, a database too.");
DEFINE_string(validation, "0.2", "The share of the pictures to hold back, or a folder of others.");

namespace caffe::tools {
namespace {

FinetuneData NamedFinetuneData() {
  if (FLAGS_data.empty()) throw ConfigError("this command needs -data FOLDER. Add -help for more");
  if (std::error_code absent; !std::filesystem::is_directory(FLAGS_data, absent)) {
    throw FileError("{}: is not a folder", FLAGS_data);
  }
  if (std::error_code absent; std::filesystem::is_directory(FLAGS_validation, absent)) {
    return {.folder = FLAGS_data, .validation_folder = FLAGS_validation};
  }
  const std::optional<std::vector<float>> share = ParseNumbers<float>(FLAGS_validation);
  if (!share || share->size() != 1 || !(share->front() > 0 && share->front() < 1)) {
    throw ConfigError(R"(-validation is "{}", but takes a share between 0 and 1, or a folder)",
                      FLAGS_validation);
  }
  return {.folder = FLAGS_data, .share = share->front()};
}

FinetuneSetup SetUpFinetuning(FinetuneData data, const std::filesystem::path& folder) {
  PretrainedNet pretrained = ReadPretrainedNet();
  data.preprocessing = pretrained.description.preprocessing();
  const bool detects = pretrained.detects();
  for (const char* flag : {"annotations", "labels"}) {
    if (detects || !IsFlagGiven(flag)) continue;
    throw ConfigError("-{} is for an SSD, but this net is a classifier, whose classes are folders",
                      flag);
  }
  FinetuneSetup setup = detects ? SetUpDetector(std::move(pretrained), data, folder)
                                : SetUpClassifier(std::move(pretrained), data);
  if (setup.training_pictures == 0 || setup.validation_pictures.empty()) {
    throw FileError("{}: has too few pictures to hold some back. Add more, or change -validation",
                    data.folder);
  }
  LOG(INFO) << fmt::format("{} pictures to train on and {} to validate on, of {} classes: {}",
                           setup.training_pictures, setup.validation_pictures.size(),
                           setup.classes.size(), QuoteSome(setup.classes));
  return setup;
}

void Finetune() {
  if (LaunchedRanks() != nullptr) {
    throw ConfigError(
        "`caffe finetune` is one process. Under MPI, run `caffe train` on its solver");
  }
  CheckRecipeFlags();
  const FinetuneData data = NamedFinetuneData();
  if (FLAGS_output.empty()) throw ConfigError("this command needs -output FOLDER");
  const RunFolder folder(FLAGS_output);
  FinetuneSetup setup = SetUpFinetuning(data, folder.path());
  WriteRecipe(folder.path(), setup);

  FLAGS_solver = folder.path() / RunFolder::kSolver;
  FLAGS_metrics = folder.path() / RunFolder::kMetrics;
  FLAGS_weights.clear();
  LOG(INFO) << fmt::format("Running: caffe train -solver {} -metrics {}", FLAGS_solver,
                           FLAGS_metrics);
  TrainCommand().run();
  ReportFinetuning(folder.path(), setup);
}

}  // namespace

Command FinetuneCommand() {
  return {"finetune",
          "Trains a pretrained classifier or SSD on your own pictures.",
          "-model FILE [-weights FILE] -data FOLDER -output FOLDER [-epochs N] [-gpu N]",
          {"model",  "weights", "data",        "output",      "epochs", "validation", "batch",
           "lr",     "freeze",  "mirror",      "seed",        "shape",  "rgb",        "mean",
           "scale",  "std",     "short_side",  "annotations", "labels", "gpu",        "precision",
           "engine", "threads", "tensorboard", "level",       "stage",  "plugin"},
          Finetune,
          "caffe finetune -model resnet18.onnx -data photos -output tuned -epochs 10 -gpu 0"};
}

}  // namespace caffe::tools
