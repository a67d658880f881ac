// The losses that a model may have as outputs. A solver trains on one once it has a loss_weight.
#include "caffe/onnx/operators.hpp"

namespace caffe::onnx {
namespace {

Operands ImportClassLoss(Node& node) {
  const bool takes_scores = node.op_type() == "SoftmaxCrossEntropyLoss";
  DraftBlob* const log_probabilities =
      takes_scores ? Softmax("LogSoftmax", node.input(0), 1) : node.input(0);
  Operand labels = node.input(1);
  DraftBlob* const is_ignored = node.Has("ignore_index")
                                    ? Binary("Equal", labels, node.Int("ignore_index", 0))
                                    : Binary("Less", labels, labels);
  labels = Where(is_ignored, Number(labels, 0), labels);
  DraftBlob* const zero = Number(log_probabilities, 0);
  DraftBlob* const of_classes = node.optional_input(2);
  DraftBlob* const weights = Where(
      is_ignored, zero, of_classes != nullptr ? Gather(of_classes, labels, 0) : Number(zero, 1));
  DraftBlob* const chosen =
      Squeeze(GatherElements(log_probabilities, Unsqueeze(labels, {1}), 1), {1});
  Operand loss = Binary("Mul", Where(is_ignored, zero, Unary("Neg", chosen)), weights);
  const int reduction = node.Choice("reduction", {"mean", "sum", "none"});
  if (reduction < 2) loss = Reduce(ReduceParameter::SUM, loss, {}, false);
  if (reduction == 0) loss = Binary("Div", loss, Reduce(ReduceParameter::SUM, weights, {}, false));
  return {loss, log_probabilities};
}

[[maybe_unused]] const bool kLossesRegistered =
    RegisterOperators({"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"}, ImportClassLoss);

}  // namespace
}  // namespace caffe::onnx
