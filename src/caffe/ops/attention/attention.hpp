// y = softmax(scale * q k' + mask) v for each head, a tile of scores at a time. Both directions
// take memory in proportion to the lengths, and not to their product.
#pragma once

#include <array>

#include "caffe/core/context.hpp"

namespace caffe::ops {

/// How many elements apart two batch entries, two positions and two heads lie.
struct HeadSteps {
  static HeadSteps Dense(const Shape& shape) { return {shape.count(1), shape.count(2), shape[3]}; }

  Index entry = 0;
  Index position = 0;
  Index head = 0;
};

/// For q, k and v, or for their gradients. Such a tensor gives the shape and the first element, and
/// these the others, so that all three can lie within the result of one projection.
using OperandSteps = std::array<HeadSteps, 3>;

/// q, k, v, y and their gradients are batch x length x heads x width, and of one type. The others
/// are `real`. Those without steps are row-major.
struct AttentionCall {
  double scale;
  /// Query i sees the keys up to i.
  bool is_causal;
  Tensor q;
  Tensor k;
  Tensor v;
  /// Optional. batch x heads x queries x keys, with an extent of 1 where it is the same for all.
  Tensor mask;
  /// For each batch entry, query and head, two values with which a weight is
  /// exp(score - first) * second. A query that sees no key has weights of 0.
  Tensor normalizers;
  OperandSteps steps;

  Index batch() const { return q.shape()[0]; }
  Index queries() const { return q.shape()[1]; }
  Index keys() const { return k.shape()[1]; }
  Index heads() const { return q.shape()[2]; }
  Index width() const { return q.shape()[3]; }
  Index value_width() const { return v.shape()[3]; }
  Shape result_shape() const { return {batch(), queries(), heads(), value_width()}; }
  Index mask_step(int axis) const {
    return mask && mask.shape()[axis] > 1 ? mask.shape().count(axis + 1) : 0;
  }
};

struct AttentionGradients {
  Tensor y;
  Tensor dy;
  /// The sum of dy * y over the width. Only host::AttendGradient is given it.
  Tensor deltas;
  Tensor dq;
  Tensor dk;
  Tensor dv;
  OperandSteps steps;
  /// Optional: that of all the scores, for a mask that learns.
  Tensor dscores;
};

/// Writes `y` and the normalizers. No tensor is empty.
void Attend(Context& ctx, const AttentionCall& call, const Tensor& y);
void AttendGradient(Context& ctx, const AttentionCall& call, const AttentionGradients& gradients);

/// These take only row-major tensors.
namespace host {
void Attend(const Context& ctx, const AttentionCall& call, const Tensor& y);
void AttendGradient(const Context& ctx, const AttentionCall& call,
                    const AttentionGradients& gradients);
}  // namespace host

}  // namespace caffe::ops
