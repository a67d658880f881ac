#include "caffe/io/database.hpp"

#include <sys/stat.h>

#include <map>

#include "caffe/io/file_contents.hpp"
#include "caffe/util/db.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace caffe::testing {
namespace {

class DatabaseTest : public FileTest, public ::testing::WithParamInterface<io::Backend> {
 protected:
  void SetUp() override { REQUIRE_OPTION("USE_" + DataParameter::DB_Name(GetParam())); }

  static void Make(int records, int side = 2) {
    io::DatabaseWriter writer(GetParam(), "db");
    for (int i = 0; i < records; ++i) {
      Datum image = CountingImage(1, 1, 1, 0, i);
      image.set_data(std::string(static_cast<size_t>(side) * side, 'x'));
      writer.Put(fmt::format("{:04}", i), image);
    }
    writer.Finish();
  }

  static int CountInOrder(io::Cursor& cursor) {
    int count = 0;
    for (cursor.SeekToFirst(); cursor.valid(); cursor.Next()) {
      EXPECT_EQ(cursor.key(), fmt::format("{:04}", count++));
    }
    return count;
  }
};

TEST_P(DatabaseTest, GrowsAsItIsWritten) {
  Make(20, 1000);
  EXPECT_EQ(CountInOrder(*io::ReadDatabase(GetParam(), "db")), 20);
}

TEST_P(DatabaseTest, HasIndependentReaders) {
  Make(3);
  auto first = io::ReadDatabase(GetParam(), "db");
  const auto second = io::ReadDatabase(GetParam(), "./db/");
  EXPECT_EQ(CountInOrder(*first), 3);
  first.reset();
  EXPECT_EQ(second->key(), "0000");
  EXPECT_EQ(CountInOrder(*second), 3);
}

TEST_P(DatabaseTest, ReadsAReadOnlyFolderAndChangesNothing) {
  Make(3);
  const auto contents = [] {
    std::map<std::string, std::string> files;
    for (const std::string& name : NamesIn("db")) {
      if (name != "lock.mdb") files[name] = io::ReadFile("db/" + name);
    }
    return files;
  };
  const auto before = contents();
  for (const std::string& name : NamesIn("db")) chmod(("db/" + name).c_str(), 0444);
  chmod("db", 0555);
  EXPECT_EQ(CountInOrder(*io::ReadDatabase(GetParam(), "db")), 3);
  EXPECT_TRUE(contents() == before);
  chmod("db", 0755);
}

TEST_P(DatabaseTest, AppearsOnlyWhenFinished) {
  io::DatabaseWriter(GetParam(), "db").Put("key", Datum());
  EXPECT_TRUE(NamesIn().empty());
}

TEST_P(DatabaseTest, ExplainsMistakes) {
  const io::Backend other =
      GetParam() == DataParameter::LMDB ? DataParameter::LEVELDB : DataParameter::LMDB;
  EXPECT_ERROR(io::ReadDatabase(GetParam(), "db"), "db: cannot open the database");
  EXPECT_ERROR(io::ReadDatabase(GetParam(), "."), "holds no");
  Make(0);
  EXPECT_ERROR(io::ReadDatabase(GetParam(), "db"), "db: the database is empty");
  EXPECT_ERROR(io::ReadDatabase(other, "db"),
               "Set the backend to " + DataParameter::DB_Name(GetParam()));
  EXPECT_ERROR(Make(1), "db: exists already");
  EXPECT_ERROR(io::ParseBackend("sql"), "lmdb or leveldb");
}

TEST_P(DatabaseTest, NoticesTruncation) {
  Make(20, 1000);
  for (const std::string& name : NamesIn("db")) {
    if (name == "data.mdb" || name.ends_with(".ldb")) Truncate("db/" + name);
  }
  EXPECT_ERROR(CountInOrder(*io::ReadDatabase(GetParam(), "db")), "db: ");
}

TEST_P(DatabaseTest, HasCaffesInterface) {
  const std::unique_ptr<db::DB> database(db::GetDB(GetParam()));
  EXPECT_ERROR(database->NewCursor(), "not open");
  for (const db::Mode mode : {db::NEW, db::WRITE}) {
    database->Open("db", mode);
    const std::unique_ptr<db::Transaction> transaction(database->NewTransaction());
    transaction->Put(mode == db::NEW ? "b" : "a", "value");
    transaction->Commit();
    transaction->Put("uncommitted", "");
  }
  database->Open("db", db::READ);
  const std::unique_ptr<db::Cursor> cursor(database->NewCursor());
  database->Close();
  std::string seen;
  for (; cursor->valid(); cursor->Next()) seen += cursor->key() + "=" + cursor->value() + " ";
  EXPECT_EQ(seen, "a=value b=value ");
  EXPECT_ERROR(cursor->value(), "past the last");
}

INSTANTIATE_TEST_SUITE_P(Backends, DatabaseTest,
                         ::testing::Values(DataParameter::LMDB, DataParameter::LEVELDB),
                         [](const auto& info) { return DataParameter::DB_Name(info.param); });

}  // namespace
}  // namespace caffe::testing
