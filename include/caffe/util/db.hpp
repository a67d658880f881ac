// LMDB and LevelDB databases. Failures throw Error. Each object is for one thread at a time.
#pragma once

#include <string>

#include "caffe/common.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {  // NOLINT(modernize-concat-nested-namespaces): C++11.
namespace db {

/// WRITE creates a database if there is none; NEW requires that there is none.
enum Mode { READ, WRITE, NEW };

/// Walks the records in the order of their keys, from the first.
class Cursor {
 public:
  virtual ~Cursor() = default;
  virtual void SeekToFirst() = 0;
  virtual void Next() = 0;
  virtual string key() = 0;
  virtual string value() = 0;
  /// False past the last record.
  virtual bool valid() = 0;
};

class Transaction {
 public:
  virtual ~Transaction() = default;
  virtual void Put(const string& key, const string& value) = 0;
  /// Stores all that was put since the last call, or none of it.
  virtual void Commit() = 0;
};

class DB {
 public:
  virtual ~DB() = default;
  virtual void Open(const string& source, Mode mode) = 0;
  /// Cursors and transactions keep the database open until they are deleted.
  virtual void Close() = 0;
  /// The caller deletes these.
  virtual Cursor* NewCursor() = 0;
  virtual Transaction* NewTransaction() = 0;
};

/// A database that is not yet open, which the caller deletes. The names are "lmdb" and "leveldb".
DB* GetDB(DataParameter::DB backend);
DB* GetDB(const string& backend);

}  // namespace db
}  // namespace caffe
