#include "event_file.hpp"

#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <filesystem>
#include <map>
#include <tuple>

#include "caffe/base/error.hpp"
#include "caffe/base/text_escapes.hpp"

namespace caffe::tools {
namespace {

// Field numbers of TensorBoard's messages.
enum EventField { kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5, kSessionLog = 7 };
enum SummaryValueField { kTag = 1, kSimpleValue = 2 };
constexpr int kValueOfSummary = 1;
constexpr int kStatusOfSessionLog = 1;
constexpr int kSessionStart = 1;

using Fields = google::protobuf::UnknownFieldSet;

std::string Encoded(const Fields& fields) {
  std::string bytes;
  std::ignore = fields.SerializeToString(&bytes);  // It fails only beyond 2 GiB.
  return bytes;
}

double UnixSeconds() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string LittleEndian(std::uint64_t value, int bytes) {
  std::string text;
  for (int i = 0; i < bytes; ++i) text += static_cast<char>(value >> (8 * i));
  return text;
}

/// `bytes` and then their CRC-32C, rotated and offset as the TFRecord format has it.
std::string WithChecksum(const std::string& bytes) {
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0x82f63b78);
  }
  return bytes + LittleEndian(std::rotr(~crc, 15) + 0xa282ead8, 4);
}

/// TensorBoard reads a folder's files in the order of their names.
std::string NewEventFileIn(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw FileError("{}: cannot make the folder: {}", folder, error.message());
  return fmt::format("{}/events.out.tfevents.{:.6f}.caffe", folder, UnixSeconds());
}

/// By tag. The elements of a longer output are numbered.
std::map<std::string, double> ScalarsOf(const TrainingReport& report) {
  std::string section = report.test_net ? "test" : "train";
  if (report.test_net > 0) section += std::to_string(*report.test_net);
  std::map<std::string, int> sizes;
  for (const Score& score : report.outputs) ++sizes[score.name];
  std::map<std::string, int> seen;
  std::map<std::string, double> scalars;
  for (const Score& score : report.outputs) {
    const std::string index = sizes[score.name] > 1 ? fmt::format("/{}", seen[score.name]++) : "";
    scalars[fmt::format("{}/outputs/{}{}", section, score.name, index)] = score.value;
  }
  scalars[section + "/loss"] = report.loss;
  if (report.learning_rate) scalars[section + "/learning_rate"] = *report.learning_rate;
  if (report.images_per_second) scalars[section + "/images_per_second"] = *report.images_per_second;
  return scalars;
}

}  // namespace

EventFile::EventFile(const std::string& folder, int first_iteration)
    : file_(NewEventFileIn(folder)) {
  WriteEvent(first_iteration, kFileVersion, "brain.Event:2");
  Fields start;
  start.AddVarint(kStatusOfSessionLog, kSessionStart);
  WriteEvent(first_iteration, kSessionLog, Encoded(start));
}

void EventFile::OnReport(const TrainingReport& report) {
  Fields summary;
  for (const auto& [tag, scalar] : ScalarsOf(report)) {
    Fields value;
    value.AddLengthDelimited(kTag, AsUtf8(tag));
    value.AddFixed32(kSimpleValue, std::bit_cast<std::uint32_t>(static_cast<float>(scalar)));
    summary.AddLengthDelimited(kValueOfSummary, Encoded(value));
  }
  WriteEvent(report.iteration, kSummary, Encoded(summary));
}

void EventFile::WriteEvent(int iteration, int field, const std::string& content) {
  Fields event;
  event.AddFixed64(kWallTime, std::bit_cast<std::uint64_t>(UnixSeconds()));
  event.AddVarint(kStep, iteration);
  event.AddLengthDelimited(field, content);
  const std::string bytes = Encoded(event);
  file_.Append(WithChecksum(LittleEndian(bytes.size(), 8)) + WithChecksum(bytes));
}

}  // namespace caffe::tools
