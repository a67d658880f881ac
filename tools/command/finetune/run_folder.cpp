#include "run_folder.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "caffe/base/error.hpp"

namespace caffe::tools {

RunFolder::RunFolder(std::filesystem::path path) : path_(std::move(path)) {
  if (path_.string().find(',') != std::string::npos) {
    throw ConfigError("-output has a comma, which a solver takes to part the names of files");
  }
  if (exists(path_) && !(is_directory(path_) && std::filesystem::is_empty(path_))) {
    throw FileError(
        "{}: is not an empty folder. Choose another; or to go on with a run that is there: "
        "caffe train -solver {} -snapshot latest",
        path_.string(), (path_ / kSolver).string());
  }
  is_new_ = create_directories(path_);
}

RunFolder::~RunFolder() {
  std::error_code ignored;
  const std::vector<std::filesystem::path> files(
      std::filesystem::directory_iterator(path_, ignored), {});
  const auto is_trained = [](const std::filesystem::path& file) {
    return file.extension() == ".solverstate" || file.filename() == kBestWeights;
  };
  if (std::ranges::any_of(files, is_trained)) return;
  for (const char* name : {kSolver, kTrainingNet, kDeployNet, kStartingWeights, kLabelMap,
                           kTrainingDatabase, kValidationDatabase, kMetrics}) {
    remove_all(path_ / name, ignored);
  }
  if (is_new_) remove(path_, ignored);
}

}  // namespace caffe::tools
