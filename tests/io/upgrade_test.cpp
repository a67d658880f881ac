#include "caffe/io/upgrade.hpp"

#include <algorithm>

#include "caffe/layer_factory.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace caffe::testing {
namespace {

void ExpectUpgrade(const std::string& old_text, const std::string& new_text) {
  auto net = FromText<NetParameter>(old_text);
  EXPECT_TRUE(io::UpgradeNet(net));
  EXPECT_EQ(net.DebugString(), FromText<NetParameter>(new_text).DebugString());
  EXPECT_FALSE(io::UpgradeNet(net));
}

TEST(UpgradeTest, V0) {
  ExpectUpgrade(
      R"(layers { layer { name: "d" type: "data" source: "db" batchsize: 2 scale: 0.5 cropsize: 3 }
                  top: "x" }
         layers { layer { name: "pad" type: "padding" pad: 2 } bottom: "x" top: "padded" }
         layers { layer { name: "c" type: "conv" num_output: 4 kernelsize: 3 biasterm: false
                          weight_filler { type: "xavier" } blobs_lr: 2 blobs { data: 1 } }
                  bottom: "padded" top: "c" }
         layers { layer { name: "p" type: "pool" pool: AVE kernelsize: 2 } bottom: "c" top: "p" })",
      R"(layer { name: "d" type: "Data" top: "x" data_param { source: "db" batch_size: 2 }
                 transform_param { scale: 0.5 crop_size: 3 } }
         layer { name: "c" type: "Convolution" bottom: "x" top: "c" param { lr_mult: 2 }
                 blobs { data: 1 }
                 convolution_param { num_output: 4 kernel_size: 3 pad: 2 bias_term: false
                                     weight_filler { type: "xavier" } } }
         layer { name: "p" type: "Pooling" bottom: "c" top: "p"
                 pooling_param { pool: AVE kernel_size: 2 } })");
}

TEST(UpgradeTest, V1) {
  ExpectUpgrade(
      R"(layers { name: "f" type: INNER_PRODUCT bottom: "x" top: "y" param: "w" loss_weight: 3
                  blob_share_mode: PERMISSIVE blobs_lr: 1 blobs_lr: 2 weight_decay: 4
                  include { phase: TEST } inner_product_param { num_output: 5 } })",
      R"(layer { name: "f" type: "InnerProduct" bottom: "x" top: "y" loss_weight: 3
                 param { name: "w" share_mode: PERMISSIVE lr_mult: 1 decay_mult: 4 }
                 param { lr_mult: 2 } include { phase: TEST }
                 inner_product_param { num_output: 5 } })");
}

TEST(UpgradeTest, EveryV1TypeBecomesAKnownOne) {
  const std::vector<std::string> known = LayerRegistry<float>::LayerTypeList();
  for (int type = 1; type <= V1LayerParameter::LayerType_MAX; ++type) {
    if (!V1LayerParameter::LayerType_IsValid(type)) continue;
    NetParameter net;
    V1LayerParameter& layer = *net.add_layers();
    layer.set_type(static_cast<V1LayerParameter::LayerType>(type));
    if (type == V1LayerParameter::UNPOOLING) {  // It has no meaning without these.
      layer.add_bottom("x");
      layer.add_bottom("mask");
      layer.mutable_unpooling_param()->set_unpool_size(2);
    }
    io::UpgradeNet(net);
    EXPECT_EQ(std::count(known.begin(), known.end(), net.layer(0).type()), 1)
        << net.layer(0).type();
  }
}

TEST(UpgradeTest, Inputs) {
  ExpectUpgrade("input: ['a', 'b'] input_dim: [1, 2, 3, 4, 5, 6, 7, 8] layer { name: 'c' }",
                R"(layer { name: "input" type: "Input" top: ["a", "b"] input_param {
                           shape { dim: [1, 2, 3, 4] } shape { dim: [5, 6, 7, 8] } } }
                   layer { name: "c" })");
  ExpectUpgrade("input: 'a' input_shape { dim: 2 }",
                "layer { name: 'input' type: 'Input' top: 'a' input_param { shape { dim: 2 } } }");
  ExpectUpgrade("input: 'a'", "layer { name: 'input' type: 'Input' top: 'a' input_param { } }");
  ExpectUpgrade("input: 'a' layer { blobs { } }", "layer { blobs { } }");
}

TEST(UpgradeTest, BatchNormStatistics) {
  ExpectUpgrade("layer { type: 'BatchNorm' param { name: 'mean' lr_mult: 1 } param { } param { } }",
                R"(layer { type: "BatchNorm" param { name: "mean" lr_mult: 0 decay_mult: 0 }
                           param { lr_mult: 0 decay_mult: 0 } param { lr_mult: 0 decay_mult: 0 } })");
}

TEST(UpgradeTest, RefusesWhatItCannotUnderstand) {
  const std::pair<std::string, std::string> cases[] = {
      {"input: 'a' input_dim: [1, 2, 3]", "3 `input_dim`"},
      {"input_shape { dim: 2 }", "0 `input`"},
      {"layers { layer { type: 'inner_product' } }", R"(Did you mean "innerproduct"?)"},
      {"layers { layer { type: 'padding' } }", "one bottom and one top"},
      {"layers { layer { type: 'padding' } bottom: 'a' top: 'b' }"
       "layers { layer { type: 'relu' } bottom: 'b' }",
       "can follow"},
  };
  for (const auto& mistake : cases) {
    auto net = FromText<NetParameter>(mistake.first);
    EXPECT_ERROR(io::UpgradeNet(net), mistake.second);
  }
}

TEST(UpgradeTest, SolverType) {
  auto solver = FromText<SolverParameter>("solver_type: RMSPROP");
  EXPECT_TRUE(io::UpgradeSolver(solver));
  EXPECT_EQ(solver.type(), "RMSProp");
  EXPECT_FALSE(io::UpgradeSolver(solver));
  solver.set_solver_type(SolverParameter::ADAM);
  EXPECT_ERROR(io::UpgradeSolver(solver), "both");
}

}  // namespace
}  // namespace caffe::testing
