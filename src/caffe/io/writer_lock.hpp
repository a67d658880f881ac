#pragma once

#include <memory>
#include <mutex>
#include <string>

namespace caffe::io {

/// Keeps other processes from taking a lock of the same reach on a name. It ends with the process
/// however that ends, and no child inherits it. Where the folder cannot be used, or the file system
/// has no locks, it keeps nobody out.
class WriterLock {
 public:
  enum class Reach {
    kAnyMachine,   ///< A lock on the file `.NAME.lock`, which is there for as long.
    kThisMachine,  ///< A lock on one byte of the folder itself, which no listing shows.
  };

  /// All in one process share the lock of a name. Throws FileError if another process has it.
  static std::shared_ptr<WriterLock> Acquire(const std::string& name,
                                             Reach reach = Reach::kAnyMachine);
  WriterLock(const WriterLock&) = delete;
  WriterLock& operator=(const WriterLock&) = delete;
  ~WriterLock();

  /// For those who share the lock to keep each other out.
  std::recursive_mutex& turn() { return turn_; }

 private:
  struct Table;

  WriterLock(std::string path, Reach reach);
  /// These return false if another process has the lock.
  bool LockFile();
  bool LockInFolder();

  std::string path_;
  Reach reach_;
  int descriptor_ = -1;
  std::recursive_mutex turn_;
};

}  // namespace caffe::io
