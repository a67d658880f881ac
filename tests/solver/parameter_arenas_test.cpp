#include "caffe/solver/parameter_arenas.hpp"

#include <deque>

#include "support/devices.hpp"
#include "support/nets.hpp"

namespace caffe::testing {
namespace {

class ParameterArenasTest : public ::testing::Test {
 protected:
  void SetUp() override { REQUIRE_DEVICE(); }

  Variable& AddLearnable(const Shape& shape) {
    Variable& parameter = variables_.emplace_back(DataType::kFloat, shape);
    Variable& history = variables_.emplace_back(DataType::kFloat, shape);
    FillRandomly(parameter.data(), variables_.size());
    learnables_.push_back({&parameter, {&history.data(), nullptr}, 1, 1});
    return parameter;
  }

  std::span<const ops::ParameterBlock> Open() { return arenas_.Open(ctx_, learnables_, false); }

  Context ctx_{TestDevice(), DataType::kFloat};

 private:
  std::deque<Variable> variables_;
  std::vector<Learnable> learnables_;
  ParameterArenas arenas_;
};

TEST_F(ParameterArenasTest, ParametersLieSideBySideInTheLayoutOfTheirGradients) {
  AddLearnable({3});
  Variable& filters = AddLearnable({2, 3, 2, 2});
  filters.diff().Modify(ctx_, ChannelsLast(DataType::kFloat));
  const Values before = ValuesOf(filters.data());

  const std::span<const ops::ParameterBlock> blocks = Open();
  ASSERT_EQ(blocks.size(), 1);
  const Tensor home = blocks[0].values.Slice(ops::Segment::kAlignment, filters.count());
  EXPECT_EQ(ValuesOf(home.Reshaped(filters.shape(), Layout::kChannelsLast)), before);

  const Index launches = TestDevice()->statistics().launches;
  EXPECT_EQ(Open()[0].values.memory(), home.memory());
  EXPECT_EQ(TestDevice()->statistics().launches, launches);
}

TEST_F(ParameterArenasTest, SharingThatTheNetDoesNotDeclareIsAnError) {
  Variable& first = AddLearnable({5});
  AddLearnable({5}).data().Share(first.data());
  EXPECT_ERROR(Open(), "two learnable parameters of shape 5 share memory");
}

}  // namespace
}  // namespace caffe::testing
