#include "caffe/graph/passes/product_chains.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "caffe/graph/ops/product_chain.hpp"
#include "caffe/ops/conv/fast_host/chain.hpp"

namespace caffe::graph {
namespace {

/// Null unless the step is a forward product with one result.
std::shared_ptr<const ProductOp> LinkOfStep(const Step& step) {
  auto product = std::dynamic_pointer_cast<const ProductOp>(step.op);
  const bool is_link = product != nullptr && !step.is_hoisted &&
                       product->settings().direction == ops::ConvDirection::kForward &&
                       !product->epilogue().measures_moments;
  return is_link ? product : nullptr;
}

bool ExtendsChain(const ProductChainOp::Links& chain, const ops::ConvProblem& next) {
  std::vector<const ops::ConvProblem*> problems(chain.size());
  std::ranges::transform(chain, problems.begin(),
                         [](const auto& link) { return &link->settings().problem; });
  return ops::IsWorthChaining(problems, next);
}

}  // namespace

void ChainProducts(Schedule& schedule, const std::vector<Id>& kept) {
  std::vector<int> readers(schedule.graph.size());
  for (const Id id : kept) ++readers[id];
  for (const Step& step : schedule.steps) {
    for (const Id id : step.inputs) ++readers[id];
  }
  // Hoisted steps run before the others, wherever they stand.
  std::stable_partition(schedule.steps.begin(), schedule.steps.end(),
                        [](const Step& step) { return step.is_hoisted; });

  std::vector<Step> steps;
  ProductChainOp::Links chain;  // Those of the last step.
  for (Step& step : schedule.steps) {
    const std::shared_ptr<const ProductOp> link = LinkOfStep(step);
    const bool joins = link != nullptr && !chain.empty() &&
                       step.inputs[0] == steps.back().results[0] && readers[step.inputs[0]] == 1 &&
                       ExtendsChain(chain, link->settings().problem);
    if (!joins) chain.clear();
    if (link != nullptr) chain.push_back(link);
    if (!joins) {
      steps.push_back(std::move(step));
      continue;
    }
    Step& joined = steps.back();
    joined.op = std::make_shared<ProductChainOp>(chain);
    joined.inputs.insert(joined.inputs.end(), step.inputs.begin() + 1, step.inputs.end());
    joined.layers.insert(joined.layers.end(), step.layers.begin(), step.layers.end());
    joined.results = step.results;
  }
  schedule.steps = std::move(steps);
}

}  // namespace caffe::graph
