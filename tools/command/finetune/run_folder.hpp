#pragma once

#include <filesystem>

namespace caffe::tools {

/// The folder of `caffe finetune`, which was empty. If the run ends before it has trained anything,
/// it is left so again, and the same command can follow once its mistake is mended.
class RunFolder {
 public:
  static constexpr const char* kSolver = "solver.prototxt";
  static constexpr const char* kTrainingNet = "train_val.prototxt";
  static constexpr const char* kDeployNet = "deploy.prototxt";
  static constexpr const char* kStartingWeights = "start.caffemodel";
  static constexpr const char* kLabelMap = "labelmap.prototxt";
  static constexpr const char* kTrainingDatabase = "train_lmdb";
  static constexpr const char* kValidationDatabase = "val_lmdb";
  static constexpr const char* kMetrics = "metrics.jsonl";
  static constexpr const char* kBestWeights = "best.caffemodel";

  /// Creates it if need be. Throws Error unless it is empty, and a solver can name it.
  explicit RunFolder(std::filesystem::path path);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  bool is_new_ = false;
};

}  // namespace caffe::tools
