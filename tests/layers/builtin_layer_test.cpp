// What every built-in layer does when a program calls it in an unusual order.
#include <gtest/gtest.h>

#include <vector>

#include "caffe/layer.hpp"
#include "caffe/layer_factory.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace caffe::testing {
namespace {

class BuiltinLayerTest : public ::testing::Test {
 protected:
  void SetUp() override { layer_->SetUp({&bottom_}, {&top_}); }

  shared_ptr<Layer<float>> layer_ =
      LayerRegistry<float>::CreateLayer(FromText<LayerParameter>("type: 'PReLU'"));
  Blob<float> bottom_{std::vector<int>{1, 2}};
  Blob<float> top_;
};

TEST_F(BuiltinLayerTest, ASecondSetUpKeepsTheParameters) {
  layer_->blobs()[0]->mutable_cpu_data()[0] = 3;
  layer_->SetUp({&bottom_}, {&top_});
  ASSERT_EQ(layer_->num_params(), 1);
  EXPECT_EQ(layer_->blobs()[0]->cpu_data()[0], 3);
}

TEST_F(BuiltinLayerTest, BackwardNeedsAForwardWithThePresentShapes) {
  layer_->Forward({&bottom_}, {&top_});
  layer_->Reshape({&bottom_}, {&top_});
  EXPECT_NO_THROW(layer_->Backward({&top_}, {true}, {&bottom_}));
  bottom_.Reshape(std::vector<int>{9, 2});
  layer_->Reshape({&bottom_}, {&top_});
  EXPECT_ERROR(layer_->Backward({&top_}, {true}, {&bottom_}), "with the present shapes");
}

}  // namespace
}  // namespace caffe::testing
