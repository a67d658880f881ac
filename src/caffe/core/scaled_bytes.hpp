// Values that are stored as signed bytes, with a scale for each entry of their first axis.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace caffe {

class BlobProto;

/// Each scale is for an equal share of the bytes.
std::vector<float> ValuesOfScaledBytes(std::span<const std::int8_t> bytes,
                                       std::span<const float> scales);

/// Throws ConfigError unless the blob has as many bytes and scales as its shape needs.
void RequireAllScaledBytes(const BlobProto& blob);

/// Checks the blob first.
std::vector<float> ValuesOfScaledBytes(const BlobProto& blob);

}  // namespace caffe
