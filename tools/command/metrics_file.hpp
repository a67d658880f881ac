#pragma once

#include <chrono>
#include <string>

#include "caffe/solver/training_listener.hpp"
#include "record_file.hpp"

namespace caffe::tools {

/// Writes each report as a line of JSON, with the fields that docs/command-line.md lists.
class MetricsFile final : public TrainingListener {
 public:
  /// For a run that starts at `first_iteration`. Of the records that the file has, it keeps those
  /// that such a run does not write again. If there are others, the file as it was is kept aside.
  /// Throws FileError if it holds anything but records.
  MetricsFile(const std::string& path, int first_iteration);

  void OnReport(const TrainingReport& report) override;
  void BeforeSnapshot() override { file_.Sync(); }

 private:
  /// The time of the last record kept.
  double earlier_seconds_;
  RecordFile file_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace caffe::tools
