// Layers written in the ways that forks of Caffe write theirs, run by the common harness.
#include <numeric>

#include "caffe/filler.hpp"
#include "caffe/layers/auto_crop_layer.hpp"
#include "caffe/layers/builtin_adapter.hpp"
#include "caffe/layers/inner_product_layer.hpp"
#include "caffe/layers/loss_layer.hpp"
#include "caffe/layers/sigmoid_layer.hpp"
#include "caffe/layers/transpose_layer.hpp"
#include "caffe/layers/unpooling_layer.hpp"
#include "support/layer_test.hpp"
#include "support/nets.hpp"

namespace caffe {

/// y = x W', with a filled parameter, BLAS, and CUDA methods that are defined nowhere.
template <typename Dtype>
class ForkMixLayer : public NeuronLayer<Dtype> {
 public:
  explicit ForkMixLayer(const LayerParameter& param) : NeuronLayer<Dtype>(param) {}

  void LayerSetUp(const vector<Blob<Dtype>*>& bottom,
                  const vector<Blob<Dtype>*>& /*top*/) override {
    CHECK_EQ(bottom[0]->num_axes(), 2) << "ForkMix takes a matrix";
    width_ = bottom[0]->channels();
    this->blobs_.resize(1);
    this->blobs_[0].reset(new Blob<Dtype>(1, 1, width_, width_));
    const shared_ptr<Filler<Dtype>> filler(
        GetFiller<Dtype>(this->layer_param_.inner_product_param().weight_filler()));
    filler->Fill(this->blobs_[0].get());
    this->param_propagate_down_.resize(1, true);
  }

