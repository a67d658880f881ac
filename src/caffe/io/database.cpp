#include "caffe/io/database.hpp"

#include <strings.h>

#include <filesystem>

#include "caffe/base/error.hpp"
#include "caffe/io/database_backends.hpp"

namespace caffe::io {
namespace {

namespace fs = std::filesystem;

constexpr size_t kBytesPerTransaction = 16 << 20;

const char* BackendName(Backend backend) {
  return backend == DataParameter::LMDB ? "LMDB" : "LevelDB";
}

bool FolderHolds(const std::string& path, Backend backend) {
  std::error_code ignored;
  return fs::exists(fs::path(path) / (backend == DataParameter::LMDB ? "data.mdb" : "CURRENT"),
                    ignored);
}

void RequireDatabase(const std::string& path, Backend backend) {
  if (path.empty()) throw FileError("the name of the database is empty");
  if (FolderHolds(path, backend)) return;
  const Backend other =
      backend == DataParameter::LMDB ? DataParameter::LEVELDB : DataParameter::LMDB;
  if (FolderHolds(path, other)) {
    throw FileError("{}: is a database of {}, not of {}. Set the backend to {}.", path,
                    BackendName(other), BackendName(backend), DataParameter::DB_Name(other));
  }
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) throw FileError("{}: cannot open the database: {}", path, error.message());
  if (!fs::is_directory(status)) {
    throw FileError("{}: is a file, but a database is a folder. Name the folder.", path);
  }
  throw FileError("{}: the folder holds no {} database", path, BackendName(backend));
}

const std::string& RequireAbsent(const std::string& path) {
  std::error_code ignored;
  if (fs::exists(path, ignored)) {
    throw FileError("{}: exists already. Remove it, or choose another name.", path);
  }
  return path;
}

}  // namespace

Backend ParseBackend(const std::string& name) {
  for (const Backend backend : {DataParameter::LMDB, DataParameter::LEVELDB}) {
    if (strcasecmp(name.c_str(), BackendName(backend)) == 0) return backend;
  }
  throw ConfigError(R"(there is no database backend "{}". Choose lmdb or leveldb.)", name);
}

std::unique_ptr<Database> Database::Open(Backend backend, const std::string& path, Access access) {
  const bool writable = access != Access::kRead;
  if (access == Access::kCreate) RequireAbsent(path);
  if (writable) {
    std::error_code error;
    fs::create_directory(path, error);
    if (error) throw FileError("{}: cannot create the database: {}", path, error.message());
  } else {
    RequireDatabase(path, backend);
  }
  return backend == DataParameter::LMDB ? OpenLmdb(path, writable) : OpenLevelDb(path, writable);
}

std::unique_ptr<Cursor> ReadDatabase(Backend backend, const std::string& path) {
  auto cursor = Database::Open(backend, path, Database::Access::kRead)->NewCursor();
  if (!cursor->valid()) throw FileError("{}: the database is empty", path);
  return cursor;
}

std::vector<std::string> FilesOfDatabase(const std::string& path) {
  if (FolderHolds(path, DataParameter::LMDB)) return {path + "/data.mdb", path + "/lock.mdb"};
  if (!FolderHolds(path, DataParameter::LEVELDB)) return {};
  std::vector<std::string> files;
  std::error_code unreadable;
  for (const fs::path& file : fs::directory_iterator(path, unreadable)) {
    const std::string stem = file.stem();
    const bool is_numbered = stem.find_first_not_of("0123456789") == std::string::npos;
    if (is_numbered || stem == "CURRENT" || stem.starts_with("MANIFEST-")) files.push_back(file);
  }
  return files;
}

DatabaseWriter::DatabaseWriter(Backend backend, const std::string& path)
    : path_(RequireAbsent(path)), pending_(path) {
  database_ = WithContext(path_, [&] {
    return Database::Open(backend, pending_.temporary(), Database::Access::kCreate);
  });
}

void DatabaseWriter::Put(Record record) {
  unwritten_.push_back(std::move(record));
  unwritten_bytes_ += sizeof(Record) + unwritten_.back().value.size();
  ++count_;
  if (unwritten_bytes_ >= kBytesPerTransaction) Flush();
}

void DatabaseWriter::Finish() {
  Flush();
  database_.reset();
  pending_.Commit();
}

void DatabaseWriter::Flush() {
  WithContext(path_, [&] { database_->Write(unwritten_); });
  unwritten_.clear();
  unwritten_bytes_ = 0;
}

}  // namespace caffe::io
