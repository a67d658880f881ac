#pragma once

#include <memory>
#include <mutex>
#include <string>

namespace caffe::io {

/// Keeps other processes, on any machine, from writing under a name. It is a lock on the file
/// `.NAME.lock`, which ends with the process however that ends, and which no child inherits.
/// Where that file cannot be made, or the file system has no locks, it keeps nobody out.
class WriterLock {
 public:
  /// All in one process share the lock of a name. Throws FileError if another process has it.
  static std::shared_ptr<WriterLock> Acquire(const std::string& name);
  WriterLock(const WriterLock&) = delete;
  WriterLock& operator=(const WriterLock&) = delete;
  ~WriterLock();

  /// For those who share the lock to keep each other out.
  std::recursive_mutex& turn() { return turn_; }

 private:
  explicit WriterLock(std::string path);

  std::string path_;
  int process_;
  int descriptor_ = -1;
  std::recursive_mutex turn_;
};

}  // namespace caffe::io
