#include "caffe/layers/vision/pooling_windows.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/layers/vision/padding.hpp"

namespace caffe {
namespace {

std::optional<Index> IfGiven(bool given, Index value) {
  return given ? std::optional(value) : std::nullopt;
}

/// A setting in its three spellings: one value for all axes, a list, or `stem`_h and `stem`_w.
struct PoolSetting {
  std::string_view name;
  const google::protobuf::RepeatedField<std::uint32_t>& list;
  std::optional<Index> all;
  std::string_view stem;
  std::optional<Index> rows;
  std::optional<Index> columns;

  bool is_given() const { return all || rows || columns || !list.empty(); }

  /// For each of `axes` axes.
  Shape Values(int axes, Index fallback) const {
    if (all && !list.empty()) {
      throw ConfigError("pooling_param takes either {0} or {0}s, and not both", name);
    }
    if (rows || columns) return PairValues(axes);
    if (list.size() == axes) return {list.begin(), list.end()};
    if (list.size() > 1) {
      throw ConfigError("{} is given {} times for {} spatial axes. Give it once, or once for each",
                        name, list.size(), axes);
    }
    const std::vector<Index> same(axes, list.empty() ? all.value_or(fallback) : list[0]);
    return {same.begin(), same.end()};
  }

  Shape PairValues(int axes) const {
    if (!rows || !columns || all || !list.empty()) {
      throw ConfigError("pooling_param takes either {0}, or both {1}_h and {1}_w", name, stem);
    }
    if (axes != 2) {
      throw ConfigError("{0}_h and {0}_w need 2 spatial axes, but the bottom has {1}. Use {2}",
                        stem, axes, name);
    }
    return {*rows, *columns};
  }
};

/// Fills in all but each axis's `output`.
std::vector<ops::PoolAxis> ReadPoolAxes(const PoolingParameter& s, const Shape& image) {
  const PoolSetting kernel{"kernel_size",
                           s.kernel_sizes(),
                           IfGiven(s.has_kernel_size(), s.kernel_size()),
                           "kernel",
                           IfGiven(s.has_kernel_h(), s.kernel_h()),
                           IfGiven(s.has_kernel_w(), s.kernel_w())};
  const PoolSetting stride{"stride",
                           s.strides(),
                           IfGiven(s.has_stride(), s.stride()),
                           "stride",
                           IfGiven(s.has_stride_h(), s.stride_h()),
                           IfGiven(s.has_stride_w(), s.stride_w())};
  const PoolSetting pad{"pad",
                        s.pads(),
                        IfGiven(s.has_pad(), s.pad()),
                        "pad",
                        IfGiven(s.has_pad_h(), s.pad_h()),
                        IfGiven(s.has_pad_w(), s.pad_w())};
  if (kernel.is_given() == s.global_pooling()) {
    throw ConfigError("pooling_param needs exactly one of a kernel_size and global_pooling: true");
  }
  const int rank = image.rank();
  const Shape windows = s.global_pooling() ? image : kernel.Values(rank, 1);
  const Shape strides = stride.Values(rank, 1);
  const Shape pads = pad.Values(rank, 0);
  const Shape dilations = PoolSetting{"dilation", s.dilation()}.Values(rank, 1);
  if (constexpr Index kMostTaps = INT32_MAX; windows.count() > kMostTaps) {
    throw ConfigError("the pooling kernel ({}) has over {} entries", windows, kMostTaps);
  }

  std::vector<ops::PoolAxis> axes(rank);
  for (int i = 0; i < rank; ++i) {
    if (s.global_pooling() && (pads[i] != 0 || strides[i] != 1 || dilations[i] != 1)) {
      throw ConfigError(
          "global_pooling has one window, so it takes no pad and no stride, and no dilation");
    }
    axes[i] = {.input = image[i],
               .window = windows[i],
               .stride = strides[i],
               .pad = pads[i],
               .dilation = dilations[i]};
  }
  return axes;
}

ops::PoolMethod PoolMethodSetting(const PoolingParameter& given, Phase phase) {
  if (given.pool() == PoolingParameter::MAX) return ops::PoolMethod::kMax;
  if (given.pool() == PoolingParameter::AVE) return ops::PoolMethod::kAverage;
  return phase == TRAIN ? ops::PoolMethod::kStochastic : ops::PoolMethod::kExpected;
}

bool PoolRoundsUp(const PoolingParameter& given) {
  const bool by_round_mode = given.round_mode() == PoolingParameter::CEIL;
  if (given.has_ceil_mode() && given.has_round_mode() && given.ceil_mode() != by_round_mode) {
    throw ConfigError("ceil_mode: {} contradicts round_mode: {}. Keep one of the two",
                      given.ceil_mode(), by_round_mode ? "CEIL" : "FLOOR");
  }
  return given.ceil_mode() && by_round_mode;
}

void CheckPoolAxis(const ops::PoolAxis& axis) {
  // Keeps every coordinate in the padded image within a kernel's indices.
  const Index largest = std::max<Index>(axis.input, INT16_MAX);
  if (axis.window < 1 || axis.window > largest) {
    throw ConfigError("the pooling kernel's size is {}, but must be from 1 to {}", axis.window,
                      largest);
  }
  if (axis.stride < 1 || axis.stride > largest) {
    throw ConfigError("pooling_param.stride is {}, but must be from 1 to {}", axis.stride, largest);
  }
  if (axis.dilation < 1 || axis.dilation > largest || axis.extent() > largest) {
    throw ConfigError("dilation is {}, but must be 1 or more, and keep the kernel within {} pixels",
                      axis.dilation, largest);
  }
  if (axis.pad >= axis.extent()) {
    throw ConfigError("pooling_param.pad ({}) must be less than the kernel's size ({})", axis.pad,
                      axis.extent());
  }
}

/// If the image is `padded`, a last window that would start beyond the image is dropped.
Index CountPoolWindows(const ops::PoolAxis& axis, Index pad_end, bool round_up, bool padded) {
  if (pad_end >= axis.extent()) {
    throw ConfigError("pad_end ({}) must be less than the kernel's size ({})", pad_end,
                      axis.extent());
  }
  // The room in which a window can slide, and one stride more for the first window.
  const Index reach = axis.input + axis.pad + pad_end - axis.extent() + axis.stride;
  const Index windows = round_up ? CeilDiv(reach, axis.stride) : reach / axis.stride;
  if (axis.input == 0 || windows < 1) {
    throw ConfigError(
        "the pooling kernel ({}) does not fit in the bottom's {} pixels with pad {}. Use a smaller "
        "kernel, a larger input, or global_pooling",
        axis.extent(), axis.input, axis.pad);
  }
  return padded && (windows - 1) * axis.stride >= axis.input + axis.pad ? windows - 1 : windows;
}

}  // namespace

ops::PoolProblem PoolProblemFor(const PoolingParameter& settings, Phase phase,
                                const Shape& bottom) {
  const Shape image = bottom.Axes(bottom.CanonicalAxis(settings.axis()) + 1, bottom.rank());
  if (image.rank() < 1 || image.rank() > ops::kMaxPoolAxes) {
    throw ConfigError("the bottom ({}) has {} axes after its channels, but pooling needs 1 to {}",
                      bottom, image.rank(), ops::kMaxPoolAxes);
  }
  ops::PoolProblem problem{PoolMethodSetting(settings, phase), ReadPoolAxes(settings, image)};
  // BVLC's pad_h and pad_w each count for both axes; OpenCL Caffe's list counts axis by axis.
  const bool is_padded = settings.pad_h() > 0 || settings.pad_w() > 0 ||
                         !settings.pad_end().empty() || settings.pad_mode() != Padding::EXPLICIT;
  for (int i = 0; i < image.rank(); ++i) {
    ops::PoolAxis& axis = problem.axes[i];
    CheckPoolAxis(axis);
    const auto [before, after] =
        PaddingOf(settings, {axis.input, axis.extent(), axis.stride, axis.pad}, i, image.rank());
    axis.pad = before;
    axis.output = CountPoolWindows(axis, after, PoolRoundsUp(settings), is_padded || axis.pad > 0);
  }
  return problem;
}

std::map<int, ops::AxisTaps> UnevenAverageFor(const PoolingParameter& settings,
                                              const ops::PoolProblem& problem) {
  std::map<int, ops::AxisTaps> taps;
  const bool is_explicit = settings.pad_mode() == Padding::EXPLICIT;
  const bool is_even = is_explicit && settings.pad_end().empty() && settings.count_pad();
  if (problem.method != ops::PoolMethod::kAverage || is_even) return taps;
  const auto count = static_cast<int>(problem.axes.size());
  for (int i = 0; i < count; ++i) {
    const ops::PoolAxis& axis = problem.axes[i];
    const WindowedAxis stated{axis.input, axis.extent(), axis.stride, is_explicit ? axis.pad : 0};
    const Index end = axis.input + PaddingOf(settings, stated, i, count).second;
    taps[2 + i].inputs = axis.input;
    for (Index window = 0; window < axis.output; ++window) {
      const Index first = axis.taps_before(window, 0);
      const Index last = axis.taps_before(window, axis.input);
      const Index divisor = settings.count_pad() ? axis.taps_before(window, end) : last - first;
      auto& own = taps[2 + i].outputs.emplace_back();
      for (Index tap = first; tap < last; ++tap) {
        own.push_back({axis.start(window) + tap * axis.dilation, 1 / static_cast<double>(divisor)});
      }
    }
  }
  return taps;
}

Shape PooledShape(const ops::PoolProblem& problem, const Shape& bottom) {
  Shape shape = bottom.Axes(0, bottom.rank() - static_cast<int>(problem.axes.size()));
  for (const ops::PoolAxis& axis : problem.axes) shape.push_back(axis.output);
  return shape;
}

}  // namespace caffe
