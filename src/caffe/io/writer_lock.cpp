#include "caffe/io/writer_lock.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <map>
#include <tuple>
#include <utility>

#include "caffe/base/error.hpp"

namespace caffe::io {
namespace {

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

/// A length of 0 reaches to the end.
struct flock LockedRange(short type, off_t start = 0, off_t length = 0) {
  struct flock range {};
  range.l_type = type;
  range.l_start = start;
  range.l_len = length;
  return range;
}

}  // namespace

/// A process loses its lock on a file when it closes any descriptor of it, so it opens each once.
struct WriterLock::Table {
  struct Entry {
    std::unique_ptr<WriterLock> lock;
    int users = 0;
  };

  /// Never destroyed, since a solver may outlive main().
  static Table& Get() {
    static Table* const table = [] {
      pthread_atfork([] { Get().mutex.lock(); }, [] { Get().mutex.unlock(); },
                     [] { Get().StartChild(); });
      return new Table;
    }();
    return *table;
  }

  /// The lock in a folder lasts while any process has its descriptor.
  void StartChild() {
    for (auto& [key, entry] : entries) {
      if (entry.lock->descriptor_ >= 0) close(std::exchange(entry.lock->descriptor_, -1));
    }
    mutex.unlock();
  }

  std::mutex mutex;
  /// By process, path and reach.
  std::map<std::tuple<int, std::string, Reach>, Entry> entries;
};

std::shared_ptr<WriterLock> WriterLock::Acquire(const std::string& name, Reach reach) {
  const std::string path = LockFileOf(name);
  const std::tuple key(getpid(), path, reach);
  Table& table = Table::Get();
  const std::scoped_lock guard(table.mutex);
  if (!table.entries.contains(key)) {
    std::unique_ptr<WriterLock> lock(new WriterLock(path, reach));
    table.entries[key].lock = std::move(lock);
  }
  Table::Entry& entry = table.entries[key];
  ++entry.users;
  return {entry.lock.get(), [&table, &entry, key](WriterLock* /*lock*/) {
            const std::scoped_lock releasing(table.mutex);
            if (--entry.users == 0) table.entries.erase(key);
          }};
}

WriterLock::WriterLock(std::string path, Reach reach) : path_(std::move(path)), reach_(reach) {
  if (reach == Reach::kAnyMachine ? LockFile() : LockInFolder()) return;
  close(descriptor_);
  throw FileError("another run is writing there. Stop it, or choose another name");
}

bool WriterLock::LockFile() {
  // The last holder may remove the file between the opening and the locking.
  while ((descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) >= 0) {
    struct flock whole_file = LockedRange(F_WRLCK);
    if (fcntl(descriptor_, F_SETLK, &whole_file) != 0) return errno != EAGAIN && errno != EACCES;
    if (IsStillAt(descriptor_, path_)) break;
    close(descriptor_);
  }
  return true;
}

// A folder opens only for reading, and so takes only shared locks. Each contender takes one and
// then looks for another's, so that two cannot both succeed. The lock belongs to the descriptor:
// that of a process would end with the next listing of the folder.
bool WriterLock::LockInFolder() {
  const std::filesystem::path path(path_);
  descriptor_ = open(path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const auto byte = static_cast<off_t>(std::hash<std::string>()(path.filename().string()) >> 2);
  struct flock own = LockedRange(F_RDLCK, byte, 1);
  struct flock other = LockedRange(F_WRLCK, byte, 1);
  return fcntl(descriptor_, F_OFD_SETLK, &own) != 0 ||
         fcntl(descriptor_, F_OFD_GETLK, &other) != 0 || other.l_type == F_UNLCK;
}

WriterLock::~WriterLock() {
  if (descriptor_ < 0) return;
  if (reach_ == Reach::kThisMachine) {
    // A child that is just starting may still have the descriptor.
    struct flock all = LockedRange(F_UNLCK);
    fcntl(descriptor_, F_OFD_SETLK, &all);
  } else if (IsStillAt(descriptor_, path_)) {
    unlink(path_.c_str());
  }
  close(descriptor_);
}

}  // namespace caffe::io
