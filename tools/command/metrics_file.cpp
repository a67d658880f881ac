#include "metrics_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <optional>

#include "caffe/base/error.hpp"
#include "caffe/base/text_escapes.hpp"
#include "caffe/io/file_contents.hpp"
#include "caffe/io/replaced_files.hpp"

namespace caffe::tools {
namespace {

constexpr std::string_view kMetricsRecordStart = R"({"iteration": )";

/// An output with several elements becomes a list.
std::string JsonOfOutputs(const std::vector<Score>& scores) {
  std::vector<std::string> members;
  for (auto score = scores.begin(); score != scores.end();) {
    const std::string& name = score->name;
    std::vector<std::string> values;
    for (; score != scores.end() && score->name == name; ++score) {
      values.push_back(JsonNumber(score->value));
    }
    members.push_back(
        JsonString(name) + ": " +
        (values.size() == 1 ? values[0] : fmt::format("[{}]", fmt::join(values, ", "))));
  }
  return fmt::format("{{{}}}", fmt::join(members, ", "));
}

struct MetricsRecord {
  double iteration;
  double seconds;
};

std::optional<MetricsRecord> ParseRecord(const std::string& line) {
  google::protobuf::Struct record;
  // Stored lines may have names that are not UTF-8.
  const std::string json = AsUtf8(line, R"(\\x)");
  if (!google::protobuf::util::JsonStringToMessage(json, &record).ok()) return std::nullopt;
  const google::protobuf::Value iteration = (*record.mutable_fields())["iteration"];
  const google::protobuf::Value seconds = (*record.mutable_fields())["seconds"];
  if (!iteration.has_number_value() || !seconds.has_number_value()) return std::nullopt;
  return MetricsRecord{iteration.number_value(), seconds.number_value()};
}

/// Replaces the file with its first `bytes`, and keeps all of it aside.
void ShortenKeepingWhole(const std::string& path, size_t bytes) {
  PendingPath start(path);
  WithContext(path, [&] { WriteFile(start.temporary(), io::ReadFileStart(path, bytes)); });
  io::CommitKeepingReplaced({&start});
}

/// Ends the file before the first record of `iteration` or later, or one that a crash left
/// unfinished. Returns the seconds of the last record that stays.
double DropRecordsFrom(const std::string& path, int iteration) {
  if (!std::filesystem::is_regular_file(path)) return 0;
  std::ifstream file(path);
  size_t kept_bytes = 0;
  double seconds = 0;
  for (std::string line; std::getline(file, line); kept_bytes += line.size() + 1) {
    const std::optional<MetricsRecord> record = ParseRecord(line);
    const bool is_torn = file.eof() && (kept_bytes > 0 || line.starts_with(kMetricsRecordStart) ||
                                        kMetricsRecordStart.starts_with(line));
    if (is_torn || (record && record->iteration >= iteration)) {
      ShortenKeepingWhole(path, kept_bytes);
      break;
    }
    if (!record) {
      throw FileError("{}: holds something other than metrics. Give -metrics another file", path);
    }
    seconds = record->seconds;
  }
  return seconds;
}

}  // namespace

MetricsFile::MetricsFile(const std::string& path, int first_iteration)
    : earlier_seconds_(DropRecordsFrom(path, first_iteration)), file_(path) {}

void MetricsFile::OnReport(const TrainingReport& report) {
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
  std::string line = fmt::format(
      R"({}{}, "phase": {}, "seconds": {:.3f}, "loss": {})", kMetricsRecordStart, report.iteration,
      report.test_net ? fmt::format(R"("test", "net": {})", *report.test_net) : R"("train")",
      earlier_seconds_ + elapsed.count(), JsonNumber(report.loss));
  if (report.learning_rate) line += R"(, "learning_rate": )" + JsonNumber(*report.learning_rate);
  if (report.images_per_second) {
    line += R"(, "images_per_second": )" + JsonNumber(*report.images_per_second);
  }
  file_.Append(line + R"(, "outputs": )" + JsonOfOutputs(report.outputs) + "}\n");
}

}  // namespace caffe::tools
