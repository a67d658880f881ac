#include "caffe/ops/conv/depthwise/geometry.hpp"

#include <cstdint>

namespace caffe::ops {
namespace {

/// geometry.clh's axis_t.
struct DepthwiseKernelAxis {
  std::int32_t input, output, filter, stride, pad, dilation;
};

}  // namespace

std::optional<std::string> WhyNotDepthwise(const ConvProblem& problem) {
  if (problem.groups == 1 || problem.groups != problem.in_channels) return "not depthwise";
  if (problem.axes.empty() || problem.axes.size() > 2) return "not 1 or 2 axes";
  return std::nullopt;
}

void DepthwiseAxes::Bind(Arguments& arguments) const {
  for (const ConvAxis& axis : {rows, columns}) {
    const auto narrow = [](Index value) { return static_cast<std::int32_t>(value); };
    arguments.AddPlain(DepthwiseKernelAxis{.input = narrow(axis.input),
                                           .output = narrow(axis.output()),
                                           .filter = narrow(axis.kernel),
                                           .stride = narrow(axis.stride),
                                           .pad = narrow(axis.pad),
                                           .dilation = narrow(axis.dilation)});
  }
}

}  // namespace caffe::ops
