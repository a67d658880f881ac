// Softmax along one axis. Scores x and their gradient have any type; probabilities y and theirs are
// `real`. All have one layout, and an output may be the same memory as an input of its type.
#pragma once

#include "caffe/core/context.hpp"
#include "caffe/ops/reduce/lines.hpp"

namespace caffe::ops {

/// The format in which to read scores that lie in `found`: that one, if `axis` allows.
Format SoftmaxFormat(const Shape& shape, int axis, Format found);

/// The lines along `axis` of a tensor in such a format, as they lie in memory. They are numbered
/// alike in either layout.
Lines SoftmaxLines(const Tensor& tensor, int axis);

/// y = exp(x) / sum(exp(x)) within each line, without overflow.
void Softmax(Context& ctx, const Lines& lines, const Tensor& x, const Tensor& y);

/// dx = y * (dy - sum(dy * y)) within each line.
void SoftmaxGradient(Context& ctx, const Lines& lines, const Tensor& y, const Tensor& dy,
                     const Tensor& dx);

/// Two `real`s for each line, with which y = exp(x - first) * second. Reads x once.
Tensor SoftmaxNormalizers(Context& ctx, const Lines& lines, const Tensor& x);

namespace host {
void Softmax(const Lines& lines, const Tensor& x, const Tensor& y);
void SoftmaxGradient(const Lines& lines, const Tensor& y, const Tensor& dy, const Tensor& dx);
void SoftmaxNormalizers(const Lines& lines, const Tensor& x, const Tensor& normalizers);
}  // namespace host

namespace fast_host {
void Softmax(const Lines& lines, const Tensor& x, const Tensor& y);
}  // namespace fast_host

}  // namespace caffe::ops
