#include "caffe/config.hpp"
#include "caffe/io/database_backends.hpp"
#include "caffe/io/switched_off.hpp"

#if CAFFE_HAS_LMDB

#include <lmdb.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "caffe/io/lmdb_pages.hpp"

namespace caffe::io {
namespace {

using LmdbTransaction = std::unique_ptr<MDB_txn, void (*)(MDB_txn*)>;

std::optional<struct stat> StatusOfDataFile(const std::string& path) {
  struct stat status {};
  if (stat((path + "/data.mdb").c_str(), &status) != 0) return std::nullopt;
  return status;
}

class LmdbEnvironment;

/// A database as it was at one moment.
struct LmdbView {
  std::shared_ptr<LmdbEnvironment> environment;
  /// Writers spare the pages of a view that is in the lock file, and of all later views. For one
  /// that is not there, this is an earlier view, if the process has any.
  std::shared_ptr<const LmdbView> shelter;
  LmdbTransaction transaction;
  bool is_known_to_writers;
};

/// An open database. LMDB's locks break if a process opens one twice with them, so its users share
/// this. A forked child opens its own, since LMDB forbids the use of an inherited one.
class LmdbEnvironment : public std::enable_shared_from_this<LmdbEnvironment> {
 public:
  static std::shared_ptr<LmdbEnvironment> Open(const std::string& path, bool writable) {
    static std::mutex mutex;
    static std::map<std::tuple<pid_t, dev_t, ino_t>, std::weak_ptr<LmdbEnvironment>> by_file;
    const std::scoped_lock lock(mutex);
    std::erase_if(by_file, [](const auto& entry) { return entry.second.expired(); });
    std::shared_ptr<LmdbEnvironment> environment;
    if (const auto file = StatusOfDataFile(path)) {
      environment = by_file[{getpid(), file->st_dev, file->st_ino}].lock();
    }
    if (environment && writable && (environment->flags_ & MDB_RDONLY) != 0) {
      throw FileError("{}: cannot be written while this process is reading it", path);
    }
    if (environment) return environment;
    environment = std::make_shared<LmdbEnvironment>(path, std::filesystem::absolute(path),
                                                    writable ? 0 : MDB_RDONLY);
    if (const auto file = StatusOfDataFile(path)) {
      by_file[{getpid(), file->st_dev, file->st_ino}] = environment;
    }
    return environment;
  }

  /// Errors say `name`.
  LmdbEnvironment(std::string name, std::string folder, unsigned flags)
      : name_(std::move(name)), folder_(std::move(folder)), flags_(flags) {
    const bool only_reads = (flags & MDB_RDONLY) != 0;
    if (only_reads && FileBytes() == 0) throw FileError("{}: its data.mdb is empty", name_);
    int status = TryToOpen();
    // A reader does without the lock file whatever is wrong with it: read-only, of another LMDB, or
    // on a full disk. A writer does so only where nobody can lock.
    const bool has_no_locks = status == ENOLCK || status == ENOSYS || status == EOPNOTSUPP;
    if (status != MDB_SUCCESS && (only_reads || has_no_locks)) {
      flags_ |= MDB_NOLOCK;
      status = TryToOpen();
    }
    Check(status);
    mdb_reader_check(handle_.get(), nullptr);  // Frees the slots of readers that were killed.
  }

  void Check(int status) const {
    if (status != MDB_SUCCESS) throw FileError("{}: LMDB: {}", name_, mdb_strerror(status));
  }

  std::shared_ptr<LmdbView> NewView() {
    const std::scoped_lock lock(mutex_);
    const std::shared_ptr<const LmdbView> earlier = AnyView();
    MDB_txn* handle = nullptr;
    int status = MDB_SUCCESS;
    while ((status = mdb_txn_begin(handle_.get(), nullptr, MDB_RDONLY, &handle)) ==
               MDB_MAP_RESIZED &&
           !earlier) {
      Check(mdb_env_set_mapsize(handle_.get(), MapBytes()));
    }
    if (status != MDB_SUCCESS && (earlier || is_locking())) return NewViewWithoutLocks(earlier);
    Check(status);
    auto view = std::make_shared<LmdbView>(
        LmdbView{shared_from_this(), nullptr, {handle, mdb_txn_abort}, is_locking()});
    RejectTruncated();
    views_.push_back(view);
    return view;
  }

  void Write(std::span<const Record> records) {
    const std::scoped_lock lock(mutex_);
    int status = TryToWrite(records);
    for (; status == MDB_MAP_FULL || status == MDB_MAP_RESIZED; status = TryToWrite(records)) {
      // The map moves, and so would leave any cursor dangling.
      if (AnyView()) throw FileError("{}: cannot grow while this process is reading it", name_);
      Check(mdb_env_set_mapsize(handle_.get(), 2 * Info().me_mapsize));
    }
    Check(status);
  }

  /// The third transaction after a view may reuse its pages, unless its writer knows of the view.
  void RequireIntact(const LmdbView& view) const {
    if (view.is_known_to_writers || Info().me_last_txnid < mdb_txn_id(view.transaction.get()) + 2) {
      return;
    }
    throw FileError(
        "{}: was written to while it was being read, and its lock.mdb cannot be used from here. "
        "Let the writer finish, or read a copy.",
        name_);
  }

 private:
  bool is_locking() const { return (flags_ & MDB_NOLOCK) == 0; }

  size_t FileBytes() const {
    const auto file = StatusOfDataFile(folder_);
    return file ? file->st_size : 0;
  }

