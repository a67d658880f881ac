// Sorted key-value stores: LMDB and LevelDB. Every function throws FileError, naming the database.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "caffe/base/atomic_file.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe::io {

using Backend = DataParameter::DB;

/// Reads "lmdb" or "leveldb", in either case. Throws ConfigError for anything else.
Backend ParseBackend(const std::string& name);

/// Walks the records in the order of their keys, as they were when it was made. It starts at the
/// first, keeps its database open, and is for one thread at a time.
class Cursor {
 public:
  virtual ~Cursor() = default;

  virtual void SeekToFirst() = 0;
  virtual void Next() = 0;
  /// False past the last record.
  virtual bool valid() const = 0;
  /// These last until the cursor moves; or as long as it lives, if `views_last()`.
  virtual std::string_view key() const = 0;
  virtual std::string_view value() const = 0;
  virtual bool views_last() const = 0;
};

struct Record {
  std::string key;
  std::string value;
};

class Database {
 public:
  enum class Access {
    kRead,    ///< Works in a read-only folder, and beside other readers in any process.
    kWrite,   ///< Creates the database if there is none.
    kCreate,  ///< There must be none.
  };

  static std::unique_ptr<Database> Open(Backend backend, const std::string& path, Access access);
  virtual ~Database() = default;

  virtual std::unique_ptr<Cursor> NewCursor() = 0;
  /// Stores all the records durably, or none.
  virtual void Write(std::span<const Record> records) = 0;
};

/// A cursor at the first record of a database, which must have one.
std::unique_ptr<Cursor> ReadDatabase(Backend backend, const std::string& path);

/// Those files in the folder `path` that belong to a database of either kind, if it has one.
std::vector<std::string> FilesOfDatabase(const std::string& path);

/// Makes a new database, which appears at `path` only when it is finished.
class DatabaseWriter {
 public:
  DatabaseWriter(Backend backend, const std::string& path);

  void Put(Record record);
  void Put(std::string key, const Datum& datum) {
    Put({std::move(key), datum.SerializeAsString()});
  }
  /// The last call.
  void Finish();
  std::int64_t count() const { return count_; }

 private:
  void Flush();

  std::string path_;
  PendingPath pending_;
  std::unique_ptr<Database> database_;
  std::vector<Record> unwritten_;
  size_t unwritten_bytes_ = 0;
  std::int64_t count_ = 0;
};

}  // namespace caffe::io
