#include "caffe/config.hpp"
#include "caffe/io/database_backends.hpp"
#include "caffe/io/switched_off.hpp"

#if CAFFE_HAS_LEVELDB

#include <leveldb/db.h>
#include <leveldb/env.h>
#include <leveldb/write_batch.h>

#include <atomic>

namespace leveldb {
// Every build of LevelDB exports this, but only some distributions install its header.
Env* NewMemEnv(Env* base);
}  // namespace leveldb

namespace caffe::io {
namespace {

/// A file system that reads from the disk and writes to memory. LevelDB locks and rewrites a
/// database even to read it; through this, any number of readers leave the folder as it is.
class ReadOnlyOverlay final : public leveldb::EnvWrapper {
 public:
  ReadOnlyOverlay() : EnvWrapper(leveldb::NewMemEnv(leveldb::Env::Default())), memory_(target()) {}

  /// Makes compactions fail, which readers do not notice. They would fill the memory.
  void RefuseNewFiles() { refuses_new_files_ = true; }

  leveldb::Status NewSequentialFile(const std::string& name,
                                    leveldb::SequentialFile** file) override {
    return HomeOf(name).NewSequentialFile(name, file);
  }
  leveldb::Status NewRandomAccessFile(const std::string& name,
                                      leveldb::RandomAccessFile** file) override {
    return HomeOf(name).NewRandomAccessFile(name, file);
  }
  leveldb::Status NewWritableFile(const std::string& name, leveldb::WritableFile** file) override {
    if (refuses_new_files_) return leveldb::Status::NotSupported("opened for reading");
    return memory_->NewWritableFile(name, file);
  }
  bool FileExists(const std::string& name) override { return HomeOf(name).FileExists(name); }
  leveldb::Status GetChildren(const std::string& folder, std::vector<std::string>* names) override {
    return leveldb::Env::Default()->GetChildren(folder, names);
  }

 private:
  leveldb::Env& HomeOf(const std::string& name) const {
    return memory_->FileExists(name) ? *memory_ : *leveldb::Env::Default();
  }

  std::unique_ptr<leveldb::Env> memory_;
  std::atomic<bool> refuses_new_files_ = false;
};

/// An open database, shared with its cursors.
struct LevelDbStore {
  void Check(const leveldb::Status& status) const {
    if (!status.ok()) throw FileError("{}: LevelDB: {}", path, status.ToString());
  }

  std::string path;
  ReadOnlyOverlay overlay;
  std::unique_ptr<leveldb::DB> handle;
};

class LevelDbCursor final : public Cursor {
 public:
  explicit LevelDbCursor(std::shared_ptr<LevelDbStore> store) : store_(std::move(store)) {
    leveldb::ReadOptions options;
    options.verify_checksums = true;
    options.fill_cache = false;
    iterator_.reset(store_->handle->NewIterator(options));
    SeekToFirst();
  }

  void SeekToFirst() override {
    iterator_->SeekToFirst();
    store_->Check(iterator_->status());
  }
  void Next() override {
    if (valid()) iterator_->Next();
    store_->Check(iterator_->status());
  }
  bool valid() const override { return iterator_->Valid(); }
  std::string_view key() const override { return View(iterator_->key()); }
  std::string_view value() const override { return View(iterator_->value()); }
  bool views_last() const override { return false; }

 private:
  static std::string_view View(leveldb::Slice bytes) { return {bytes.data(), bytes.size()}; }

  std::shared_ptr<LevelDbStore> store_;
  std::unique_ptr<leveldb::Iterator> iterator_;
};

class LevelDbDatabase final : public Database {
 public:
  LevelDbDatabase(const std::string& path, bool writable) : writable_(writable) {
    store_->path = path;
    leveldb::Options options;
    options.create_if_missing = writable;
    options.paranoid_checks = true;
    options.max_open_files = 100;
    options.compression = leveldb::kNoCompression;  // Some builds of Caffe lack Snappy.
    if (!writable) options.env = &store_->overlay;
    leveldb::DB* handle = nullptr;
    store_->Check(leveldb::DB::Open(options, path, &handle));
    store_->handle.reset(handle);
    store_->overlay.RefuseNewFiles();
  }

  /// Turns the log into a table, in which, unlike in a log, readers notice a missing end.
  ~LevelDbDatabase() override {
    const leveldb::Slice no_keys;
    if (writable_) store_->handle->CompactRange(&no_keys, &no_keys);
  }

  std::unique_ptr<Cursor> NewCursor() override { return std::make_unique<LevelDbCursor>(store_); }

  void Write(std::span<const Record> records) override {
    if (!writable_) throw FileError("{}: was opened for reading", store_->path);
    leveldb::WriteBatch batch;
    for (const Record& record : records) batch.Put(record.key, record.value);
    leveldb::WriteOptions options;
    options.sync = true;
    store_->Check(store_->handle->Write(options, &batch));
  }

 private:
  bool writable_;
  std::shared_ptr<LevelDbStore> store_ = std::make_shared<LevelDbStore>();
};

}  // namespace

std::unique_ptr<Database> OpenLevelDb(const std::string& path, bool writable) {
  return std::make_unique<LevelDbDatabase>(path, writable);
}

}  // namespace caffe::io

#else

std::unique_ptr<caffe::io::Database> caffe::io::OpenLevelDb(const std::string& /*path*/,
                                                            bool /*writable*/) {
  ThrowSwitchedOff("LevelDB databases", "USE_LEVELDB");
}

#endif  // CAFFE_HAS_LEVELDB
