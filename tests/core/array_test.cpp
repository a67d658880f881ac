#include "caffe/core/array.hpp"

#include "caffe/core/transfer.hpp"
#include "caffe/error.hpp"
#include "support/devices.hpp"
#include "support/tensors.hpp"

namespace caffe::testing {
namespace {

class ArrayTest : public ::testing::Test {
 protected:
  void SetUp() override { REQUIRE_DEVICE(); }

  static Array ArrayOf(const Shape& shape, const Values& values) {
    Array array(DataType::kFloat);
    array.Reshape(shape);
    std::ranges::copy(values, array.WriteHost().host<float>().begin());
    return array;
  }
  static Values InMemoryOrder(const Tensor& tensor) {
    return ValuesOf(tensor.Reshaped({tensor.count()}));
  }
  static Index Launches() { return TestDevice()->statistics().launches; }

  const Context ctx_{TestDevice(), DataType::kFloat};
  const Format channels_last_ = ChannelsLast(DataType::kFloat);
};

TEST_F(ArrayTest, ReadsAsZeroUntilWritten) {
  Array array(DataType::kFloat);
  array.Reshape({3});
  EXPECT_EQ(ValuesOf(array.Read(ctx_)), Values(3));
  EXPECT_EQ(ValuesOf(array.ReadHost()), Values(3));
  EXPECT_TRUE(array.is_zero());
  EXPECT_FALSE(array.Accumulate(ctx_).add);
  EXPECT_TRUE(array.Accumulate(ctx_).add);
}

TEST_F(ArrayTest, ChannelsLastPutsAxisOneInnermost) {
  const Array array = ArrayOf({1, 2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_EQ(InMemoryOrder(array.Read(ctx_, channels_last_)), (Values{1, 4, 2, 5, 3, 6}));
}

TEST_F(ArrayTest, SurvivesEveryFormat) {
  for (const Shape& shape : {Shape{2, 3, 5, 7}, Shape{2, 37, 3, 1}, Shape{3, 33, 5, 9}}) {
    const Values values = RandomValues(shape.count(), 1);
    Array array = ArrayOf(shape, values);
    for (const Format format : {ChannelsLast(DataType::kBFloat16), RowMajor(DataType::kHalf),
                                channels_last_, ChannelsLast(DataType::kHalf)}) {
      array.Modify(ctx_, format);
      EXPECT_EQ(array.format(ctx_), format);
      EXPECT_EQ(ValuesOf(array.ReadHost()), values) << shape.ToString();
    }
  }
}

TEST_F(ArrayTest, RoundedReplicaIsNeverTheSource) {
  const Array array = ArrayOf({1}, {1 + 0x1p-20});
  EXPECT_EQ(ValuesOf(array.Read(ctx_, RowMajor(DataType::kBFloat16))), Values{1});
  EXPECT_EQ(ValuesOf(array.Read(ctx_)), Values{1 + 0x1p-20});
}

TEST_F(ArrayTest, AliasOfAnotherShapeSeesLogicalOrder) {
  Array image = ArrayOf({1, 2, 3}, {1, 2, 3, 4, 5, 6});
  Array alias(DataType::kFloat);
  alias.Reshape({1, 3, 2});
  alias.Share(image);
  image.Modify(ctx_, channels_last_);
  EXPECT_EQ(alias.format(ctx_), RowMajor(DataType::kFloat));
  EXPECT_EQ(InMemoryOrder(alias.Read(ctx_, channels_last_)), (Values{1, 3, 5, 2, 4, 6}));
}

TEST_F(ArrayTest, ShrinkingKeepsValuesAndGrowingClearsThem) {
  Array array = ArrayOf({1, 2, 3}, {1, 2, 3, 4, 5, 6});
  array.Modify(ctx_, channels_last_);
  array.Reshape({4});
  EXPECT_EQ(ValuesOf(array.Read(ctx_)), (Values{1, 2, 3, 4}));
  array.Reshape({7});
  EXPECT_EQ(ValuesOf(array.Read(ctx_)), Values(7));
}

TEST_F(ArrayTest, SnapshotsAndCopiesCostNothingUntilAWrite) {
  Array array = ArrayOf({2}, {1, 2});
  Array copy = ArrayOf({2}, {0, 0});
  array.Modify(ctx_);
  const Index before = Launches();
  const Tensor snapshot = array.Snapshot(ctx_);
  copy.CopyFrom(ctx_, array);
  EXPECT_EQ(Launches(), before);
  Fill(ctx_, array.Modify(ctx_).Slice(0, 1), 9);
  EXPECT_EQ(ValuesOf(array.ReadHost()), (Values{9, 2}));
  EXPECT_EQ(ValuesOf(snapshot), (Values{1, 2}));
  EXPECT_EQ(ValuesOf(copy.ReadHost()), (Values{1, 2}));
}

TEST_F(ArrayTest, PlacedReplicaStaysAtHome) {
  Array array = ArrayOf({2}, {1, 2});
  const Tensor arena = MakeTensor(ctx_, {4}, RowMajor(DataType::kFloat), Values(4));
  array.Place(ctx_, arena.Slice(1, 2));
  EXPECT_EQ(ValuesOf(arena), (Values{0, 1, 2, 0}));
  const Tensor snapshot = array.Snapshot(ctx_);
  array.ModifyHost().host<float>()[1] = 5;
  array.Modify(ctx_);
  EXPECT_EQ(ValuesOf(arena), (Values{0, 1, 5, 0}));
  EXPECT_EQ(ValuesOf(snapshot), (Values{1, 2}));
}

TEST_F(ArrayTest, DiscardedValuesCannotBeRead) {
  Array array = ArrayOf({2}, {1, 2});
  const auto version = array.version();
  array.Discard();
  EXPECT_NE(array.version(), version);
  EXPECT_THROW(array.ReadHost(), Error);
  Fill(ctx_, array.Write(ctx_), 3);
  EXPECT_EQ(ValuesOf(array.ReadHost()), (Values{3, 3}));
}

}  // namespace
}  // namespace caffe::testing
