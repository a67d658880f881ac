// The operators that index, rank and reduce.
#include <algorithm>
#include <numeric>

#include "caffe/onnx/operators.hpp"

namespace caffe::onnx {
namespace {

Operands ImportGather(Node& node) {
  DraftBlob* const x = node.input(0);
  DraftBlob* const indices = node.input(1);
  const int axis = x->shape().CanonicalAxis(node.Int("axis", 0));
  // Embed's gradient takes time in proportion to the words, and Gather's to the table.
  const bool is_vocabulary = x->is_weight && x->rank() == 2 && axis == 0 && !indices->is_constant;
  if (!is_vocabulary) return {Gather(x, indices, axis)};
  const auto configure = [&](LayerParameter& layer) {
    layer.mutable_embed_param()->set_input_dim(x->shape()[0]);
    layer.mutable_embed_param()->set_num_output(x->shape()[1]);
    layer.mutable_embed_param()->set_bias_term(false);
  };
  return node.draft().Add("Embed", {indices}, configure, 1, {x});
}

Operands ImportGatherElements(Node& node) {
  return {node.draft().Add(node.op_type(), node.inputs(), [&](LayerParameter& layer) {
    layer.mutable_gather_param()->set_axis(node.Int("axis", 0));
    layer.mutable_gather_param()->set_batch_axes(node.Int("batch_dims", 0));
  })};
}

Operands ImportScatter(Node& node) {
  const std::string type = node.op_type() == "Scatter" ? "ScatterElements" : node.op_type();
  return {node.draft().Add(type, node.inputs(), [&](LayerParameter& layer) {
    layer.mutable_scatter_param()->set_axis(node.Int("axis", 0));
    layer.mutable_scatter_param()->set_reduction(static_cast<ScatterParameter::Reduction>(
        node.Choice("reduction", {"none", "add", "mul", "max", "min"})));
  })};
}

Operands ImportNonZero(Node& node) { return {Unary("NonZero", node.input(0))}; }

Operands ImportCompress(Node& node) {
  DraftBlob* const x =
      node.Has("axis") ? node.input(0) : Reshape(node.input(0), std::vector<Index>{-1});
  DraftBlob* const chosen = Reshape(Unary("NonZero", node.input(1)), std::vector<Index>{-1});
  return {Gather(x, chosen, node.Int("axis", 0))};
}

Operands ImportReverseSequence(Node& node) {
  DraftBlob* const x = node.input(0);
  const int time = node.Int("time_axis", 0);
  if (node.Int("batch_axis", 1) != 1 - time || time < 0 || time > 1)
    throw FileError("its two axes must be 0 and 1");
  DraftBlob* const steps = Unsqueeze(Count(ShapeOf(x, time, time + 1)), {1 - time});
  DraftBlob* const last = Binary("Sub", Unsqueeze(node.input(1), {time}), 1);
  DraftBlob* const sources =
      Where(Binary("Greater", steps, last), steps, Binary("Sub", last, steps));
  std::vector<Index> features(std::max(x->rank() - 2, 0));
  std::iota(features.begin(), features.end(), 2);
  return {GatherElements(x, Expand(Unsqueeze(sources, features), ShapeOf(x)), time)};
}

Operands ImportNonMaxSuppression(Node& node) {
  Operands bottoms = {node.input(0), node.input(1)};
  LayerParameter settings;
  NonMaxSuppressionParameter& given = *settings.mutable_non_max_suppression_param();
  given.set_center_boxes(node.Flag("center_point_box"));
  const auto or_zero = [&](size_t input) {
    DraftBlob* const limit = node.optional_input(input);
    return limit != nullptr && limit->count() > 0 ? limit : node.draft().Integers({0});
  };
  StateOrPass(or_zero(2), *given.mutable_max_boxes(), bottoms);
  StateOrPass(or_zero(3), *given.mutable_iou_threshold(), bottoms);
  StateOrPass(node.optional_input(4), *given.mutable_score_threshold(), bottoms);
  return {node.draft().Add("NonMaxSuppression", bottoms, settings)};
}

Operands ImportTopK(Node& node) {
  node.Ignore({"sorted"});
  Operands bottoms = {node.input(0)};
  TopKParameter given;
  StateOrPass(node.Has("k") ? node.draft().Integers({node.Int("k", 0)}) : node.input(1),
              *given.mutable_k(), bottoms);
  given.set_axis(node.Int("axis", -1));
  given.set_largest(node.Flag("largest", true));
  return node.draft().Add(
      "TopK", bottoms, [&](LayerParameter& layer) { *layer.mutable_top_k_param() = given; }, 2);
}

Operands ImportArgMax(Node& node) {
  return {node.draft().Add("Reduce", {node.input(0)}, [&](LayerParameter& layer) {
    ReduceParameter& given = *layer.mutable_reduce_param();
    given.set_operation(node.op_type() == "ArgMax" ? ReduceParameter::ARG_MAX
                                                   : ReduceParameter::ARG_MIN);
    given.add_axis(node.Int("axis", 0));
    given.set_keep_axes(node.Flag("keepdims", true));
    given.set_last_index(node.Flag("select_last_index"));
  })};
}

Operands ImportReduce(Node& node) {
  static const std::map<std::string, ReduceParameter::Operation> kOperations = {
      {"ReduceL1", ReduceParameter::L1},      {"ReduceL2", ReduceParameter::L2},
      {"ReduceLogSum", ReduceParameter::SUM}, {"ReduceLogSumExp", ReduceParameter::LOG_SUM_EXP},
      {"ReduceMax", ReduceParameter::MAX},    {"ReduceMean", ReduceParameter::MEAN},
      {"ReduceMin", ReduceParameter::MIN},    {"ReduceProd", ReduceParameter::PROD},
      {"ReduceSum", ReduceParameter::SUM},    {"ReduceSumSquare", ReduceParameter::SUM_SQUARE}};
  Operands bottoms = {node.input(0)};
  LayerParameter settings;
  ReduceParameter& given = *settings.mutable_reduce_param();
  given.set_operation(kOperations.at(node.op_type()));
  given.set_keep_axes(node.Flag("keepdims", true));
  DraftBlob* const axes = node.IntegersFrom(1, "axes");
  const bool has_axes = axes != nullptr && axes->count() > 0;
  if (has_axes) StateOrPass(axes, *given.mutable_axis(), bottoms);
  if (node.Flag("noop_with_empty_axes") && !has_axes) {
    // Each element is reduced by itself.
    bottoms[0] = Unsqueeze(bottoms[0], {0});
    given.add_axis(0);
    given.set_keep_axes(false);
  }
  DraftBlob* const y = node.draft().Add("Reduce", bottoms, settings);
  return {node.op_type() == "ReduceLogSum" ? Cast(Unary("Log", y), y->type()) : y};
}

Operands ImportCumSum(Node& node) {
  Operands bottoms = {node.input(0)};
  LayerParameter settings;
  CumSumParameter& given = *settings.mutable_cum_sum_param();
  StateOrPass(node.input(1), *given.mutable_axis(), bottoms);
  given.set_exclusive(node.Flag("exclusive"));
  given.set_reverse(node.Flag("reverse"));
  return {node.draft().Add("CumSum", bottoms, settings)};
}

Operands ImportSoftmax(Node& node) {
  DraftBlob* const x = node.input(0);
  const int axis = x->shape().CanonicalAxis(node.Int("axis", node.opset() < 13 ? 1 : -1));
  // Before opset 13 it spans all the axes from that one on.
  const bool flattens = node.opset() < 13 && axis < x->rank() - 1;
  std::vector<Index> rows(axis, 0);
  rows.push_back(-1);
  DraftBlob* const y = Softmax(node.op_type(), flattens ? Reshape(x, rows) : x, axis);
  return {flattens ? Reshape(y, ShapeOf(x)) : y};
}

[[maybe_unused]] const bool kSelectionsRegistered[] = {
    RegisterOperators({"ArgMax", "ArgMin"}, ImportArgMax),
    RegisterOperators({"Compress"}, ImportCompress),
    RegisterOperators({"CumSum"}, ImportCumSum),
    RegisterOperators({"Gather"}, ImportGather),
    RegisterOperators({"GatherElements", "GatherND"}, ImportGatherElements),
    RegisterOperators({"LogSoftmax", "Softmax"}, ImportSoftmax),
    RegisterOperators({"NonMaxSuppression"}, ImportNonMaxSuppression),
    RegisterOperators({"NonZero"}, ImportNonZero),
    RegisterOperators({"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax",
                       "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum", "ReduceSumSquare"},
                      ImportReduce),
    RegisterOperators({"ReverseSequence"}, ImportReverseSequence),
    RegisterOperators({"Scatter", "ScatterElements", "ScatterND"}, ImportScatter),
    RegisterOperators({"TopK"}, ImportTopK)};

}  // namespace
}  // namespace caffe::onnx
