// The weights of int8 layers in a .caffemodel: a byte for each. ReadValues reads such a blob.
#pragma once

#include <optional>
#include <span>

#include "caffe/ops/int8/filters.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe::io {

/// The bytes that stand for exactly these weights, if there are any. The arguments are those of
/// ops::int8::RoundFilters.
std::optional<ops::int8::Filters> ExactFilters(std::span<const float> weights, Index count,
                                               std::span<const float> stated);

/// Sets the weights of a layer with `int8_param` to those that it multiplies with.
void RoundWeights(LayerParameter& layer);

/// Stores the weights of each such layer as bytes, if that loses nothing.
NetParameter WithInt8Blobs(NetParameter weights);

}  // namespace caffe::io
