#include "caffe/net/plan.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/net/passes/passes.hpp"

namespace caffe {
namespace {

struct NamedPass {
  std::string_view name;
  void (*run)(const PlanInputs&, Plan&);
};

constexpr std::array<NamedPass, 4> kPlanPasses = {{{"fusion", FuseLayers},
                                                   {"concat", ConcatenateInPlace},
                                                   {"gradient_sums", ChainGradientSums},
                                                   {"memory", FreeDeadValues}}};

std::vector<std::string> DisabledPasses() {
  const char* setting = std::getenv("CAFFE_DISABLE_PASSES");
  std::istringstream list(setting == nullptr ? "" : setting);
  std::vector<std::string> names;
  for (std::string name; std::getline(list, name, ',');) {
    if (std::ranges::find(kPlanPasses, name, &NamedPass::name) == kPlanPasses.end()) {
      throw ConfigError(
          "CAFFE_DISABLE_PASSES names \"{}\", which is not a pass. List any of fusion, "
          "concat, gradient_sums and memory, with commas between them.",
          name);
    }
    names.push_back(name);
  }
  return names;
}

/// Adds to the blobs that the user wants those that the net itself needs, and then the data that
/// any of them shares.
KeptValues FindKeptValues(const NetGraph& graph, const AliasRoots& roots, std::vector<bool> kept) {
  for (const int blob : graph.outputs) kept[blob] = true;
  for (const LossTerm& term : graph.loss_terms) kept[term.blob] = true;
  for (const Node& node : graph.nodes) {
    // A source need not write its tops on every pass, and a user's layer may hold on to anything.
    if (!node.bottoms.empty() && node.layer->builtin() != nullptr) continue;
    for (const int blob : node.bottom_ids) kept[blob] = true;
    for (const int blob : node.top_ids) kept[blob] = true;
  }

  std::vector<bool> data(graph.num_blobs());
  for (int blob = 0; blob < graph.num_blobs(); ++blob) {
    if (kept[blob]) data[roots[blob]] = true;
  }
  for (int blob = 0; blob < graph.num_blobs(); ++blob) data[blob] = data[roots[blob]];
  return {.data = std::move(data), .diff = std::move(kept)};
}

}  // namespace

Planner::Planner(const NetGraph& graph) : graph_(graph) {
  const std::vector<std::string> disabled = DisabledPasses();
  for (const NamedPass& pass : kPlanPasses) {
    if (std::ranges::find(disabled, pass.name) == disabled.end()) passes_.push_back(pass.run);
  }
}

Plan Planner::MakePlan(const PlanRequest& request, const AliasRoots& roots,
                       const std::vector<bool>& wanted) const {
  Plan plan;
  for (int layer = request.span.first; layer <= request.span.last; ++layer) {
    plan.emplace_back().layers = {layer};
  }
  if (request.is_observed) return plan;
  const KeptValues kept = FindKeptValues(graph_, roots, wanted);
  for (const auto pass : passes_) pass({graph_, request, roots, kept}, plan);
  return plan;
}

}  // namespace caffe
