// The layers whose factors and offsets may come as operators of their own.
#pragma once

#include <string>

#include "caffe/onnx/draft.hpp"

namespace caffe::onnx {

/// x times the transpose of a constant matrix, without a bias.
Operand InnerProduct(Operand x, Operand weights);
/// These two have no factors. `type` is LayerNorm or RMSNorm. No groups means an InstanceNorm.
Operand RowNorm(const std::string& type, Operand x, int axis, float epsilon);
Operand GroupNorm(Operand x, Index groups, float epsilon);

/// The "Add" or "Mul" of y and a constant, as a parameter of y's layer. Null if that has no place
/// for it, or if anything else reads y.
Operand Absorbed(Operand y, const std::string& operation, Operand constant);
/// That, or else a layer of its own. No operand means y.
Operand WithAffine(Operand y, const std::string& operation, Operand operand);

}  // namespace caffe::onnx
