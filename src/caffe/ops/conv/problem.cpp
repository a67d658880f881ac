#include <algorithm>
#include <sstream>

#include "caffe/base/error.hpp"
#include "caffe/ops/conv/conv.hpp"

namespace caffe::ops {
namespace {

/// Reads a letter and the number after it; the stream fails unless that is at least `least`.
void ReadTagged(std::istream& stream, char tag, Index least, Index& value) {
  char found = 0;
  if (!(stream >> found >> value) || found != tag || value < least) {
    stream.setstate(std::ios::failbit);
  }
}

}  // namespace

Shape ConvProblem::input_shape() const {
  Shape shape{batch, in_channels};
  for (const ConvAxis& axis : axes) shape.push_back(axis.input);
  return shape;
}

Shape ConvProblem::output_shape() const {
  Shape shape{batch, out_channels};
  for (const ConvAxis& axis : axes) shape.push_back(axis.output());
  return shape;
}

Shape ConvProblem::weight_shape() const {
  Shape shape{out_channels, in_channels / groups};
  for (const ConvAxis& axis : axes) shape.push_back(axis.kernel);
  return shape;
}

double ConvProblem::flops() const {
  const Index group_channels = in_channels / groups;
  double flops = 2.0 * static_cast<double>(batch * out_channels);
  for (const ConvAxis& axis : axes) flops *= static_cast<double>(axis.output() * axis.kernel);
  return flops * static_cast<double>(group_channels);
}

bool ConvProblem::is_pointwise() const {
  return std::ranges::all_of(axes, [](const ConvAxis& axis) {
    return axis.kernel == 1 && axis.pad == 0 && axis.output() == axis.input;
  });
}

std::string ConvProblem::ToString() const {
  std::string text = fmt::format("n{} c{} k{} g{}", batch, in_channels, out_channels, groups);
  for (const ConvAxis& axis : axes) {
    text += fmt::format(" {}k{}s{}p{}d{}", axis.input, axis.kernel, axis.stride, axis.pad,
                        axis.dilation);
  }
  return text;
}

ConvProblem ConvProblem::Parse(const std::string& text) {
  ConvProblem problem;
  std::istringstream stream(text);
  ReadTagged(stream, 'n', 0, problem.batch);
  ReadTagged(stream, 'c', 0, problem.in_channels);
  ReadTagged(stream, 'k', 0, problem.out_channels);
  ReadTagged(stream, 'g', 1, problem.groups);
  bool fits = problem.groups > 0 && problem.in_channels % problem.groups == 0 &&
              problem.out_channels % problem.groups == 0;
  while (stream.good() && !(stream >> std::ws).eof()) {
    ConvAxis& axis = problem.axes.emplace_back();
    stream >> axis.input;
    ReadTagged(stream, 'k', 1, axis.kernel);
    ReadTagged(stream, 's', 1, axis.stride);
    ReadTagged(stream, 'p', 0, axis.pad);
    ReadTagged(stream, 'd', 1, axis.dilation);
    fits = fits && axis.input + 2 * axis.pad > (axis.kernel - 1) * axis.dilation;
  }
  if (stream.fail() || !fits) {
    throw ConfigError(
        "\"{}\" is not a convolution. Write it like \"n64 c3 k64 g1 224k7s2p3d1 224k7s2p3d1\", "
        "with groups that divide the channels and kernels that fit the padded input.",
        text);
  }
  return problem;
}

}  // namespace caffe::ops
