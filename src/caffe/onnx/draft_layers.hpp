// The layers that many operators are made of. Each function adds to its first operand's draft, and
// leaves out what would change nothing.
#pragma once

#include <string>
#include <vector>

#include "caffe/onnx/draft.hpp"

namespace caffe::onnx {

inline constexpr Index kToTheEnd = INT64_MAX;

Operand Unary(const std::string& type, Operand x);
/// A constant of one value goes into the settings.
Operand Binary(const std::string& type, Operand a, Operand b);
Operand Binary(const std::string& type, Operand a, double b);
Operand Where(Operand condition, Operand a, Operand b);
Operand Cast(Operand x, ElementType type);
/// A constant of the type of `model`.
Operand Number(Operand model, double value);

Operand Permute(Operand x, std::vector<Index> order);
Operand SwapLastAxes(Operand x);
/// `target` is a list of integers, in which -1 and 0 mean what they do to the Reshape layer.
Operand Reshape(Operand x, Operand target, bool allows_zero = false);
Operand Reshape(Operand x, const std::vector<Index>& target);
Operand Unsqueeze(Operand x, const std::vector<Index>& axes);
Operand Squeeze(Operand x, const std::vector<Index>& axes);
Operand Expand(Operand x, Operand shape);
Operand Concat(Operands parts, Index axis);
/// The bounds are lists of one integer.
Operand Slice(Operand x, Index axis, Operand start, Operand end);
Operand Slice(Operand x, Index axis, Index start, Index end, Index step = 1);
Operand Gather(Operand x, Operand indices, Index axis);
Operand GatherElements(Operand x, Operand indices, Index axis);

/// The extents of the axes [first, last).
Operand ShapeOf(Operand x, Index first = 0, Index last = INT32_MAX);
/// 0, 1 and so on, up to an integer.
Operand Count(Operand end);
Operand Reduce(ReduceParameter::Operation operation, Operand x, const std::vector<Index>& axes,
               bool keeps_axes = true);

/// `type` is Softmax or LogSoftmax.
Operand Softmax(const std::string& type, Operand x, Index axis);

/// A list with a value for each channel, shaped to broadcast with images of so many axes.
Operand AlongChannels(Operand values, int rank);
/// For a constant matrix.
Operand Transposed(Operand matrix);

/// Whether a constant's values are numbers that a float holds exactly.
bool HoldsOnlyFloats(const DraftBlob& constant);

/// Has a setting list the values of `list` if that is constant, and else appends it to `bottoms`.
template <typename T>
void StateOrPass(Operand list, google::protobuf::RepeatedField<T>& setting, Operands& bottoms) {
  if (list == nullptr) return;
  if (!list->is_constant) return bottoms.push_back(list);
  if constexpr (std::is_integral_v<T>) {
    for (const Index value : list->integers()) setting.Add(value);
  } else {
    if (!HoldsOnlyFloats(*list)) return bottoms.push_back(list);
    for (const double value : list->values()) setting.Add(static_cast<T>(value));
  }
}

}  // namespace caffe::onnx
