#include "caffe/base/atomic_file.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <mutex>
#include <random>
#include <set>

#include "caffe/base/error.hpp"
#include "caffe/base/system_error.hpp"

namespace caffe {
namespace {

namespace fs = std::filesystem;

/// An open file. Failures are reported under `name`, which is the one that the user knows.
class FileDescriptor {
 public:
  FileDescriptor(const fs::path& path, int flags, std::string name)
      : name_(std::move(name)), descriptor_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
    if (descriptor_ < 0) Fail();
  }
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor() { close(descriptor_); }

  void Write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) Fail();
      if (written > 0) bytes.remove_prefix(written);
    }
  }

  /// EINVAL comes from file systems that have nothing to flush.
  void Flush() const {
    if (fsync(descriptor_) != 0 && errno != EINVAL) Fail();
  }

 private:
  [[noreturn]] void Fail() const {
    throw FileError("{}: cannot write it: {}", name_, LastSystemError());
  }

  std::string name_;
  int descriptor_;
};

/// Where `path` leads, so that a symbolic link is written through rather than replaced.
fs::path FinalPlace(const std::string& path) {
  if (path.empty()) throw FileError("the name of the file to write is empty");
  std::error_code error;
  fs::path place = fs::weakly_canonical(fs::absolute(path), error);
  if (error) throw FileError("{}: cannot write it: {}", path, error.message());
  if (!place.has_filename()) place = place.parent_path();
  if (!fs::is_directory(place.parent_path(), error)) {
    throw FileError("{}: cannot write it: there is no folder {}. Create it first.", path,
                    place.parent_path().string());
  }
  return place;
}

/// A pipe or a device, such as /dev/stdout, which must never be renamed over.
bool IsStream(const std::string& path) {
  std::error_code ignored;
  return fs::is_other(fs::status(path, ignored));
}

void RejectFolder(const std::string& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) throw FileError("{}: cannot write it: it is a folder", path);
}

struct PendingPathList {
  std::mutex mutex;
  std::set<const PendingPath*> paths;
};

/// Never destroyed, since a signal may come while the process exits.
PendingPathList& LivePendingPaths() {
  static PendingPathList* const list = [] {
    const auto unlock = [] { LivePendingPaths().mutex.unlock(); };
    pthread_atfork([] { LivePendingPaths().mutex.lock(); }, unlock, unlock);
    return new PendingPathList;
  }();
  return *list;
}

}  // namespace

PendingPath::PendingPath(const std::string& path) : name_(path), place_(FinalPlace(path)) {
  const fs::path place(place_);
  temporary_ = place.parent_path() / fmt::format(".{:.100}.{:08x}.tmp", place.filename().string(),
                                                 std::random_device()());
  const std::scoped_lock lock(LivePendingPaths().mutex);
  LivePendingPaths().paths.insert(this);
}

PendingPath::~PendingPath() {
  std::error_code ignored;
  fs::remove_all(temporary_, ignored);
  const std::scoped_lock lock(LivePendingPaths().mutex);
  LivePendingPaths().paths.erase(this);
}

void PendingPath::Commit() {
  FileDescriptor(temporary_, O_RDONLY, name_).Flush();
  std::error_code ignored;  // Some file systems have no permissions.
  if (const fs::file_status old = fs::status(place_, ignored); fs::is_regular_file(old)) {
    fs::permissions(temporary_, old.permissions(), ignored);
  }
  if (std::rename(temporary_.c_str(), place_.c_str()) != 0) {
    throw FileError("{}: cannot write it: {}", name_, LastSystemError());
  }
  FileDescriptor(fs::path(place_).parent_path(), O_RDONLY, name_).Flush();
}

void AbandonPendingPaths() {
  LivePendingPaths().mutex.lock();
  for (const PendingPath* path : LivePendingPaths().paths) {
    // Under another name, its writer can neither add files to it nor commit what is left of it.
    const std::string abandoned = path->temporary() + "~";
    std::error_code ignored;
    fs::rename(path->temporary(), abandoned, ignored);
    fs::remove_all(abandoned, ignored);
  }
}

void WriteFile(const std::string& path, std::string_view bytes) {
  if (IsStream(path)) return FileDescriptor(path, O_WRONLY, path).Write(bytes);
  RejectFolder(path);
  PendingPath pending(path);
  FileDescriptor(pending.temporary(), O_WRONLY | O_CREAT | O_EXCL, path).Write(bytes);
  pending.Commit();
}

void CheckWritable(const std::string& path) {
  if (IsStream(path)) return;
  RejectFolder(path);
  const PendingPath pending(path);
  const FileDescriptor trial(pending.temporary(), O_WRONLY | O_CREAT | O_EXCL, path);
}

}  // namespace caffe
