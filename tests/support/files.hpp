// For tests that read and write files.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "caffe/proto/caffe.pb.h"

namespace caffe::testing {

/// A test whose working directory is an empty folder, which is removed afterwards.
class FileTest : public ::testing::Test {
 protected:
  FileTest();
  ~FileTest() override;

 private:
  std::string before_;
  std::string folder_;
};

/// What a folder holds, hidden files too, sorted.
std::vector<std::string> NamesIn(const std::string& folder = ".");
/// Cuts off the second half of a file.
void Truncate(const std::string& path);

/// Throws if `text` is not such a message.
void ParseText(const std::string& text, google::protobuf::Message& message);
template <typename Proto>
Proto FromText(const std::string& text) {
  Proto proto;
  ParseText(text, proto);
  return proto;
}

/// Bytes that count up from `first`, in the order of a Datum.
Datum CountingImage(int channels, int height, int width, int first = 0, int label = 0);
/// The contents of a binary PGM or PPM file of a grey or BGR image.
std::string PortableImage(const Datum& image);

/// Whether the build can handle "USE_LMDB", "USE_LEVELDB", "USE_HDF5" or "USE_OPENCV".
bool IsBuiltWith(const std::string& option);

}  // namespace caffe::testing

#define REQUIRE_OPTION(option) \
  if (!::caffe::testing::IsBuiltWith(option)) GTEST_SKIP() << "built without " << (option)
