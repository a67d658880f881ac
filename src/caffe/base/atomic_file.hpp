// Files that appear whole and durably, or not at all. Every function throws FileError.
#pragma once

#include <string>
#include <string_view>

namespace caffe {

/// A hidden name beside `path`, under which to make a file or a folder. Whatever has that name
/// is removed in the end, unless it was committed.
class PendingPath {
 public:
  explicit PendingPath(const std::string& path);
  PendingPath(const PendingPath&) = delete;
  PendingPath& operator=(const PendingPath&) = delete;
  ~PendingPath();

  const std::string& temporary() const { return temporary_; }
  /// Where `path` leads, through any symbolic links.
  const std::string& place() const { return place_; }
  /// Flushes it to disk and renames it to `path`. A file that it replaces hands on its permissions.
  void Commit();

 private:
  std::string name_;
  std::string place_;
  std::string temporary_;
};

/// For a process that is about to end without unwinding: removes what every PendingPath has made.
/// A thread that then makes or drops one waits for that end.
void AbandonPendingPaths();

/// If it fails, `path` is as it was.
void WriteFile(const std::string& path, std::string_view bytes);

/// Throws unless a file could be written at `path` now. Leaves nothing behind.
void CheckWritable(const std::string& path);

}  // namespace caffe
