// Makes a trained net ready to be quantized.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "caffe/net.hpp"

namespace caffe::int8 {

/// The deploy net of `trained`, with its parameters in its layers. No layer works in place: a
/// blob's last value keeps the name. Each BatchNorm and Scale that alone reads a product is folded
/// into it.
NetParameter FoldedNet(const Net<float>& trained);

/// Whether it is a Convolution or an InnerProduct that may take `int8_param`. It has its
/// parameters.
bool CanBeInt8(const LayerParameter& layer);

/// For each blob, the layers that read it.
std::map<std::string, std::vector<int>> ReadersOfBlobs(const NetParameter& net);

}  // namespace caffe::int8
