#include "caffe/config.hpp"
#include "caffe/io/database_backends.hpp"
#include "caffe/io/switched_off.hpp"

#if CAFFE_HAS_LMDB

#include <lmdb.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>

namespace caffe::io {
namespace {

using LmdbTransaction = std::unique_ptr<MDB_txn, void (*)(MDB_txn*)>;

std::optional<struct stat> StatusOfDataFile(const std::string& path) {
  struct stat status {};
  if (stat((path + "/data.mdb").c_str(), &status) != 0) return std::nullopt;
  return status;
}

/// An open database. LMDB's locks break if a process opens one twice, so its users share this. A
/// forked child opens its own, since LMDB forbids the use of an inherited one.
class LmdbEnvironment {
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
    if (environment && writable && !environment->writable_) {
      throw FileError("{}: cannot be written while this process is reading it", path);
    }
    if (environment) return environment;
    environment = std::make_shared<LmdbEnvironment>(path, writable);
    if (const auto file = StatusOfDataFile(path)) {
      by_file[{getpid(), file->st_dev, file->st_ino}] = environment;
    }
    return environment;
  }

  LmdbEnvironment(std::string path, bool writable) : path_(std::move(path)), writable_(writable) {
    const auto file = StatusOfDataFile(path_);
    const size_t file_bytes = file ? file->st_size : 0;
    if (!writable && file_bytes == 0) throw FileError("{}: its data.mdb is empty", path_);
    MDB_env* handle = nullptr;
    Check(mdb_env_create(&handle));
    handle_.reset(handle);
    // Left alone, the map would be as large as its writer's, which is often a terabyte.
    Check(mdb_env_set_mapsize(handle, std::max(file_bytes, kSmallestMapBytes)));
    const unsigned reading = MDB_RDONLY | (CanLock() ? 0 : MDB_NOLOCK);
    Check(mdb_env_open(handle, path_.c_str(), MDB_NOTLS | (writable ? 0 : reading), 0664));
    Check(mdb_reader_check(handle, nullptr));  // Frees the slots of readers that were killed.
    if (!writable) RejectTruncated();
  }

  void Check(int status) const {
    if (status != MDB_SUCCESS) throw FileError("{}: LMDB: {}", path_, mdb_strerror(status));
  }

  /// A transaction, and the database's one table in it.
  std::pair<LmdbTransaction, MDB_dbi> Begin(unsigned flags) {
    MDB_txn* handle = nullptr;
    Check(mdb_txn_begin(handle_.get(), nullptr, flags, &handle));
    LmdbTransaction transaction(handle, mdb_txn_abort);
    MDB_dbi table = 0;
    Check(mdb_dbi_open(handle, nullptr, 0, &table));
    return {std::move(transaction), table};
  }

  /// Moves the map, and so would leave any cursor dangling.
  void GrowMap(bool has_other_users) {
    if (has_other_users) throw FileError("{}: cannot grow while this process is reading it", path_);
    MDB_envinfo info{};
    Check(mdb_env_info(handle_.get(), &info));
    Check(mdb_env_set_mapsize(handle_.get(), 2 * info.me_mapsize));
  }

 private:
  static constexpr size_t kSmallestMapBytes = 1 << 20;

  bool CanLock() const {
    const std::string lock_file = path_ + "/lock.mdb";
    return access((access(lock_file.c_str(), F_OK) == 0 ? lock_file : path_).c_str(), W_OK) == 0;
  }

  /// Touching a page that the file lacks would end the process with SIGBUS.
  void RejectTruncated() const {
    MDB_envinfo info{};
    MDB_stat statistics{};
    Check(mdb_env_info(handle_.get(), &info));
    Check(mdb_env_stat(handle_.get(), &statistics));
    const size_t needed = (info.me_last_pgno + 1) * statistics.ms_psize;
    const auto file = StatusOfDataFile(path_);
    if (file && static_cast<size_t>(file->st_size) < needed) {
      throw FileError("{}: is truncated: data.mdb has {} of its {} bytes. Copy or make it again.",
                      path_, file->st_size, needed);
    }
  }

  std::string path_;
  bool writable_;
  std::unique_ptr<MDB_env, void (*)(MDB_env*)> handle_{nullptr, mdb_env_close};
};

class LmdbCursor final : public Cursor {
 public:
  explicit LmdbCursor(std::shared_ptr<LmdbEnvironment> environment)
      : environment_(std::move(environment)) {
    auto [transaction, table] = environment_->Begin(MDB_RDONLY);
    transaction_ = std::move(transaction);
    MDB_cursor* handle = nullptr;
    environment_->Check(mdb_cursor_open(transaction_.get(), table, &handle));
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
    const int status = mdb_cursor_get(handle_.get(), &key_, &value_, where);
    valid_ = status == MDB_SUCCESS;
    if (status != MDB_NOTFOUND) environment_->Check(status);
  }

  std::shared_ptr<LmdbEnvironment> environment_;
  LmdbTransaction transaction_{nullptr, mdb_txn_abort};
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
    return std::make_unique<LmdbCursor>(environment_);
  }

  void Write(std::span<const Record> records) override {
    int status = TryToWrite(records);
    for (; status == MDB_MAP_FULL; status = TryToWrite(records)) {
      environment_->GrowMap(environment_.use_count() > 1);
    }
    environment_->Check(status);
  }

 private:
  int TryToWrite(std::span<const Record> records) {
    auto [transaction, table] = environment_->Begin(0);
    for (const Record& record : records) {
      MDB_val key{record.key.size(), const_cast<char*>(record.key.data())};
      MDB_val value{record.value.size(), const_cast<char*>(record.value.data())};
      const int status = mdb_put(transaction.get(), table, &key, &value, 0);
      if (status != MDB_SUCCESS) return status;
    }
    return mdb_txn_commit(transaction.release());
  }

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
