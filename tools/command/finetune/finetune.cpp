// caffe finetune: writes a net and a solver for a user's pictures, and runs `caffe train` on them.
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "../../number_list.hpp"
#include "../command.hpp"
#include "../output_flags.hpp"
#include "caffe/base/error.hpp"
#include "caffe/net/unfilled_layers.hpp"
#include "caffe/solver/parallel/mpi_ranks.hpp"
#include "pretrained.hpp"
#include "recipe.hpp"
#include "report.hpp"

DECLARE_string(solver);
DECLARE_string(metrics);
DEFINE_string(data, "",
              "A folder for each class; an SSD's annotated pictures; to quantize, a database too.");
DEFINE_string(validation, "0.2", "The share of the pictures to hold back, or a folder of others.");

namespace caffe::tools {
namespace {

/// A folder that was empty. If the run ends before it has trained anything, it is left so again,
/// and the same command can follow once its mistake is mended.
class RunFolder {
 public:
  explicit RunFolder(std::filesystem::path path) : path_(std::move(path)) {
    if (path_.string().find(',') != std::string::npos) {
      throw ConfigError("-output has a comma, which a solver takes to part the names of files");
    }
    if (exists(path_) && !(is_directory(path_) && std::filesystem::is_empty(path_))) {
      throw FileError(
          "{}: is not an empty folder. Choose another; or to go on with a run that is there: "
          "caffe train -solver {} -snapshot latest",
          path_.string(), (path_ / kTuningSolverFile).string());
    }
    is_new_ = create_directories(path_);
  }
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  ~RunFolder() {
    std::error_code ignored;
    const std::vector<std::filesystem::path> files(
        std::filesystem::directory_iterator(path_, ignored), {});
    const auto is_trained = [](const std::filesystem::path& file) {
      return file.extension() == ".solverstate" || file.filename() == kTuningBestFile;
    };
    if (std::ranges::any_of(files, is_trained)) return;
    for (const char* name : kTuningInputFiles) remove_all(path_ / name, ignored);
    if (is_new_) remove(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  static constexpr const char* kTuningInputFiles[] = {
      kTuningSolverFile,  kTuningMetricsFile,  "train_val.prototxt", "deploy.prototxt",
      "start.caffemodel", "labelmap.prototxt", "train_lmdb",         "val_lmdb"};

  std::filesystem::path path_;
  bool is_new_ = false;
};

TuningData NamedTuningData() {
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

TuningPlan PlanTuning(TuningData data, const std::filesystem::path& folder) {
  PretrainedNet pretrained = ReadPretrainedNet();
  data.preprocessing = pretrained.description.preprocessing();
  const bool detects = pretrained.detects();
  for (const char* flag : {"annotations", "labels"}) {
    if (detects || !IsFlagGiven(flag)) continue;
    throw ConfigError("-{} is for an SSD, but this net is a classifier, whose classes are folders",
                      flag);
  }
  TuningPlan plan = detects ? PlanDetector(std::move(pretrained), data, folder)
                            : PlanClassifier(std::move(pretrained), data);
  if (plan.training_pictures == 0 || plan.validation_pictures.empty()) {
    throw FileError("{}: has too few pictures to hold some back. Add more, or change -validation",
                    data.folder);
  }
  LOG(INFO) << fmt::format("{} pictures to train on and {} to validate on, of {} classes: {}",
                           plan.training_pictures, plan.validation_pictures.size(),
                           plan.classes.size(), QuoteSome(plan.classes));
  return plan;
}

void Finetune() {
  if (LaunchedRanks() != nullptr) {
    throw ConfigError(
        "`caffe finetune` is one process. Under MPI, run `caffe train` on its solver");
  }
  CheckRecipeFlags();
  const TuningData data = NamedTuningData();
  if (FLAGS_output.empty()) throw ConfigError("this command needs -output FOLDER");
  const RunFolder folder(FLAGS_output);
  TuningPlan plan = PlanTuning(data, folder.path());
  WriteRecipe(folder.path(), plan);

  FLAGS_solver = folder.path() / kTuningSolverFile;
  FLAGS_metrics = folder.path() / kTuningMetricsFile;
  FLAGS_weights.clear();
  LOG(INFO) << fmt::format("Running: caffe train -solver {} -metrics {}", FLAGS_solver,
                           FLAGS_metrics);
  TrainCommand().run();
  ReportTuning(folder.path(), plan);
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
