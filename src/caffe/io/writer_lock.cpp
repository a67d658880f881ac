#include "caffe/io/writer_lock.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <map>
#include <utility>

#include "caffe/base/error.hpp"

namespace caffe::io {
namespace {

/// A process loses its lock on a file when it closes any descriptor of it, so it opens each once.
struct WriterLockTable {
  struct Entry {
    std::unique_ptr<WriterLock> lock;
    int users = 0;
  };
  std::mutex mutex;
  std::map<std::pair<int, std::string>, Entry> by_process_and_path;
};

/// Never destroyed, since a solver may outlive main().
WriterLockTable& HeldWriterLocks() {
  static WriterLockTable* const table = [] {
    const auto unlock = [] { HeldWriterLocks().mutex.unlock(); };
    pthread_atfork([] { HeldWriterLocks().mutex.lock(); }, unlock, unlock);
    return new WriterLockTable;
  }();
  return *table;
}

std::string LockFileOf(const std::filesystem::path& name) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(std::filesystem::current_path(ignored) /
                                               name.parent_path() /
                                               fmt::format(".{}.lock", name.filename().string()),
                                           ignored);
}

bool IsStillAt(int descriptor, const std::string& path) {
  struct stat opened {};
  struct stat named {};
  return fstat(descriptor, &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

}  // namespace

std::shared_ptr<WriterLock> WriterLock::Acquire(const std::string& name) {
  const std::pair key(getpid(), LockFileOf(name));
  WriterLockTable& table = HeldWriterLocks();
  const std::scoped_lock guard(table.mutex);
  if (!table.by_process_and_path.contains(key)) {
    std::unique_ptr<WriterLock> lock(new WriterLock(key.second));
    table.by_process_and_path[key].lock = std::move(lock);
  }
  WriterLockTable::Entry& entry = table.by_process_and_path[key];
  ++entry.users;
  return {entry.lock.get(), [&table, &entry, key](WriterLock* /*lock*/) {
            const std::scoped_lock releasing(table.mutex);
            if (--entry.users == 0) table.by_process_and_path.erase(key);
          }};
}

WriterLock::WriterLock(std::string path) : path_(std::move(path)), process_(getpid()) {
  // The last holder may remove the file between the opening and the locking.
  while ((descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) >= 0) {
    struct flock whole_file {};
    whole_file.l_type = F_WRLCK;
    const bool is_locked = fcntl(descriptor_, F_SETLK, &whole_file) == 0;
    const bool is_taken = !is_locked && (errno == EAGAIN || errno == EACCES);
    if (is_locked ? IsStillAt(descriptor_, path_) : !is_taken) return;
    close(descriptor_);
    if (is_taken) throw FileError("another run is writing there. Stop it, or choose another name");
  }
}

WriterLock::~WriterLock() {
  // In the child of a fork, closing would end a lock that the child has taken since.
  if (descriptor_ < 0 || getpid() != process_) return;
  if (IsStillAt(descriptor_, path_)) unlink(path_.c_str());
  close(descriptor_);
}

}  // namespace caffe::io