 protected:
  void Forward_cpu(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override {
    caffe_cpu_gemm<Dtype>(CblasNoTrans, CblasTrans, bottom[0]->num(), width_, width_, 1.,
                          bottom[0]->cpu_data(), this->blobs_[0]->cpu_data(), 0.,
                          top[0]->mutable_cpu_data());
  }
  void Backward_cpu(const vector<Blob<Dtype>*>& top, const vector<bool>& /*propagate_down*/,
                    const vector<Blob<Dtype>*>& bottom) override {
    caffe_cpu_gemm<Dtype>(CblasTrans, CblasNoTrans, width_, width_, top[0]->num(), 1.,
                          top[0]->cpu_diff(), bottom[0]->cpu_data(), 1.,
                          this->blobs_[0]->mutable_cpu_diff());
    caffe_cpu_gemm<Dtype>(CblasNoTrans, CblasNoTrans, top[0]->num(), width_, width_, 1.,
                          top[0]->cpu_diff(), this->blobs_[0]->cpu_data(), 0.,
                          bottom[0]->mutable_cpu_diff());
  }
  void Forward_gpu(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override;
  void Backward_gpu(const vector<Blob<Dtype>*>& top, const vector<bool>& propagate_down,
                    const vector<Blob<Dtype>*>& bottom) override;

 private:
  int width_ = 0;
};

INSTANTIATE_CLASS(ForkMixLayer);
REGISTER_LAYER_CLASS(ForkMix);

/// loss = sigmoid(x) . target, with a built-in layer inside and stubs for its CUDA methods.
template <typename Dtype>
class ForkOverlapLayer : public LossLayer<Dtype> {
 public:
  explicit ForkOverlapLayer(const LayerParameter& param)
      : LossLayer<Dtype>(param), sigmoid_(param) {}

  void LayerSetUp(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override {
    LossLayer<Dtype>::LayerSetUp(bottom, top);
    sigmoid_.SetUp({bottom[0]}, {&chances_});
  }

 protected:
  void Forward_cpu(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override {
    sigmoid_.Forward({bottom[0]}, {&chances_});
    top[0]->mutable_cpu_data()[0] =
        caffe_cpu_dot(chances_.count(), chances_.cpu_data(), bottom[1]->cpu_data());
  }
  void Backward_cpu(const vector<Blob<Dtype>*>& top, const vector<bool>& propagate_down,
                    const vector<Blob<Dtype>*>& bottom) override {
    if (propagate_down[1]) LOG(FATAL) << "the targets have no gradient";
    caffe_cpu_scale(chances_.count(), top[0]->cpu_diff()[0], bottom[1]->cpu_data(),
                    chances_.mutable_cpu_diff());
    sigmoid_.Backward({&chances_}, {true}, {bottom[0]});
  }
  void Forward_gpu(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override;
  void Backward_gpu(const vector<Blob<Dtype>*>& top, const vector<bool>& propagate_down,
                    const vector<Blob<Dtype>*>& bottom) override;

 private:
  SigmoidLayer<Dtype> sigmoid_;
  Blob<Dtype> chances_;
};

STUB_GPU(ForkOverlapLayer);
INSTANTIATE_CLASS(ForkOverlapLayer);
REGISTER_LAYER_CLASS(ForkOverlap);

/// A built-in layer with parameters, under another name.
template <typename Dtype>
class ForkDenseLayer : public InnerProductLayer<Dtype> {
 public:
  using InnerProductLayer<Dtype>::InnerProductLayer;
};

REGISTER_LAYER_CLASS(ForkDense);

namespace testing {
namespace {

const BottomCase kForkInput = {.shape = {2, 2}, .values = {1, 2, 3, 4}};

const LayerCase kForkMixCases[] = {
    {.name = "constant",
     .settings = "inner_product_param { weight_filler { value: 2 } }",
     .bottoms = {kForkInput},
     .expected = {{6, 6, 14, 14}}},
    {.name = "random",
     .settings = "inner_product_param { weight_filler { type: 'gaussian' } }",
     .bottoms = {{.shape = {5, 3}}}},
    {.name = "failed_check",
     .bottoms = {{.shape = {4}}},
     .error = "(1 vs. 2) ForkMix takes a matrix"},
};
LAYER_TESTS(ForkMix, kForkMixCases);

const LayerCase kForkOverlapCases[] = {
    {.name = "halves",
     .bottoms = {{.shape = {4}, .values = {0, 0, 0, 0}},
                 {.shape = {4}, .values = {1, 2, 3, 4}, .gradient = false}},
     .expected = {{5}}},
    {.name = "other_batch", .bottoms = {kForkInput, {.shape = {4}}}, .error = "differ on axis 0"},
};
LAYER_TESTS(ForkOverlap, kForkOverlapCases);

const LayerCase kForkDenseCases[] = {
    {.name = "learns",
     .settings = "inner_product_param { num_output: 1 weight_filler { value: 2 } bias_filler { "
                 "value: 1 } }",
     .bottoms = {kForkInput},
     .expected = {{7, 15}}},
};
LAYER_TESTS(ForkDense, kForkDenseCases);

TEST(WrappedLayerTest, MayReplaceTheBuiltInLayerThatItWraps) {
  LayerRegistry<float>::AddCreator("Sigmoid", [](const LayerParameter& param) {
    return shared_ptr<Layer<float>>(new SigmoidLayer<float>(param));
  });
  LayerParameter settings;
  settings.set_type("Sigmoid");
  const shared_ptr<Layer<float>> layer = LayerRegistry<float>::CreateLayer(settings);
  EXPECT_FALSE(MakesBuiltinLayer<float>("Sigmoid"));
  RegisterBuiltinLayer("Sigmoid", FindBuiltinLayer("Sigmoid"));
  EXPECT_TRUE(MakesBuiltinLayer<float>("Sigmoid"));
  EXPECT_NE(dynamic_cast<SigmoidLayer<float>*>(layer.get()), nullptr);
}

TEST(ForkLayerTest, TakesOverATypeThatIsOtherwiseReadAsAnother) {
  LayerRegistry<float>::AddCreator("AutoCrop", [](const LayerParameter& param) {
    return shared_ptr<Layer<float>>(new SigmoidLayer<float>(param));
  });
  const auto net = MakeNet(InputText("x", {2}) + LayerText("y", "AutoCrop", "x", "y"));
  EXPECT_NE(dynamic_cast<SigmoidLayer<float>*>(net->layer_by_name("y").get()), nullptr);
}

TEST(WrappedLayerTest, AForksNameForABuiltInLayerHasAClassToo) {
  LayerParameter settings;
  settings.mutable_transpose_param()->add_dim(1);
  settings.mutable_transpose_param()->add_dim(0);
  Blob<float> x(vector<int>{2, 3});
  Blob<float> y;
  std::iota(x.mutable_cpu_data(), x.mutable_cpu_data() + 6, 0.0F);
  TransposeLayer<float> layer(settings);
  layer.SetUp({&x}, {&y});
  layer.Forward({&x}, {&y});
  EXPECT_EQ(vector<float>(y.cpu_data(), y.cpu_data() + 6), (vector<float>{0, 3, 1, 4, 2, 5}));
}

TEST(WrappedLayerTest, UnpoolingPutsValuesWhereTheMaskSays) {
  LayerParameter settings;
  settings.mutable_unpooling_param()->set_unpool_size(2);
  Blob<float> x(1, 1, 1, 1);
  Blob<float> mask(1, 1, 1, 1);
  Blob<float> y;
  x.mutable_cpu_data()[0] = 7;
  mask.mutable_cpu_data()[0] = 2;
  UnpoolingLayer<float> layer(settings);
  layer.SetUp({&x, &mask}, {&y});
  layer.Forward({&x, &mask}, {&y});
  EXPECT_EQ(vector<float>(y.cpu_data(), y.cpu_data() + y.count()), (vector<float>{0, 0, 7, 0}));
}

TEST(WrappedLayerTest, AutoCropDoesNotGuessItsOffsets) {
  Blob<float> x(1, 1, 4, 4);
  Blob<float> y;
  EXPECT_ERROR(AutoCropLayer<float>(LayerParameter()).SetUp({&x, &x}, {&y}), "offsets in a net");
}

}  // namespace
}  // namespace testing
}  // namespace caffe
