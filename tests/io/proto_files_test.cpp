#include "caffe/io/proto_files.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "caffe/base/atomic_file.hpp"
#include "caffe/io/file_contents.hpp"
#include "caffe/util/io.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace caffe::testing {
namespace {

using ProtoFilesTest = FileTest;
using AtomicFileTest = FileTest;

TEST_F(ProtoFilesTest, ReadsTextAsEditorsSaveIt) {
  WriteFile("net", "\xEF\xBB\xBFname:\t\"a\"\r\n# d\xE9j\xE0 vu\r\nlayer { name: 'b' } # end");
  EXPECT_EQ(io::ReadNet("net").SerializeAsString(),
            FromText<NetParameter>("name: 'a' layer { name: 'b' }").SerializeAsString());
}

TEST_F(ProtoFilesTest, ExplainsMistakesInText) {
  const std::pair<std::string, std::string> cases[] = {
      {"\nlayer {\n convolution_param { num_ouput: 1 } }", "net:3: "},
      {"layer { convolution_param { num_ouput: 1 } }", R"(Did you mean "num_output"?)"},
      {"layer { pooling_param { pool: AVG } }", R"(Did you mean "AVE"?)"},
      {"layer { reorg_param { } }", "fork"},
      {"layer { name: 'a'", "closing brace"},
      {"layer { type: RELU }", "in quotes"},
      {"layers { type: 'ReLU' }", "without quotes"},
      {"layer { clip_param { min: 1 } }", "clip_param.max"},
      {"base_lr: 1", "looks like a solver"},
      {"layer { } layers { }", "net: the net has both"},
      {"", "net: is empty"},
      {std::string("\xFF\xFEn\0", 4), "UTF-16"},
      {"\n<!DOCTYPE html><html>", "web page"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
  };
  for (const auto& mistake : cases) {
    WriteFile("net", mistake.first);
    EXPECT_ERROR(io::ReadNet("net"), mistake.second);
  }
  EXPECT_ERROR(io::ReadNet("absent"), "absent: cannot open it: No such file");
  EXPECT_ERROR(io::ReadNet("."), "Is a directory");
  WriteFile("solver", "layer { }");
  EXPECT_ERROR(io::ReadSolver("solver"), "looks like a net");
}

TEST_F(ProtoFilesTest, RoundTrips) {
  const auto blob = FromText<BlobProto>("shape { dim: 3 } data: [0.1, -2, 3e30]");
  BlobProto read;
  WriteProtoToBinaryFile(blob, "binary");
  ASSERT_TRUE(ReadProtoFromBinaryFile("binary", &read));
  EXPECT_EQ(read.SerializeAsString(), blob.SerializeAsString());
  WriteProtoToTextFile(blob, "text");
  ASSERT_TRUE(ReadProtoFromTextFile("text", &read));
  EXPECT_EQ(read.SerializeAsString(), blob.SerializeAsString());

  EXPECT_ERROR(ReadProtoFromBinaryFileOrDie("text", &read), "text: is text");
  Truncate("binary");
  EXPECT_ERROR(ReadProtoFromBinaryFileOrDie("binary", &read), "binary: is truncated");
}

TEST_F(ProtoFilesTest, RefusesAHugeFileWithoutReadingIt) {
  WriteFile("huge", "");
  ASSERT_EQ(truncate("huge", io::kMaxFileBytes + 1), 0);
  EXPECT_ERROR(io::ReadNet("huge"), "limit of 2 GiB");
}

TEST_F(AtomicFileTest, AnUncommittedFileLeavesTheOldOne) {
  WriteFile("file", "old");
  {
    const PendingPath pending("file");
    WriteFile(pending.temporary(), "new");
  }
  CheckWritable("other");
  EXPECT_EQ(io::ReadFile("file"), "old");
  EXPECT_EQ(NamesIn(), std::vector<std::string>{"file"});
}

TEST_F(AtomicFileTest, WritesThroughALink) {
  WriteFile("file", "old");
  ASSERT_EQ(symlink("file", "link"), 0);
  WriteFile("link", "new");
  EXPECT_EQ(io::ReadFile("file"), "new");
}

TEST_F(AtomicFileTest, APrivateFileStaysPrivate) {
  WriteFile("file", "old");
  ASSERT_EQ(chmod("file", 0600), 0);
  WriteFile("file", "new");
  struct stat status {};
  ASSERT_EQ(stat("file", &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0600);
}

TEST_F(AtomicFileTest, NamesWhatIsInTheWay) {
  EXPECT_ERROR(CheckWritable("absent/file"), "absent/file: cannot write it: there is no folder");
  ASSERT_EQ(mkdir("folder", 0700), 0);
  EXPECT_ERROR(WriteFile("folder", "x"), "it is a folder");
}

}  // namespace
}  // namespace caffe::testing
