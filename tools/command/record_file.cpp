#include "record_file.hpp"

#include <fcntl.h>
#include <glog/logging.h>
#include <unistd.h>

#include <tuple>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/base/system_error.hpp"

namespace caffe::tools {

RecordFile::RecordFile(std::string path)
    : path_(std::move(path)),
      descriptor_(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) throw FileError("{}: cannot write to it: {}", path_, LastSystemError());
}

RecordFile::~RecordFile() { close(descriptor_); }

void RecordFile::Append(std::string_view record) {
  const off_t end = lseek(descriptor_, 0, SEEK_END);
  while (!record.empty()) {
    const ssize_t written = write(descriptor_, record.data(), record.size());
    if (written >= 0) {
      record.remove_prefix(written);
    } else if (errno != EINTR) {
      WarnOfFailure();
      std::ignore = ftruncate(descriptor_, end);  // A pipe or a device cannot take a part back.
      return;
    }
  }
}

void RecordFile::Sync() {
  // A pipe or a terminal has nothing to sync.
  if (fsync(descriptor_) != 0 && errno != EINVAL) WarnOfFailure();
}

void RecordFile::WarnOfFailure() {
  const std::string cause = LastSystemError();
  LOG_IF(WARNING, !std::exchange(has_warned_, true))
      << path_ << ": cannot write to it: " << cause
      << ". Training goes on, and the records that do not fit are left out.";
}

}  // namespace caffe::tools
