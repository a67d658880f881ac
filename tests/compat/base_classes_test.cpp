// The classes that forks' layers derive from, and the memory that they reach into.
#include "caffe/layers/base_data_layer.hpp"
#include "caffe/layers/conv_layer.hpp"
#include "caffe/layers/deconv_layer.hpp"
#include "caffe/layers/softmax_loss_layer.hpp"
#include "support/modes.hpp"
#include "support/nets.hpp"

namespace caffe {

/// Gives batches that count from 1, and fails at the one that `rand_skip` numbers.
template <typename Dtype>
class CountingDataLayer : public BasePrefetchingDataLayer<Dtype> {
 public:
  using BasePrefetchingDataLayer<Dtype>::BasePrefetchingDataLayer;
  ~CountingDataLayer() override { this->StopInternalThread(); }

  void DataLayerSetUp(const vector<Blob<Dtype>*>& /*bottom*/,
                      const vector<Blob<Dtype>*>& top) override {
    for (Blob<Dtype>* blob : top) blob->Reshape({1});
    for (int i = 0; i < this->PREFETCH_COUNT; ++i) {
      this->prefetch_[i].data_.Reshape({1});
      this->prefetch_[i]->label_.Reshape({1});
    }
  }

 protected:
  void load_batch(Batch<Dtype>* batch) override {
    CHECK_NE(++batches_, this->layer_param_.data_param().rand_skip()) << "a bad record";
    batch->data_.mutable_cpu_data()[0] = batches_;
    batch->label_.mutable_cpu_data()[0] = -static_cast<Dtype>(batches_);
  }

