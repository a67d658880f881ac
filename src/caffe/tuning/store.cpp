#include "caffe/tuning/store.hpp"

#include <glog/logging.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <locale>
#include <map>
#include <mutex>

#include "caffe/base/atomic_file.hpp"
#include "caffe/base/error.hpp"
#include "caffe/runtime/binary_cache.hpp"
#include "caffe/runtime/kernel_files.hpp"
#include "caffe/tuning/gpu_family.hpp"

namespace caffe::tuning {
namespace {

namespace fs = std::filesystem;

constexpr const char* kResultFolderName = "spatialkernels";

std::atomic<std::uint64_t> version_of_results = 0;

/// The text of results that their folder would not take, by path.
class UnwrittenResults {
 public:
  static UnwrittenResults& Instance() {
    static UnwrittenResults instance;
    return instance;
  }

  std::string Find(const std::string& path) const {
    const std::scoped_lock lock(mutex_);
    const auto found = texts_.find(path);
    return found == texts_.end() ? "" : found->second;
  }

  void Add(const std::string& path, const std::string& text, const Error& reason) {
    const std::scoped_lock lock(mutex_);
    LOG_IF(WARNING, texts_.empty())
        << reason.what() << ". Tuning results last only for this run; CAFFE_TUNING_DIR names "
        << "another folder for them.";
    texts_[path] = text;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::string> texts_;
};

std::string PrintableLine(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char byte) { return byte < ' ' || byte > '~'; }, '?');
  return text;
}

std::string PathOfResult(const std::string& folder, const Key& key) {
  std::string name = fmt::format("{:.160}", key.problem);
  std::ranges::replace_if(
      name, [](char letter) { return !std::isalnum(letter, std::locale::classic()); }, '_');
  return fmt::format(
      "{}/{}.{}.txt", folder, name,
      Checksum(fmt::format("{}\n{}\n{}\n{}", key.device, key.driver, key.kernels, key.problem)));
}

/// Empty for anything but a small file: opening a pipe would wait for ever.
std::string ReadResultText(const std::string& path) {
  constexpr std::streamsize kLargestResult = 1 << 16;
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return "";
  // The size is not asked for beforehand, as another process may replace the file in between.
  std::string text(kLargestResult + 1, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(text.data(), kLargestResult + 1);
  text.resize(file.gcount() > kLargestResult ? 0 : file.gcount());
  return text;
}

void CreateResultFolder(const std::string& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw FileError("{}: cannot create this folder: {}", folder, error.message());
}

void WriteResultFile(const std::string& folder, const std::string& path, const std::string& text) {
  CreateResultFolder(folder);
  // WriteFile would follow a link or feed a pipe, and the folder may have come with a download.
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(path, ignored);
  if (fs::exists(status) && !fs::is_regular_file(status) && !fs::remove(path, ignored)) {
    throw FileError("{}: cannot write it: it is not a plain file", path);
  }
  WriteFile(path, text);
}

}  // namespace

std::string ResultFolder() {
  if (const char* choice = std::getenv("CAFFE_TUNING_DIR"); choice != nullptr && *choice != '\0') {
    return choice == std::string_view("off") ? "" : choice;
  }
  if (std::error_code ignored; fs::is_directory(kResultFolderName, ignored)) {
    return kResultFolderName;
  }
  fs::path programs = BinaryCache::DefaultFolder();
  return programs.empty() ? "" : programs.replace_filename(kResultFolderName).string();
}

std::string WritableResultFolder() {
  std::string folder = ResultFolder();
  if (folder.empty()) {
    throw FileError(
        "there is nowhere to keep tuning results, as CAFFE_TUNING_DIR or the cache is off. Set "
        "CAFFE_TUNING_DIR to a folder.");
  }
  WithContext("tuning results need a folder, which CAFFE_TUNING_DIR can name", [&] {
    CreateResultFolder(folder);
    CheckWritable(folder + "/result.txt");
  });
  return folder;
}

std::string ChecksumOfKernels(std::string_view prefix) {
  std::string sources;
  for (const KernelFile& file : KernelFiles()) {
    if (file.path.starts_with(prefix) && file.path.ends_with(".cl")) {
      sources += AssembleProgram(file.path);
    }
  }
  return Checksum(sources);
}

// One name may stand for a whole card or a slice of it, with or without its vendor's features.
Key MakeKey(const DeviceInfo& device, std::string kernels, std::string problem) {
  return {PrintableLine(
              fmt::format("{}, {} compute units{}", device.name, device.compute_units,
                          device.ptx_arch > 0 ? fmt::format(", sm_{}", device.ptx_arch) : "")),
          PrintableLine(fmt::format("{}, {}", device.platform, device.driver)), std::move(kernels),
          std::move(problem)};
}

Key KeyForFamily(const DeviceInfo& device, Key key) {
  key.device = NameOfFamily(device);
  key.driver = "any";
  return key;
}

std::optional<Result> FindResult(const Key& key) {
  const std::string folder = ResultFolder();
  if (folder.empty()) return std::nullopt;
  const std::string path = PathOfResult(folder, key);
  std::optional<Result> result = ParseResult(UnwrittenResults::Instance().Find(path));
  if (!result) result = ParseResult(ReadResultText(path));
  return result && result->key == key ? result : std::nullopt;
}

void StoreResult(const Result& result) {
  const std::string folder = ResultFolder();
  if (folder.empty()) return;
  const std::string path = PathOfResult(folder, result.key);
  const std::string text = FormatResult(result);
  try {
    WriteResultFile(folder, path, text);
  } catch (const FileError& error) {
    UnwrittenResults::Instance().Add(path, text, error);
  }
  ReloadResults();
}

void ExportResult(const DeviceInfo& device, Result result, const std::string& folder) {
  result.key = KeyForFamily(device, std::move(result.key));
  WriteResultFile(folder, PathOfResult(folder, result.key), FormatResult(result));
}

std::uint64_t VersionOfResults() { return version_of_results; }

void ReloadResults() { ++version_of_results; }

}  // namespace caffe::tuning
