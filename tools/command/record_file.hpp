#pragma once

#include <string>
#include <string_view>

namespace caffe::tools {

/// A file that grows by whole records, which readers see at once. It tells of work that matters
/// more than itself, so a record that cannot be written is left out, with a warning for the first.
class RecordFile {
 public:
  /// Creates the file if there is none. Throws FileError if it cannot be opened.
  explicit RecordFile(std::string path);
  RecordFile(const RecordFile&) = delete;
  RecordFile& operator=(const RecordFile&) = delete;
  ~RecordFile();

  void Append(std::string_view record);
  /// Makes what has been appended outlast a crash of the machine.
  void Sync();

 private:
  void WarnOfFailure();

  std::string path_;
  int descriptor_;
  bool has_warned_ = false;
};

}  // namespace caffe::tools
