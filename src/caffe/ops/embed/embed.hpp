// Look-ups in a table of words x width. Tensors are row-major, and all but y and dy `real`.
#pragma once

#include "caffe/core/context.hpp"
#include "caffe/ops/loss/labels.hpp"

namespace caffe::ops {

/// y[i] = table[words[i]] + bias, which is optional. Raises a Fault for a word out of range.
void Embed(Context& ctx, const Labels& words, const Tensor& table, const Tensor& bias,
           const Tensor& y);

/// dtable[words[i]] += dy[i], in an order that the words alone decide.
void EmbedGradient(Context& ctx, const Labels& words, const Tensor& dy, const Tensor& dtable);

namespace host {
void Embed(const Labels& words, const Fault& fault, const Tensor& table, const Tensor& bias,
           const Tensor& y);
void EmbedGradient(const Labels& words, const Tensor& dy, const Tensor& dtable);
}  // namespace host

}  // namespace caffe::ops
