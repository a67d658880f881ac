#include "caffe/graph/ops/product_chain.hpp"

#include "caffe/ops/conv/fast_host/chain.hpp"

namespace caffe::graph {

std::string ProductChainOp::name() const {
  return fmt::format("chain of {} products", links_.size());
}

void ProductChainOp::Run(Context& ctx, Operands& operands) const {
  const Format images = ChannelsLast(ctx.activation_type());
  const Tensor x = operands.Read(0, images);
  std::vector<ops::ConvLink> links;
  links.reserve(links_.size());
  int next = 1;
  for (const std::shared_ptr<const ProductOp>& link : links_) {
    Tensor weights = link->ReadWeights(ctx, operands, next++);
    links.push_back({link->settings().problem, std::move(weights),
                     link->ReadEpilogue(ctx, operands, next), link->settings().cache.get()});
  }
  ops::ConvolveChain(ctx, links, x, operands.Allocate(0, images));
}

}  // namespace caffe::graph
