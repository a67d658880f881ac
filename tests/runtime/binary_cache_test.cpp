#include "caffe/runtime/binary_cache.hpp"

#include <fstream>

#include "support/files.hpp"

namespace caffe::testing {
namespace {

using BinaryCacheTest = FileTest;

TEST_F(BinaryCacheTest, FindsWhatAnotherInstanceStored) {
  const std::string binary("\0\r\n\xff binary", 11);
  BinaryCache("cache").Store("key", binary);
  EXPECT_EQ(BinaryCache("cache").Find("key"), binary);
  EXPECT_EQ(BinaryCache("cache").Find("other key"), std::nullopt);
}

TEST_F(BinaryCacheTest, ADamagedEntryIsAMiss) {
  const BinaryCache cache("cache");
  cache.Store("key", std::string(1000, 'x'));
  Truncate("cache/" + NamesIn("cache").at(0));
  EXPECT_EQ(cache.Find("key"), std::nullopt);
}

TEST_F(BinaryCacheTest, AFolderThatCannotBeMadeCachesNothing) {
  std::ofstream("file") << "in the way";
  const BinaryCache cache("file/cache");
  cache.Store("key", "binary");
  EXPECT_EQ(cache.Find("key"), std::nullopt);
}

}  // namespace
}  // namespace caffe::testing
