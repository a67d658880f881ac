#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "caffe/graph/ops/product.hpp"

namespace caffe::graph {

/// Forward products on the fast host, each of the one before: see ops::ConvolveChain. Its inputs
/// are the first one's image, and then the other inputs of each.
class ProductChainOp final : public Op {
 public:
  using Links = std::vector<std::shared_ptr<const ProductOp>>;

  explicit ProductChainOp(Links links) : links_(std::move(links)) {}

  std::string name() const override;
  void Run(Context& ctx, Operands& operands) const override;

 private:
  Links links_;
};

}  // namespace caffe::graph
