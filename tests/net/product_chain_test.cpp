// Inverted residual blocks on the fast host, which run as chains, against the plain host.
#include <algorithm>

#include "support/fast_host.hpp"
#include "support/nets.hpp"

namespace caffe::testing {
namespace {

std::string LinkText(const std::string& name, const std::string& bottom, const std::string& fields,
                     const std::string& activation = "") {
  const std::string link =
      LayerText(name, "Convolution", bottom, name, "convolution_param { " + fields + " }");
  return activation.empty() ? link : link + LayerText(name + "_act", activation, name, name);
}

std::string BlockText(const std::string& filter, const std::string& activation) {
  return InputText("x", {2, 5, 33, 37}) +
         LinkText("wide", "x", "num_output: 43 kernel_size: 1", activation) +
         LinkText("filtered", "wide", "num_output: 43 group: 43 " + filter, activation) +
         LinkText("y", "filtered", "num_output: 5 kernel_size: 1");
}

/// Returns the names of the algorithms that ran on three threads.
std::vector<std::string> CheckChainedNet(const std::string& text,
                                         std::vector<std::string> kept = {}) {
  const auto plain = MakeNet(text, TEST);
  Context plain_ctx = Context::Host(DataType::kFloat);
  plain->impl().Forward(plain_ctx);
  const auto net = MakeNet(text, TEST);
  net->KeepOnly(kept);
  kept.push_back(net->blob_names()[net->output_blob_indices()[0]]);
  std::vector<std::string> algorithms;
  WithOneThreadAndThree([&] {
    OnEveryFastHost([&](Context& ctx) {
      std::vector<WorkNote> notes;
      ctx.notes = &notes;
      ctx.backward_follows = false;
      net->impl().Forward(ctx);
      for (const std::string& name : kept) {
        EXPECT_TRUE(AllClose(ValuesOf(BlobOf(*net, name).data()),
                             ValuesOf(BlobOf(*plain, name).data()), 1e-5));
      }
      algorithms.resize(notes.size());
      std::ranges::transform(notes, algorithms.begin(), &WorkNote::algorithm);
    });
  });
  return algorithms;
}

using Algorithms = std::vector<std::string>;

TEST(ProductChainTest, ABlockIsOneChain) {
  const std::string sum = LayerText("sum", "Eltwise", "y x", "sum");
  EXPECT_EQ(CheckChainedNet(BlockText("kernel_size: 3 pad: 1", "ReLU6") + sum),
            Algorithms{"host_chain"});
  EXPECT_EQ(CheckChainedNet(BlockText("kernel_size: 5 pad: 4 dilation: 2", "Swish")),
            Algorithms{"host_chain"});
  EXPECT_EQ(CheckChainedNet(BlockText("kernel_size: 3 pad: 4 engine: CAFFE", "GELU")),
            Algorithms{"host_chain"});
}

TEST(ProductChainTest, ASmallOrKeptImageEndsAChain) {
  for (const char* filter :
       {"kernel_size: 5 pad: 1 stride: 2", "kernel_size: [1, 3] stride: [3, 1]"}) {
    EXPECT_EQ(CheckChainedNet(BlockText(filter, "HardSwish")),
              (Algorithms{"host_chain", "host_direct"}));
  }
  EXPECT_EQ(CheckChainedNet(BlockText("kernel_size: 3", "ReLU"), {"wide"}),
            (Algorithms{"host_direct", "host_chain"}));
}

TEST(ProductChainTest, AStridedStemMayStartOne) {
  const std::string text =
      InputText("x", {1, 3, 93, 99}) +
      LinkText("stem", "x", "num_output: 37 kernel_size: 3 stride: 2 pad: 1", "Swish") +
      LinkText("y", "stem", "num_output: 37 group: 37 kernel_size: 7 pad: 3");
  EXPECT_EQ(CheckChainedNet(text), Algorithms{"host_chain"});
}

TEST(ProductChainTest, ABlockOnOneSmallPictureGoesInSlices) {
  const auto start = [](Index side, const std::string& filter) {
    return InputText("x", {1, 5, side, side + 1}) +
           LinkText("wide", "x", "num_output: 331 kernel_size: 1", "ReLU6") +
           LinkText("filtered", "wide", "num_output: 331 group: 331 " + filter, "Swish");
  };
  const std::string rest = LinkText("y", "filtered", "num_output: 5 kernel_size: 1") +
                           LayerText("sum", "Eltwise", "y x", "sum");
  EXPECT_EQ(CheckChainedNet(start(14, "kernel_size: 3 pad: 1") + rest), Algorithms{"host_chain"});
  EXPECT_EQ(CheckChainedNet(start(15, "kernel_size: 5 pad: 2 stride: 2")),
            Algorithms{"host_chain"});
}

TEST(ProductChainTest, OtherActivationsRunLinkByLink) {
  EXPECT_EQ(CheckChainedNet(BlockText("kernel_size: 3", "PReLU")),
            (Algorithms{"host_direct", "host_sliding", "host_direct"}));
}

}  // namespace
}  // namespace caffe::testing
