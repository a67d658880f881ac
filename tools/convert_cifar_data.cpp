#include "caffe/base/error.hpp"
#include "caffe/io/database.hpp"
#include "caffe/io/file_contents.hpp"
#include "run_tool.hpp"
#include "terminal_progress.hpp"

namespace caffe::tools {
namespace {

constexpr const char* kUsage = R"(Makes two databases from the binary version of CIFAR-10.

usage: convert_cifar_data INPUT_FOLDER OUTPUT_FOLDER lmdb|leveldb

Reads data_batch_1.bin to data_batch_5.bin and test_batch.bin, and writes cifar10_train_BACKEND
and cifar10_test_BACKEND.)";

/// Each record is a label and three planes of 32 x 32 bytes.
void AddBatchFile(const std::string& path, io::DatabaseWriter& database) {
  constexpr int kSide = 32;
  constexpr size_t kRecordBytes = 1 + 3 * kSide * kSide;
  const std::string contents = io::ReadFile(path);
  io::RejectImpostor(path, contents);
  if (contents.size() % kRecordBytes != 0) {
    throw FileError("{}: is truncated, or not of CIFAR-10: its {} bytes are no multiple of {}",
                    path, contents.size(), kRecordBytes);
  }
  Datum datum;
  datum.set_channels(3);
  datum.set_height(kSide);
  datum.set_width(kSide);
  for (size_t start = 0; start < contents.size(); start += kRecordBytes) {
    datum.set_label(static_cast<unsigned char>(contents[start]));
    datum.set_data(contents.substr(start + 1, kRecordBytes - 1));
    database.Put(fmt::format("{:05}", database.count()), datum);
  }
}

void ConvertCifar(const Arguments& arguments) {
  constexpr int kTrainingFiles = 5;
  if (arguments.size() != 3) throw UsageError("expected three arguments");
  const std::string& input = arguments[0];
  const std::string& output = arguments[1];
  const io::Backend backend = io::ParseBackend(arguments[2]);
  CleanUpOnFatalSignals();
  io::DatabaseWriter train(backend, fmt::format("{}/cifar10_train_{}", output, arguments[2]));
  io::DatabaseWriter test(backend, fmt::format("{}/cifar10_test_{}", output, arguments[2]));
  TerminalProgress progress;
  progress.ShowCount(0, kTrainingFiles + 1, "files");
  for (int i = 1; i <= kTrainingFiles; ++i) {
    AddBatchFile(fmt::format("{}/data_batch_{}.bin", input, i), train);
    progress.ShowCount(i, kTrainingFiles + 1, "files");
  }
  AddBatchFile(input + "/test_batch.bin", test);
  train.Finish();
  test.Finish();
  LOG(INFO) << "Wrote " << train.count() << " training and " << test.count() << " test images to "
            << output;
}

}  // namespace
}  // namespace caffe::tools

int main(int argc, char** argv) {
  return caffe::tools::RunTool(argc, argv, caffe::tools::kUsage, caffe::tools::ConvertCifar);
}
