#include <algorithm>
#include <numeric>

#include "caffe/onnx/learned_layers.hpp"
#include "caffe/onnx/operators.hpp"

namespace caffe::onnx {
namespace {

Operand InverseDeviation(Operand variance, float epsilon) {
  return Unary("Reciprocal", Unary("Sqrt", Binary("Add", variance, epsilon)));
}

std::vector<Index> AxesFrom(int first, int rank) {
  std::vector<Index> axes(std::max(rank - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

/// For a node that is told to train, or whose statistics are not stored.
Operands BatchNormInPrimitives(Node& node, float epsilon, float momentum, bool trains) {
  DraftBlob* const x = node.input(0);
  const auto spread = [&](Operand by_channel) { return AlongChannels(by_channel, x->rank()); };
  std::vector<Index> others = AxesFrom(1, x->rank());
  if (!others.empty()) others[0] = 0;
  const auto average = [&](Operand terms) {
    return Reduce(ReduceParameter::MEAN, terms, others, false);
  };
  DraftBlob* const mean = trains ? average(x) : node.input(3);
  DraftBlob* const centred = Binary("Sub", x, spread(mean));
  DraftBlob* const variance = trains ? average(Binary("Mul", centred, centred)) : node.input(4);
  DraftBlob* const factors = Binary("Mul", node.input(1), InverseDeviation(variance, epsilon));
  const auto running = [&](Operand old, Operand fresh) {
    return Binary("Add", Binary("Mul", old, momentum), Binary("Mul", fresh, 1 - momentum));
  };
  return {Binary("Add", Binary("Mul", centred, spread(factors)), spread(node.input(2))),
          running(node.input(3), mean), running(node.input(4), variance)};
}

Operands ImportBatchNormalization(Node& node) {
  if (!node.Flag("spatial", true)) throw Unsupported("no layer keeps statistics for each pixel");
  const float epsilon = node.Float("epsilon", 1e-5F);
  const float momentum = node.Float("momentum", 0.9F);
  const bool trains = node.Flag("training_mode");
  const Operands inputs = node.inputs();
  const bool are_stored =
      std::all_of(inputs.begin() + 1, inputs.end(), std::mem_fn(&DraftBlob::is_constant));
  if (!are_stored || node.input(0)->rank() < 2 || node.wants_output(1) || node.wants_output(2)) {
    return BatchNormInPrimitives(node, epsilon, momentum, trains);
  }
  // Caffe keeps decayed sums. With the weight that those tend to, training goes on at the same
  // pace.
  const float decay = momentum >= 0.5F && momentum < 1 ? momentum : 0.9F;
  DraftBlob* const weight = node.draft().Constant({1}, {1 / (1 - decay)});
  DraftBlob* const means = Binary("Mul", node.input(3), weight);
  means->name = node.input(3)->name;
  const auto configure = [&](LayerParameter& layer) {
    layer.mutable_batch_norm_param()->set_eps(epsilon);
    layer.mutable_batch_norm_param()->set_moving_average_fraction(decay);
  };
  const Operands normalized =
      node.draft().Add("BatchNorm", {inputs[0]}, configure, 1,
                       {means, Binary("Mul", node.input(4), weight), weight});
  return node.draft().Add(
      "Scale", normalized,
      [](LayerParameter& layer) { layer.mutable_scale_param()->set_bias_term(true); }, 1,
      {inputs[1], inputs[2]});
}

Operands ImportLayerNormalization(Node& node) {
  node.Ignore({"stash_type"});
  DraftBlob* const x = node.input(0);
  const int axis = x->shape().CanonicalAxis(node.Int("axis", -1));
  const float epsilon = node.Float("epsilon", 1e-5F);
  DraftBlob* const y =
      RowNorm(node.op_type() == "RMSNormalization" ? "RMSNorm" : "LayerNorm", x, axis, epsilon);
  Operands outputs = {
      WithAffine(WithAffine(y, "Mul", node.input(1)), "Add", node.optional_input(2))};
  if (node.wants_output(1) || node.wants_output(2)) {
    const std::vector<Index> axes = AxesFrom(axis, x->rank());
    outputs.push_back(Reduce(ReduceParameter::MEAN, x, axes));
    DraftBlob* const squares = Binary("Pow", Binary("Sub", x, outputs[1]), 2);
    outputs.push_back(InverseDeviation(Reduce(ReduceParameter::MEAN, squares, axes), epsilon));
  }
  return outputs;
}

Operands ImportGroupNormalization(Node& node) {
  node.Ignore({"stash_type"});
  DraftBlob* const x = node.input(0);
  const Index groups = node.Int("num_groups", 0);
  DraftBlob* const y = GroupNorm(x, groups, node.Float("epsilon", 1e-5F));
  const auto holds_only = [](Operand values, double number) {
    return values->is_constant && std::ranges::count(values->values(), number) == values->count();
  };
  // That is how exporters spell a normalisation without factors, and the first half of a GroupNorm.
  if (groups == 0 && holds_only(node.input(1), 1) && holds_only(node.input(2), 0) &&
      (!node.input(1)->is_weight || x->MadeBy("Reshape") != nullptr)) {
    return {y};
  }
  const auto by_channel = [&](Operand values) {
    // Before opset 21 there is one for each group.
    if (groups > 0 && values->count() != x->shape()[1]) {
      DraftBlob* const members = node.draft().Integers({1, x->shape()[1] / groups});
      values = Reshape(Expand(Unsqueeze(values, {1}), members), std::vector<Index>{-1});
    }
    return AlongChannels(values, x->rank());
  };
  return {WithAffine(WithAffine(y, "Mul", by_channel(node.input(1))), "Add",
                     by_channel(node.input(2)))};
}

Operands ImportLpNormalization(Node& node) {
  DraftBlob* const x = node.input(0);
  const int power = node.Int("p", 2);
  if (power != 1 && power != 2) throw FileError("p is {}, but must be 1 or 2", power);
  DraftBlob* const norm =
      Reduce(power == 1 ? ReduceParameter::L1 : ReduceParameter::L2, x, {node.Int("axis", -1)});
  return {Binary("Div", x, Where(Binary("Equal", norm, 0.0), Number(x, 1), norm))};
}

Operands ImportMeanVarianceNormalization(Node& node) {
  const std::vector<Index> axes = node.Ints("axes", {0, 2, 3});
  DraftBlob* const centred =
      Binary("Sub", node.input(0), Reduce(ReduceParameter::MEAN, node.input(0), axes));
  DraftBlob* const variance = Reduce(ReduceParameter::MEAN, Binary("Pow", centred, 2), axes);
  return {Binary("Div", centred, Binary("Add", Unary("Sqrt", variance), 1e-9F))};
}

Operands ImportLrn(Node& node) {
  if (node.Int("size", 0) % 2 == 0) throw Unsupported("the size must be odd");
  return {node.draft().Add("LRN", {node.input(0)}, [&](LayerParameter& layer) {
    LRNParameter& given = *layer.mutable_lrn_param();
    given.set_local_size(node.Int("size", 0));
    given.set_alpha(node.Float("alpha", 1e-4F));
    given.set_beta(node.Float("beta", 0.75F));
    given.set_k(node.Float("bias", 1));
  })};
}

[[maybe_unused]] const bool kNormalizationsRegistered[] = {
    RegisterOperators({"BatchNormalization"}, ImportBatchNormalization),
    RegisterOperators({"GroupNormalization", "InstanceNormalization"}, ImportGroupNormalization),
    RegisterOperators({"LayerNormalization", "RMSNormalization"}, ImportLayerNormalization),
    RegisterOperators({"LpNormalization"}, ImportLpNormalization),
    RegisterOperators({"LRN"}, ImportLrn),
    RegisterOperators({"MeanVarianceNormalization"}, ImportMeanVarianceNormalization)};

}  // namespace
}  // namespace caffe::onnx
