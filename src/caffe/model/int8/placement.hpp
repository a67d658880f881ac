// Where a net rounds its values to bytes. The nets here are as FoldedNet gives them.
#pragma once

#include <map>
#include <set>
#include <string>

#include "caffe/model/deploy_net.hpp"
#include "caffe/ops/int8/quantization.hpp"

namespace caffe::int8 {

using Quantizations = std::map<std::string, ops::int8::Quantization>;

/// The blobs that WithInt8Layers may round, if `products` are among those layers.
std::set<std::string> RoundableBlobs(const NetParameter& net, const std::set<int>& products);

/// Gives the layers `products` an `int8_param`. Where values can then stay in bytes from one to the
/// next, so do the averages between them, and the shortcut of a residual sum gets a Quantize layer.
NetParameter WithInt8Layers(NetParameter net, const std::set<int>& products,
                            const Quantizations& quantizations, const BlobShapes& shapes);

}  // namespace caffe::int8
