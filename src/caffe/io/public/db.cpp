#include "caffe/util/db.hpp"

#include "caffe/base/error.hpp"
#include "caffe/io/database.hpp"

namespace caffe::db {
namespace {

class CursorFront final : public Cursor {
 public:
  explicit CursorFront(std::unique_ptr<io::Cursor> cursor) : cursor_(std::move(cursor)) {}

  void SeekToFirst() override { cursor_->SeekToFirst(); }
  void Next() override { cursor_->Next(); }
  string key() override { return string(AtRecord().key()); }
  string value() override { return string(AtRecord().value()); }
  bool valid() override { return cursor_->valid(); }

 private:
  const io::Cursor& AtRecord() const {
    if (!cursor_->valid()) throw ConfigError("the cursor is past the last record");
    return *cursor_;
  }

  std::unique_ptr<io::Cursor> cursor_;
};

class TransactionFront final : public Transaction {
 public:
  explicit TransactionFront(std::shared_ptr<io::Database> database)
      : database_(std::move(database)) {}

  void Put(const string& key, const string& value) override { records_.push_back({key, value}); }
  void Commit() override {
    database_->Write(records_);
    records_.clear();
  }

 private:
  std::shared_ptr<io::Database> database_;
  std::vector<io::Record> records_;
};

class DatabaseFront final : public DB {
 public:
  explicit DatabaseFront(io::Backend backend) : backend_(backend) {}

  void Open(const string& source, Mode mode) override {
    using enum io::Database::Access;
    constexpr io::Database::Access kAccessByMode[] = {kRead, kWrite, kCreate};
    Close();
    database_ = io::Database::Open(backend_, source, kAccessByMode[mode]);
  }
  void Close() override { database_.reset(); }
  Cursor* NewCursor() override { return new CursorFront(Opened()->NewCursor()); }
  Transaction* NewTransaction() override { return new TransactionFront(Opened()); }

 private:
  const std::shared_ptr<io::Database>& Opened() const {
    if (!database_) throw ConfigError("the database is not open. Call Open first.");
    return database_;
  }

  io::Backend backend_;
  std::shared_ptr<io::Database> database_;
};

}  // namespace

DB* GetDB(DataParameter::DB backend) { return new DatabaseFront(backend); }
DB* GetDB(const string& backend) { return GetDB(io::ParseBackend(backend)); }

}  // namespace caffe::db
