// What CPU mode promises of pointers, memory and threads.
#include <thread>

#include "caffe/runtime/host_pool.hpp"
#include "caffe/settings.hpp"
#include "support/fast_host.hpp"
#include "support/nets.hpp"

namespace caffe::testing {
namespace {

std::string CpuModeNetText() {
  const std::string filters = "convolution_param { num_output: 24 kernel_size: 3 pad: 1 }";
  return "force_backward: true " + InputText("x", {2, 20, 17, 19}) +
         LayerText("a", "Convolution", "x", "a", filters) +
         LayerText("norm", "BatchNorm", "a", "a") + LayerText("relu", "ReLU", "a", "a") +
         LayerText("lrn", "LRN", "a", "lrn") +
         LayerText("pool", "Pooling", "lrn", "pool", "pooling_param { kernel_size: 3 stride: 2 }") +
         LayerText("y", "Convolution", "pool", "y", filters + " loss_weight: 1");
}

void RunPlainly(Net<float>& net) {
  Context plain = Context::Host(DataType::kFloat);
  net.impl().Forward(plain);
  net.impl().Backward(plain);
}

TEST(CpuModeTest, KeptPointersWorkInBothDirections) {
  const auto net = MakeNet(CpuModeNetText(), TEST);
  const auto plain = MakeNet(CpuModeNetText(), TEST);
  Blob<float>& input = *net->blob_by_name("x");
  Blob<float>& output = *net->blob_by_name("y");
  float* const x = input.mutable_cpu_data();
  float* const w = net->params()[0]->mutable_cpu_data();
  const float* const y = output.cpu_data();
  const float* const dx = input.cpu_diff();
  for (int pass = 1; pass <= 3; ++pass) {
    x[pass] = plain->blob_by_name("x")->mutable_cpu_data()[pass] = 50;
    w[pass] = plain->params()[0]->mutable_cpu_data()[pass] = -9;
    net->ForwardBackward();
    RunPlainly(*plain);
    EXPECT_TRUE(
        AllClose(Values(y, y + output.count()), ValuesOf(BlobOf(*plain, "y").data()), 1e-4));
    EXPECT_TRUE(
        AllClose(Values(dx, dx + input.count()), ValuesOf(BlobOf(*plain, "x").diff()), 1e-4));
  }
  EXPECT_EQ(output.cpu_data(), y);
}

TEST(CpuModeTest, ALayerOutsideANetFillsAKeptPointer) {
  const auto net = MakeNet(CpuModeNetText(), TEST);
  const Blob<float>& top = *net->top_vecs()[1][0];
  const float* const kept = top.cpu_data();
  net->layers()[1]->Forward(net->bottom_vecs()[1], net->top_vecs()[1]);
  const Values seen(kept, kept + top.count());
  EXPECT_NE(seen, Values(top.count()));
  EXPECT_EQ(seen, ValuesOf(top.variable().data()));
}

TEST(CpuModeTest, AFoldedScaleFollowsAReplacedBlob) {
  const auto net = MakeNet(
      InputText("x", {1, 4}) + DenseText("y", "x") + LayerText("scale", "Scale", "y", "y"), TEST);
  Context ctx = FastHostContext();
  net->impl().Forward(ctx);
  ASSERT_NE(ValuesOf(BlobOf(*net, "y").data()), Values(4));
  net->layer_by_name("scale")->blobs()[0].reset(new Blob<float>(std::vector<int>{4}));
  net->impl().Forward(ctx);
  EXPECT_EQ(ValuesOf(BlobOf(*net, "y").data()), Values(4));
}

TEST(CpuModeTest, ResultsRepeatForOneNumberOfThreads) {
  const auto reference = MakeNet(CpuModeNetText());
  RunPlainly(*reference);
  WithOneThreadAndThree([&] {
    std::vector<Values> runs;
    for (int run = 0; run < 3; ++run) {
      const auto net = MakeNet(CpuModeNetText());
      Context ctx = FastHostContext();
      net->impl().Forward(ctx);
      net->impl().Backward(ctx);
      runs.push_back(ValuesOf(net->params()[0]->variable().diff()));
      EXPECT_EQ(runs.back(), runs.front());
    }
    EXPECT_TRUE(AllClose(runs.front(), ValuesOf(reference->params()[0]->variable().diff()), 1e-4));
  });
}

TEST(CpuModeTest, SteadyPassesTakeNoNewMemoryAndANetGivesItBack) {
  HostPool().Trim();
  const Index before = HostPool().reserved_bytes();
  auto net = MakeNet(CpuModeNetText());
  net->KeepOnly({});
  for (int pass = 0; pass < 3; ++pass) net->ForwardBackward();
  const Index steady = HostPool().reserved_bytes();
  EXPECT_GT(steady, before);
  net->ForwardBackward();
  EXPECT_EQ(HostPool().reserved_bytes(), steady);
  net.reset();
  EXPECT_EQ(HostPool().reserved_bytes(), before);
}

TEST(CpuModeTest, ANewThreadFollowsTheNumberOfThreads) {
  const int usual = Caffe::threads();
  Caffe::set_threads(usual + 1);
  int team = 0;
  std::jthread([&] {
    Context::Current(DataType::kFloat);
    team = omp_get_max_threads();
  }).join();
  Caffe::set_threads(usual);
  EXPECT_EQ(team, usual + 1);
  EXPECT_ERROR(Caffe::set_threads(0), "must be at least 1");
}

}  // namespace
}  // namespace caffe::testing
