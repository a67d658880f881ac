#include "caffe/ops/conv/depthwise/geometry.hpp"

#include <array>
#include <cstdint>

namespace caffe::ops {

std::optional<std::string> WhyNotDepthwise(const ConvProblem& problem) {
  if (problem.groups == 1 || problem.groups != problem.in_channels) return "not depthwise";
  if (problem.axes.empty() || problem.axes.size() > 2) return "not 1 or 2 axes";
  return std::nullopt;
}

void DepthwiseAxes::Bind(Arguments& arguments) const {
  for (const ConvAxis& axis : {rows, columns}) {
    const auto narrow = [](Index value) { return static_cast<std::int32_t>(value); };
    arguments.AddPlain(std::array{narrow(axis.input), narrow(axis.output()), narrow(axis.kernel),
                                  narrow(axis.stride), narrow(axis.pad), narrow(axis.dilation)});
  }
}

}  // namespace caffe::ops