 private:
  unsigned int batches_ = 0;
};
REGISTER_LAYER_CLASS(CountingData);

namespace testing {
namespace {

class BaseClassTest : public ModeTest {};
RUN_IN_BOTH_MODES(BaseClassTest);

TEST_P(BaseClassTest, APrefetchingLayerGivesItsBatchesInOrderAndThenItsError) {
  const auto net =
      MakeNet(LayerText("data", "CountingData", "", "x y", "data_param { rand_skip: 7 }"));
  for (int batch = 1; batch < 7; ++batch) {
    net->Forward();
    EXPECT_EQ(ValuesOf(BlobOf(*net, "x").data()), Values(1, batch));
    EXPECT_EQ(ValuesOf(BlobOf(*net, "y").data()), Values(1, -batch));
  }
  EXPECT_ERROR(net->Forward(), "a bad record");
  EXPECT_ERROR(net->Forward(), "a bad record");
}

TEST_P(BaseClassTest, APrefetchingLayerStopsWhileItWaitsForRoom) {
  auto net = MakeNet(LayerText("data", "CountingData", "", "x"));
  EXPECT_EQ(net->Forward()[0]->cpu_data()[0], 1);
  auto& thread = dynamic_cast<InternalThread&>(*net->layers()[0]);
  thread.StopInternalThread();
  EXPECT_FALSE(thread.is_started());
}

TEST_P(BaseClassTest, ABlobsMemoryShowsWhatAPassComputed) {
  const auto net =
      MakeNet(InputText("x", {2}) + LayerText("y", "Power", "x", "y", "power_param { scale: 2 }"));
  const shared_ptr<SyncedMemory> input = net->input_blobs()[0]->data();
  EXPECT_EQ(input, net->input_blobs()[0]->data());
  EXPECT_EQ(input->size(), 2 * sizeof(float));
  static_cast<float*>(input->mutable_cpu_data())[1] = 4;
  EXPECT_EQ(static_cast<const float*>(net->Forward()[0]->data()->cpu_data())[1], 8);
}

TEST_P(BaseClassTest, LayersKnowTheirDeviceAndTheirWork) {
  const auto net = MakeNet(InputText("x", {2, 3}) + DenseText("y", "x"));
  EXPECT_EQ(net->layers()[1]->ForwardFlops(), 2 * 2 * 3 * 4);
  const DeviceHandle* device = net->layers()[1]->get_device();
  EXPECT_EQ(device->list_id(), GetParam() == Caffe::GPU ? Caffe::device() : -1);
  net->Forward();
  Caffe::Synchronize(device->list_id());
  EXPECT_EQ(device->peak_memory_usage() > 0, GetParam() == Caffe::GPU);
}

TEST(SyncedMemoryTest, StartsAsZerosAndMayBeTheCallers) {
  SyncedMemory memory(5);
  EXPECT_EQ(memory.head(), SyncedMemory::UNINITIALIZED);
  EXPECT_EQ(std::string(static_cast<const char*>(memory.cpu_data()), 5), std::string(5, '\0'));
  EXPECT_EQ(memory.head(), SyncedMemory::HEAD_AT_CPU);
  std::array<int, 2> own = {7, 8};
  memory.set_cpu_data(own.data());
  EXPECT_EQ(memory.mutable_cpu_data(), own.data());
}

TEST(WrappedLayerTest, ALossWeighsOneUnlessItsSettingsSayOtherwise) {
  Blob<float> scores(std::vector{1, 2});
  Blob<float> labels(std::vector{1});
  Blob<float> loss;
  SoftmaxWithLossLayer<float> layer{LayerParameter()};
  layer.SetUp({&scores, &labels}, {&loss});
  EXPECT_FLOAT_EQ(layer.Forward({&scores, &labels}, {&loss}), std::log(2.0F));
}

TEST(LossLayerTest, TheNormalizerFollowsItsMode) {
  const SoftmaxWithLossLayer<float> layer{LayerParameter()};
  EXPECT_EQ(layer.GetNormalizer(LossParameter::FULL, 2, 3, 5), 6);
  EXPECT_EQ(layer.GetNormalizer(LossParameter::VALID, 2, 3, 5), 5);
  EXPECT_EQ(layer.GetNormalizer(LossParameter::VALID, 2, 3, -1), 6);
  EXPECT_EQ(layer.GetNormalizer(LossParameter::VALID, 2, 3, 0), 1);
  EXPECT_EQ(layer.GetNormalizer(LossParameter::BATCH_SIZE, 2, 3, 5), 2);
  EXPECT_EQ(layer.GetNormalizer(LossParameter::NONE, 2, 3, 5), 1);
}

/// The top, and then the gradients of the bottom and of each parameter.
std::vector<Values> ResultsOfLayer(Layer<float>& layer, const std::vector<int>& shape) {
  Blob<float> x(shape);
  Blob<float> y;
  layer.SetUp({&x}, {&y});
  FillRandomly(x.variable().data(), 1);
  for (const auto& parameter : layer.blobs()) FillRandomly(parameter->variable().data(), 2);
  layer.Forward({&x}, {&y});
  FillRandomly(y.variable().diff(), 3);
  layer.Backward({&y}, {true}, {&x});
  std::vector<Values> results = {ValuesOf(y.variable().data()), ValuesOf(x.variable().diff())};
  for (const auto& parameter : layer.blobs())
    results.push_back(ValuesOf(parameter->variable().diff()));
  return results;
}

template <typename Own>
void ExpectToEqualTheBuiltInLayer(const std::string& settings, const std::vector<int>& shape) {
  auto param = FromText<LayerParameter>("convolution_param { num_output: 6 " + settings + " }");
  Own own(param);
  param.set_type(own.type());
  const std::vector<Values> found = ResultsOfLayer(own, shape);
  const std::vector<Values> expected =
      ResultsOfLayer(*LayerRegistry<float>::CreateLayer(param), shape);
  ASSERT_EQ(found.size(), expected.size());
  for (size_t i = 0; i < found.size(); ++i) {
    EXPECT_TRUE(AllClose(found[i], expected[i], 1e-5)) << own.type() << " " << settings << " " << i;
  }
}

TEST(BaseConvolutionLayerTest, ItsSubclassesEqualTheBuiltInLayers) {
  const std::pair<std::string, std::vector<int>> cases[] = {
      {"kernel_size: 1", {2, 4, 3, 5}},
      {"kernel_h: 3 kernel_w: 2 stride: 2 pad: 1 group: 2", {2, 4, 7, 5}},
      {"kernel_size: 2 dilation: 2 bias_term: false", {1, 2, 4, 3, 5}},
      {"kernel_size: 3 axis: 2", {2, 3, 4, 6}}};
  for (const auto& [settings, shape] : cases) {
    ExpectToEqualTheBuiltInLayer<ConvolutionLayer<float>>(settings, shape);
    ExpectToEqualTheBuiltInLayer<DeconvolutionLayer<float>>(settings, shape);
  }
}

}  // namespace
}  // namespace testing
}  // namespace caffe
