#include "caffe/layers/vision/convolution_axes.hpp"

#include <limits>
#include <optional>

#include "caffe/base/error.hpp"
#include "caffe/layers/vision/padding.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {
namespace {

/// A setting with a value for each spatial axis, in either of its spellings.
struct AxisSetting {
  std::string_view name;
  const google::protobuf::RepeatedField<std::uint32_t>& values;
  Index least;
  std::optional<Index> fallback;
  std::string_view stem;  ///< Of the fields STEM_h and STEM_w.
  bool has_pair = false;
  Index height = 0;
  Index width = 0;
};

Shape GivenAxisValues(const AxisSetting& setting, int axes) {
  if (setting.has_pair) {
    if (axes != 2) {
      throw ConfigError("{0}_h and {0}_w need 2 spatial axes, but the bottom has {1}. Use {2}.",
                        setting.stem, axes, setting.name);
    }
    if (!setting.values.empty()) {
      throw ConfigError("both {0} and {1}_h or {1}_w are set. Keep one of the two forms.",
                        setting.name, setting.stem);
    }
    return {setting.height, setting.width};
  }
  const int given = setting.values.size();
  if (given == axes) return {setting.values.begin(), setting.values.end()};
  if (given > 1 || (given == 0 && !setting.fallback)) {
    throw ConfigError("{} is given {} times for {} spatial axes. Give it once, or once for each.",
                      setting.name, given, axes);
  }
  const std::vector<Index> same(axes,
                                given == 1 ? setting.values[0] : setting.fallback.value_or(0));
  return {same.begin(), same.end()};
}

Shape CheckedAxisValues(const AxisSetting& setting, int axes) {
  constexpr Index kMost = std::numeric_limits<std::int32_t>::max() / 4;
  Shape values = GivenAxisValues(setting, axes);
  for (const Index value : values) {
    if (value < setting.least || value > kMost) {
      throw ConfigError("{} is {}, but must be from {} to {} on every axis.", setting.name, values,
                        setting.least, kMost);
    }
  }
  return values;
}

/// Fills in all but each axis's `input`.
std::vector<ops::ConvAxis> ReadConvAxes(const ConvolutionParameter& s, int count) {
  const Shape kernels =
      CheckedAxisValues({"kernel_size", s.kernel_size(), 1, std::nullopt, "kernel",
                         s.has_kernel_h() || s.has_kernel_w(), s.kernel_h(), s.kernel_w()},
                        count);
  const Shape strides =
      CheckedAxisValues({"stride", s.stride(), 1, 1, "stride", s.has_stride_h() || s.has_stride_w(),
                         s.stride_h(), s.stride_w()},
                        count);
  const Shape pads = CheckedAxisValues(
      {"pad", s.pad(), 0, 0, "pad", s.has_pad_h() || s.has_pad_w(), s.pad_h(), s.pad_w()}, count);
  const Shape dilations = CheckedAxisValues({"dilation", s.dilation(), 1, 1}, count);
  std::vector<ops::ConvAxis> axes(count);
  for (int i = 0; i < count; ++i) axes[i] = {1, kernels[i], strides[i], pads[i], dilations[i]};
  return axes;
}

Index DilatedKernel(const ops::ConvAxis& axis) { return (axis.kernel - 1) * axis.dilation + 1; }

std::pair<Index, Index> ConvPadding(const ConvolutionParameter& settings, const ops::ConvAxis& axis,
                                    const Shape& inputs, int index) {
  return PaddingOf(settings, {inputs[index], DilatedKernel(axis), axis.stride, axis.pad}, index,
                   inputs.rank());
}

}  // namespace

std::vector<ops::ConvAxis> AxesFromInputs(const ConvolutionParameter& settings,
                                          const Shape& inputs) {
  std::vector<ops::ConvAxis> axes = ReadConvAxes(settings, inputs.rank());
  for (int i = 0; i < inputs.rank(); ++i) {
    ops::ConvAxis& axis = axes[i];
    const auto [before, after] = ConvPadding(settings, axis, inputs, i);
    axis.pad = std::min(before, after);
    axis.input = inputs[i] + std::abs(before - after);
    if (DilatedKernel(axis) > axis.input + 2 * axis.pad) {
      throw ConfigError(
          "the kernel spans {} pixels, but the bottom's {} image has only {} on that axis with its "
          "padding. Lower kernel_size or dilation, or raise pad.",
          DilatedKernel(axis), inputs, axis.input + 2 * axis.pad);
    }
  }
  return axes;
}

Shape LeadingSurplus(const ConvolutionParameter& settings, const Shape& inputs) {
  const std::vector<ops::ConvAxis> axes = ReadConvAxes(settings, inputs.rank());
  Shape surplus;
  for (int i = 0; i < inputs.rank(); ++i) {
    const auto [before, after] = ConvPadding(settings, axes[i], inputs, i);
    surplus.push_back(std::max<Index>(before - after, 0));
  }
  return surplus;
}

std::vector<ops::ConvAxis> AxesFromOutputs(const ConvolutionParameter& settings,
                                           const Shape& outputs) {
  std::vector<ops::ConvAxis> axes = ReadConvAxes(settings, outputs.rank());
  const Shape extra =
      CheckedAxisValues({"output_pad", settings.output_pad(), 0, 0}, outputs.rank());
  for (int i = 0; i < outputs.rank(); ++i) {
    ops::ConvAxis& axis = axes[i];
    if (extra[i] >= axis.stride) {
      throw ConfigError("output_pad is {}, but must be less than stride on every axis.", extra);
    }
    axis.input = (outputs[i] - 1) * axis.stride + DilatedKernel(axis) - 2 * axis.pad + extra[i];
    if (outputs[i] < 1 || axis.input < 1) {
      throw ConfigError("the bottom's {} image with pad {} leaves no pixels in the top. Lower pad.",
                        outputs, axis.pad);
    }
  }
  return axes;
}

}  // namespace caffe
