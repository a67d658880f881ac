#include "caffe/layers/lowering/exact_evaluation.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <vector>

#include "caffe/base/integers.hpp"
#include "caffe/graph/ops/arrays.hpp"
#include "caffe/graph/passes/fusion.hpp"
#include "caffe/graph/passes/simplify.hpp"
#include "caffe/graph/program.hpp"

namespace caffe {
namespace {

bool HoldsInexactInteger(std::span<const double> values) {
  return std::ranges::any_of(values,
                             [](double x) { return !(std::abs(x) <= kLargestExactInteger); });
}

/// Floats hold every integer up to this.
constexpr Index kLargestIntegerInFloat = Index{1} << 24;

bool FitsInFloat(double value) {
  return std::abs(value) <= kLargestIntegerInFloat && static_cast<float>(value) == value;
}

void RunOnHost(Context ctx, const graph::Graph& lowered, std::string_view scope) {
  const graph::JointGraph joint = graph::Simplify({lowered, lowered.size()});
  const graph::Schedule schedule = Fuse(joint.graph, {0, joint.first_backward, {}, {}});
  graph::Program program(schedule, {}, {}, {.replays = false}, {[scope](int) { return scope; }});
  ctx.backward_follows = false;
  program.Run(ctx, 0, program.num_steps(), nullptr);
}

/// With `may_be_huge`, results saturate: the layer was given a value that stands for "no limit", or
/// that a later Where will drop.
void StoreRounded(std::span<double> values, bool may_be_huge, Variable& top) {
  if (IsInteger(top.element_type())) {
    if (!may_be_huge && HoldsInexactInteger(values)) {
      throw ConfigError(
          "an integer result comes from a division by zero, or is beyond 2^53, the limit of "
          "integer arithmetic");
    }
    for (double& value : values) value = Narrowed(value, top.element_type());
    return top.data().WriteExact(values);
  }
  WithRealType(top.type(), [&]<typename T>(T) {
    std::ranges::copy(values, top.data().WriteHost().host<T>().begin());
  });
}

}  // namespace

void EvaluateExactly(const LoweredLayer& layer, Blobs bottom, Blobs top) {
  for (int i = 0; i < top.size(); ++i) {
    if (top[i].count() <= kMostExactElements) continue;
    throw ConfigError("a top of integers or constants is {}, and the limit is {} elements",
                      top[i].shape(), kMostExactElements);
  }
  std::deque<Array> arrays;
  const auto new_array = [&arrays](const Shape& shape) -> Array& {
    arrays.emplace_back(DataType::kDouble).Reshape(shape);
    return arrays.back();
  };
  graph::Graph graph;
  Values inputs;
  bool was_given_huge = false;
  for (int i = 0; i < bottom.size(); ++i) {
    const std::vector<double> values = bottom[i].data().ReadExact();
    was_given_huge = was_given_huge || HoldsInexactInteger(values);
    Array& array = new_array(bottom[i].shape());
    std::ranges::copy(values, array.WriteHost().host<double>().begin());
    inputs.push_back(LoadInPlace(graph, array));
  }
  for (const Value& result : layer.Lower(inputs, {})) Store(new_array(result.shape()), result);
  RunOnHost(Context::Host(DataType::kDouble), graph, layer.settings().name());
  for (int i = 0; i < top.size(); ++i) {
    StoreRounded(arrays[bottom.size() + i].ModifyHost().host<double>(), was_given_huge, top[i]);
  }
}

bool TryComparingInFloats(const Context& ctx, const LoweredLayer& layer, Blobs bottom, Blobs top) {
  if (!ctx.fast_host || top.size() != 1 || top[0].element_type() != ElementType::kBool ||
      top[0].count() > kLargestIntegerInFloat) {
    return false;
  }
  graph::Graph graph;
  Values inputs;
  for (int i = 0; i < bottom.size(); ++i) {
    Array& values = bottom[i].data();
    if (values.count() > kLargestIntegerInFloat ||
        !std::ranges::all_of(values.ReadExact(), FitsInFloat)) {
      return false;
    }
    inputs.push_back(LoadInPlace(graph, values));
  }
  Store(top[0].data(), layer.Lower(inputs, {})[0]);
  for (graph::Id id = 0; id < graph.size(); ++id) {
    if (!FitsInFloat(graph[id].constant)) return false;
  }
  RunOnHost(ctx, graph, layer.settings().name());
  return true;
}

}  // namespace caffe
