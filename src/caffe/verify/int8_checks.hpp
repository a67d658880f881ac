#pragma once

#include <optional>
#include <span>

#include "caffe/verify/cases.hpp"

namespace caffe::verify {

/// Nets in which all the arithmetic is that of int8 layers.
std::span<const NetCase> Int8Cases();

/// Runs the net as planned, where its outputs must equal the host's. Nothing for double.
std::optional<Finding> CheckInt8Net(const NetMaker& make_net, const Context& ctx);

}  // namespace caffe::verify
