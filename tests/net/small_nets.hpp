// Small nets that between them have every pattern that the plan's passes look for.
#pragma once

#include <fmt/format.h>

#include <cstdlib>
#include <memory>
#include <ostream>
#include <string>

#include "support/nets.hpp"

namespace caffe::testing {

inline std::string Conv(const std::string& name, const std::string& bottom, bool bias = false,
                        const std::string& settings = "", const std::string& geometry = "") {
  return LayerText(
      name, "Convolution", bottom, name,
      fmt::format("{} convolution_param {{ num_output: 8 kernel_size: 3 pad: 1 bias_term: {} {} }}",
                  settings, bias, geometry));
}
inline std::string Norm(const std::string& bottom, const std::string& top) {
  return LayerText(top + "_bn", "BatchNorm", bottom, top);
}
inline std::string Affine(const std::string& bottom, const std::string& top) {
  return LayerText(top + "_scale", "Scale", bottom, top, "scale_param { bias_term: true }");
}
inline std::string Bn(const std::string& blob, const std::string& fields) {
  return LayerText(blob + "_bn", "BN", blob, blob, "bn_param { " + fields + " }");
}
inline std::string Relu(const std::string& bottom, const std::string& top) {
  return LayerText(top + "_relu", "ReLU", bottom, top);
}
inline std::string MaxPool(const std::string& bottom, const std::string& top) {
  return LayerText(top, "Pooling", bottom, top, "pooling_param { kernel_size: 2 }");
}
inline std::string ConvNorm(const std::string& name, const std::string& bottom, bool bias = false) {
  return Conv(name, bottom, bias) + Norm(name, name) + Affine(name, name);
}
inline std::string SumRelu(const std::string& name, const std::string& bottoms) {
  return LayerText(name, "Eltwise", bottoms, name) + Relu(name, name);
}
inline std::string DenseBlock(const std::string& name, const std::string& bottom) {
  return Norm(bottom, name + "n") + Affine(name + "n", name + "n") + Relu(name + "n", name + "n") +
         Conv(name + "c", name + "n") + LayerText(name, "Concat", bottom + " " + name + "c", name);
}

/// A net from the images "x" to the blob "y".
struct SmallNet {
  std::string name;
  std::string layers;
  /// Up to "y", with only the outputs kept: the steps of a training pass and of an inference pass.
  /// "p" is a product, "m" a map over elements, "c" one over channels, and "?" any other op.
  std::string training_steps;
  std::string inference_steps;
  bool on_host = false;
};

inline void PrintTo(const SmallNet& net, std::ostream* out) { *out << net.name; }

inline const SmallNet kSmallNets[] = {
    {"residual",
     ConvNorm("stem", "x", true) + Relu("stem", "stem") + ConvNorm("a", "stem") +
         SumRelu("block", "stem a") + ConvNorm("skip", "block") + ConvNorm("b", "block") +
         SumRelu("y", "b skip"),
     "pmpmppm mmppmppmmppmmcp", "pppp"},
    {"bottleneck",
     Conv("stem", "x") + ConvNorm("a", "stem") + Relu("a", "a") + ConvNorm("b", "a") +
         LayerText("y", "Eltwise", "stem b", "y"),
     "ppmpm mmppmmppp", "ppp"},
    {"inception",
     Conv("stem", "x", true) + Relu("stem", "stem") + Conv("a", "stem", true) + Relu("a", "a") +
         Conv("b", "stem", true) + Conv("c", "stem", true) + Relu("c", "c") +
         LayerText("y", "Concat", "a b c", "y"),
     "pppp? ?mcppmcpmcpppmcp", "pppp?"},
    {"inception_with_pooling",
     Conv("stem", "x") + Conv("a", "stem") + Relu("a", "a") + Conv("b", "stem") + Conv("c", "b") +
         LayerText("pool", "Pooling", "stem", "pool", "pooling_param { kernel_size: 3 pad: 1 }") +
         Conv("d", "pool") + LayerText("y", "Concat", "a c d", "y"),
     "pppp?p? ?pp?pppmpppp", "pppp?p?"},
    {"normalized_inception",
     ConvNorm("a", "x") + Relu("a", "a") + Conv("b", "x") + LayerText("c", "AbsVal", "b", "c") +
         ConvNorm("d", "x", true) + LayerText("y", "Concat", "d c a", "y") +
         LayerText("squash", "TanH", "y", "y"),
     "pmpmpm?m m?mmcpmpmmp", "ppp?m"},
    {"dense", Conv("stem", "x") + DenseBlock("a", "stem") + DenseBlock("y", "a"),
     "pmp?mmp? ?ppmm?ppmmp", "pmp?mp?"},
    {"separate_tops",
     Conv("a", "x") + Norm("a", "b") + Affine("b", "c") + Relu("c", "d") + Conv("e", "d", true) +
         LayerText("f", "Eltwise", "e d", "f") + Relu("f", "y"),
     "pmp mcppmmp", "pp"},
    {"in_place_without_a_map",
     Conv("a", "x") + LayerText("y", "AbsVal", "a", "y") + Norm("y", "y") + Affine("y", "y") +
         Relu("y", "y"),
     "pmmm mmp", "pm"},
    {"interleaved_branches",
     Conv("a", "x") + Conv("b", "x") + Norm("a", "a") + Norm("b", "b") + Relu("a", "a") +
         SumRelu("y", "a b"),
     "ppm mmmpp", "pp"},
    {"frozen_start",
     Conv("a", "x", false, "param { lr_mult: 0 }") + Affine("a", "a") + Relu("a", "a") +
         Conv("y", "a", true, "param { lr_mult: 0 }") + Relu("y", "y"),
     "pmp mcpmcc", "pp"},
    {"pooled",
     Conv("a", "x", true) + Relu("a", "a") + MaxPool("a", "b") + ConvNorm("c", "b") +
         Relu("c", "c") + MaxPool("c", "y"),
     "p?pm? ?mmppmc?p", "p?p?"},
    {"mobile",
     LayerText("a", "DepthwiseConvolution", "x", "a",
               "convolution_param { kernel_size: 3 pad: 1 }") +
         Norm("a", "a") + Affine("a", "a") + LayerText("cap", "ReLU6", "a", "a") +
         LayerText("y", "ShuffleChannel", "a", "y", "shuffle_channel_param { group: 2 }"),
     "pm? ?mmcp", "p?"},
    {"both_kinds_of_bn",
     Conv("a", "x", true) + Bn("a", "momentum: 0.5") + Relu("a", "a") + Conv("b", "a") +
         Bn("b", "bn_mode: LEARN") + Affine("b", "b") + Conv("c", "b") + Bn("c", "frozen: true") +
         LayerText("d", "Eltwise", "a c", "d") + Conv("y", "d") + Bn("y", "bn_mode: INFERENCE"),
     "pmpmmmppm mccppmppmcmppmmcp", "ppmpp"},
    {"through_aliases",
     Conv("a", "x", true) + Relu("a", "a") + LayerText("flat", "Flatten", "a", "flat") +
         DenseText("b", "flat") + DenseText("c", "a") + SumRelu("y", "b c"),
     "ppp mcppppmcp", "ppp"},
    {"strided_and_grouped",
     Conv("stem", "x") + Conv("a", "stem", false, "", "stride: 2 group: 2") + Norm("a", "a") +
         Relu("a", "a") + Conv("b", "a", true, "", "group: 4") +
         LayerText("skip", "Convolution", "stem", "skip",
                   "convolution_param { num_output: 8 kernel_size: 1 stride: 2 }") +
         SumRelu("y", "b skip"),
     "ppmpp mcpppmmpppp", "pppp"},
    {"squeeze_and_excite",
     ConvNorm("a", "x") + LayerText("s", "Swish", "a", "s") +
         LayerText("mean", "Pooling", "s", "mean",
                   "pooling_param { pool: AVE global_pooling: true }") +
         Conv("gate", "mean", true) + LayerText("open", "Sigmoid", "gate", "open") +
         LayerText("flat", "Flatten", "open", "flat") +
         LayerText("y", "Scale", "s flat", "y", "scale_param { axis: 0 }"),
     "pmcpm mcmcppmmp", "pmcpm"},
    {"gated_sum",
     Conv("a", "x", true) + LayerText("leak", "PReLU", "a", "a") + Conv("b", "a", true) +
         LayerText("gate", "Sigmoid", "b", "gate") + LayerText("c", "TanH", "a", "c") +
         LayerText("d", "Eltwise", "c gate", "d", "eltwise_param { operation: PROD }") +
         LayerText("y", "Eltwise", "d x", "y", "eltwise_param { coeff: [0.5, -2] }"),
     "pmpm mcppmccp", "ppm"},
    {"sliced",
     Conv("a", "x") +
         LayerText("cut", "Slice", "a", "left right", "slice_param { slice_point: 3 }") +
         Norm("left", "b") + Relu("b", "b") + Conv("c", "right", true) +
         LayerText("y", "Concat", "c b", "y"),
     "p?mmp? ?mcppmm?p", "p?mp?"},
    {"shuffled",
     Conv("a", "x") + LayerText("both", "Concat", "x a", "both") +
         LayerText("mixed", "ShuffleChannel", "both", "mixed",
                   "shuffle_channel_param { group: 4 }") +
         LayerText("cut", "Slice", "mixed", "left right", "slice_param { slice_point: 6 }") +
         Conv("b", "right") + LayerText("y", "Concat", "left b", "y"),
     "p?p? ?pp?p", "p?p?"},
    {"shuffled_as_exported",
     Conv("a", "x") + LayerText("both", "Concat", "x a", "both") +
         LayerText("groups", "Reshape", "both", "groups",
                   "reshape_param { shape { dim: [0, 4, 4, -1, 3] } }") +
         LayerText("turned", "Permute", "groups", "turned", "permute_param { order: [0, 2, 1] }") +
         LayerText("mixed", "Reshape", "turned", "mixed",
                   "reshape_param { shape { dim: [0, 16, -1, 3] } }") +
         LayerText("left", "StridedSlice", "mixed", "left",
                   "strided_slice_param { axis: 1 start: 0 end: 6 }") +
         LayerText("right", "StridedSlice", "mixed", "right",
                   "strided_slice_param { axis: 1 start: 6 end: 16 }") +
         Conv("b", "right") + LayerText("y", "Concat", "left b", "y"),
     "p??p? ?pp?p", "p??p?"},
};

/// The net with a loss after it, planned without the `disabled` passes.
inline std::unique_ptr<Net<float>> Build(const SmallNet& small, Phase phase,
                                         const char* disabled = "") {
  setenv("CAFFE_DISABLE_PASSES", disabled, 1);
  auto net = MakeNet(InputText("x", {3, 8, 5, 3}) + small.layers + DenseText("score", "y") +
                         InputText("target", {3, 4}) +
                         LayerText("loss", "EuclideanLoss", "score target", "loss"),
                     phase);
  unsetenv("CAFFE_DISABLE_PASSES");
  return net;
}

}  // namespace caffe::testing