  /// Left alone, the map would be as large as its writer's, which is often a terabyte. LMDB raises
  /// a size that does not reach the last page.
  size_t MapBytes() const { return std::max<size_t>(FileBytes(), 1 << 20); }

  MDB_envinfo Info() const {
    MDB_envinfo info{};
    Check(mdb_env_info(handle_.get(), &info));
    return info;
  }

  int TryToOpen() {
    MDB_env* handle = nullptr;
    Check(mdb_env_create(&handle));
    handle_.reset(handle);
    Check(mdb_env_set_mapsize(handle, MapBytes()));
    return mdb_env_open(handle, folder_.c_str(), MDB_NOTLS | flags_, 0664);
  }

  int TryToWrite(std::span<const Record> records) {
    MDB_txn* handle = nullptr;
    int status = mdb_txn_begin(handle_.get(), nullptr, 0, &handle);
    if (status != MDB_SUCCESS) return status;
    LmdbTransaction transaction(handle, mdb_txn_abort);
    MDB_dbi table = 0;
    Check(mdb_dbi_open(handle, nullptr, 0, &table));
    for (const Record& record : records) {
      MDB_val key{record.key.size(), const_cast<char*>(record.key.data())};
      MDB_val value{record.value.size(), const_cast<char*>(record.value.data())};
      status = mdb_put(handle, table, &key, &value, 0);
      if (status != MDB_SUCCESS) return status;
    }
    return mdb_txn_commit(transaction.release());
  }

  std::shared_ptr<const LmdbView> AnyView() {
    std::erase_if(views_, [](const auto& view) { return view.expired(); });
    for (const auto& view : views_) {
      if (auto alive = view.lock()) return alive;
    }
    return nullptr;
  }

  /// Through a map of its own, for when this one is in use and the database has outgrown it, or the
  /// lock file takes no more readers. It knows those by process id, which two containers may share.
  std::shared_ptr<LmdbView> NewViewWithoutLocks(std::shared_ptr<const LmdbView> earlier) const {
    auto view =
        std::make_shared<LmdbEnvironment>(name_, folder_, MDB_RDONLY | MDB_NOLOCK)->NewView();
    view->is_known_to_writers = earlier && earlier->is_known_to_writers;
    view->shelter = std::move(earlier);
    return view;
  }

  void RejectTruncated() const {
    int descriptor = -1;
    Check(mdb_env_get_fd(handle_.get(), &descriptor));
    if (!LacksPagesInUse(descriptor)) return;
    MDB_stat statistics{};
    Check(mdb_env_stat(handle_.get(), &statistics));
    throw FileError("{}: is truncated: data.mdb has {} of its {} bytes. Copy or make it again.",
                    name_, FileBytes(), (Info().me_last_pgno + 1) * statistics.ms_psize);
  }

  std::string name_;
  std::string folder_;
  unsigned flags_;
  std::unique_ptr<MDB_env, void (*)(MDB_env*)> handle_{nullptr, mdb_env_close};
  /// Guards the size of the map, and what follows.
  std::mutex mutex_;
  std::vector<std::weak_ptr<const LmdbView>> views_;
};

class LmdbCursor final : public Cursor {
 public:
  explicit LmdbCursor(std::shared_ptr<const LmdbView> view) : view_(std::move(view)) {
    MDB_dbi table = 0;
    view_->environment->Check(mdb_dbi_open(view_->transaction.get(), nullptr, 0, &table));
    MDB_cursor* handle = nullptr;
    view_->environment->Check(mdb_cursor_open(view_->transaction.get(), table, &handle));
    handle_.reset(handle);
    Move(MDB_FIRST);
  }

  void SeekToFirst() override { Move(MDB_FIRST); }
  void Next() override { Move(MDB_NEXT); }
  bool valid() const override { return valid_; }
  std::string_view key() const override { return View(key_); }
  std::string_view value() const override { return View(value_); }
  bool views_last() const override { return true; }

 private:
  static std::string_view View(MDB_val bytes) {
    return {static_cast<const char*>(bytes.mv_data), bytes.mv_size};
  }

  void Move(MDB_cursor_op where) {
    view_->environment->RequireIntact(*view_);
    const int status = mdb_cursor_get(handle_.get(), &key_, &value_, where);
    valid_ = status == MDB_SUCCESS;
    if (status != MDB_NOTFOUND) view_->environment->Check(status);
  }

  std::shared_ptr<const LmdbView> view_;
  std::unique_ptr<MDB_cursor, void (*)(MDB_cursor*)> handle_{nullptr, mdb_cursor_close};
  MDB_val key_{};
  MDB_val value_{};
  bool valid_ = false;
};

class LmdbDatabase final : public Database {
 public:
  LmdbDatabase(const std::string& path, bool writable)
      : environment_(LmdbEnvironment::Open(path, writable)) {}

  std::unique_ptr<Cursor> NewCursor() override {
    return std::make_unique<LmdbCursor>(environment_->NewView());
  }

  void Write(std::span<const Record> records) override { environment_->Write(records); }

 private:
  std::shared_ptr<LmdbEnvironment> environment_;
};

}  // namespace

std::unique_ptr<Database> OpenLmdb(const std::string& path, bool writable) {
  return std::make_unique<LmdbDatabase>(path, writable);
}

}  // namespace caffe::io

#else

std::unique_ptr<caffe::io::Database> caffe::io::OpenLmdb(const std::string& /*path*/,
                                                         bool /*writable*/) {
  ThrowSwitchedOff("LMDB databases", "USE_LMDB");
}

#endif  // CAFFE_HAS_LMDB
