// The host's share of an exchange of gradients, which may be in 16 bits.
#pragma once

#include <cstddef>
#include <span>

#include "caffe/base/data_type.hpp"

namespace caffe::ops {

/// Arrays on the host whose elements are of one floating-point type.
struct HostArrays {
  std::span<std::byte* const> addresses;
  DataType type;
};

/// Gives each of `targets` the mean of `sources`, element by element. It is summed in the order of
/// the sources, in float unless they hold doubles, and rounded to the targets' type once; so the
/// mean of one source converts it. A target may be a source of the same type.
void MeanOfArrays(Index count, const HostArrays& sources, const HostArrays& targets);

}  // namespace caffe::ops
