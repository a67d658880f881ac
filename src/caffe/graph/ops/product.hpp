// Convolutions in their three directions, of which inner products and Deconvolution are made too.
#pragma once

#include <memory>

#include "caffe/graph/op.hpp"
#include "caffe/ops/conv/algorithm.hpp"
#include "caffe/ops/conv/fast_host/cache.hpp"

namespace caffe::graph {

/// What a product does to its sums before it stores them: ops::Epilogue, with values for tensors.
struct ProductEpilogue {
  /// Those that are there follow the product's two operands as inputs, in this order.
  bool scales = false;
  bool shifts = false;
  bool adds_residual = false;
  /// Its last term is the result. Input 0 is the value so far, and each further one is a further
  /// input of the product, with a value for each channel. No terms means no change.
  ops::Formula activation;
  /// If so, results 1 to 3 are those of MomentsOp for the first.
  bool measures_moments = false;
};

/// The operands are those of ops::ConvCall.
class ProductOp final : public Op {
 public:
  struct Settings {
    ops::ConvProblem problem;
    ops::ConvDirection direction;
    /// Shared by the products of one layer.
    std::shared_ptr<ops::ConvCache> cache;
    /// Weights in training change after every pass, and keeping them packed would only take memory.
    bool keeps_packed_weights = false;
  };

  explicit ProductOp(Settings settings, ProductEpilogue epilogue = {});

  const Settings& settings() const { return settings_; }
  const ProductEpilogue& epilogue() const { return epilogue_; }
  bool gives_weights() const { return settings_.direction == ops::ConvDirection::kWeightGradient; }

  std::string name() const override;
  void Run(Context& ctx, Operands& operands) const override;
  Values Gradient(const GradientCall& call) const override;

  /// These read its second input, and the epilogue's. `next` moves beyond those.
  Tensor ReadWeights(const Context& ctx, const Operands& operands, int input) const;
  ops::Epilogue ReadEpilogue(const Context& ctx, const Operands& operands, int& next) const;

 private:
  void RunForWeights(Context& ctx, Operands& operands) const;

  Settings settings_;
  ProductEpilogue epilogue_;
};

Value Product(const ProductOp::Settings& settings, Value first, Value second);

/// Null unless the node calls one.
const ProductOp* ProductOf(const Node& node);

}  // namespace caffe::graph
