#pragma once

#include "caffe/core/context.hpp"
#include "caffe/ops/loss/labels.hpp"

namespace caffe::ops {

/// On a device: the int32 pairs (word, its position in `words`), in ascending order. A word that
/// names no class counts as `words.classes`. Takes time in proportion to their number.
Tensor SortUsesByWord(const Context& ctx, const Labels& words);

}  // namespace caffe::ops
