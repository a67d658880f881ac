#include <algorithm>
#include <cmath>

#include "caffe/graph/ops/resample.hpp"
#include "caffe/graph/ops/take.hpp"
#include "caffe/layers/lowering/traced_layer.hpp"
#include "caffe/layers/tensor/setting_lists.hpp"

namespace caffe {
namespace {

/// `outputs` is the whole part of inputs * scale.
struct ResizedAxis {
  Index inputs;
  Index outputs;
  double scale;
};

/// Where an output lies among the inputs.
template <typename T>
T SourceCoordinate(ResampleParameter::Coordinates rule, const ResizedAxis& axis, Index output) {
  const auto x = static_cast<T>(output);
  const auto inputs = static_cast<T>(axis.inputs);
  const auto outputs = static_cast<T>(axis.outputs);
  const auto scale = static_cast<T>(axis.scale);
  const T centre = (x + T{0.5}) / scale;
  switch (rule) {
    case ResampleParameter::HALF_PIXEL_SYMMETRIC:
      return (inputs - outputs / scale) / 2 + centre - T{0.5};
    case ResampleParameter::PYTORCH_HALF_PIXEL:
      return axis.outputs > 1 ? centre - T{0.5} : 0;
    case ResampleParameter::ALIGN_CORNERS:
      return axis.outputs > 1 ? x * (inputs - 1) / (outputs - 1) : 0;
    case ResampleParameter::ASYMMETRIC:
      return x / scale;
    case ResampleParameter::TF_HALF_PIXEL_FOR_NN:
      return centre;
    default:
      return centre - T{0.5};
  }
}

float RoundedCoordinate(ResampleParameter::Rounding rule, float x) {
  switch (rule) {
    case ResampleParameter::ROUND_PREFER_FLOOR:
      return std::ceil(x - 0.5F);
    case ResampleParameter::ROUND_PREFER_CEIL:
      return std::floor(x + 0.5F);
    default:
      return rule == ResampleParameter::FLOOR ? std::floor(x) : std::ceil(x);
  }
}

/// Keys's cubic convolution, for a distance below 2.
double CubicWeight(double a, double distance) {
  return distance <= 1 ? ((a + 2) * distance - (a + 3)) * distance * distance + 1
                       : (((distance - 5) * distance + 8) * distance - 4) * a;
}

/// Resizes any axes, as ONNX's Resize does.
class ResizeLayer final : public TracedLayer {
 public:
  explicit ResizeLayer(LayerBase& owner)
      : TracedLayer(owner, {}), given_(settings().resize_param()) {
    if (!given_.size().empty() && !given_.scale().empty()) {
      throw ConfigError("resize_param has both size and scale. Keep one of the two");
    }
    mutable_traits().bottoms =
        Arity::Exactly(given_.size().empty() && given_.scale().empty() ? 2 : 1);
    mutable_traits().first_setting_bottom = 1;
  }

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    const bool by_size =
        bottom.size() == 2 ? type_of_bottom(1) != ElementType::kReal : given_.scale().empty();
    const std::vector<double> targets = by_size ? SettingLists(*this).Reals(given_.size())
                                                : SettingLists(*this).Reals(given_.scale());
    Shape shape = bottom[0].shape();
    const std::vector<int> axes = AxesOfValues({given_.axis().begin(), given_.axis().end()},
                                               targets.size(), -std::ssize(targets), shape.rank());
    std::vector<Index> inputs;
    inputs.reserve(axes.size());
    for (const int axis : axes) inputs.push_back(shape[axis]);
    const std::vector<ResizedAxis> resized =
        by_size ? ToSizes(inputs, targets) : ByScales(inputs, targets);
    for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = resized[i].outputs;
    Variable::CheckShape(shape);
    std::map<int, ops::AxisTaps> taps;
    for (size_t i = 0; i < axes.size(); ++i) {
      const bool stays =
          resized[i].outputs == inputs[i] && (resized[i].scale == 1 || inputs[i] == 0);
      if (!stays) taps[axes[i]] = TapsFor(resized[i]);
    }
    return {Resample(bottom[0], taps)};
  }

 private:
  static std::vector<ResizedAxis> ByScales(const std::vector<Index>& inputs,
                                           const std::vector<double>& scales) {
    std::vector<ResizedAxis> axes;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!(scales[i] > 0)) throw ConfigError("a scale is {}, but must be positive", scales[i]);
      // In float, where a scale that was worked out from two sizes gives the second back.
      const float outputs = static_cast<float>(inputs[i]) * static_cast<float>(scales[i]);
      axes.push_back({inputs[i], ToInt64(outputs), scales[i]});
    }
    return axes;
  }

  std::vector<ResizedAxis> ToSizes(const std::vector<Index>& inputs,
                                   const std::vector<double>& sizes) const {
    std::vector<ResizedAxis> axes;
    for (size_t i = 0; i < inputs.size(); ++i) {
      axes.push_back({inputs[i], ToInt64(sizes[i]), sizes[i] / static_cast<double>(inputs[i])});
    }
    if (given_.aspect() == ResampleParameter::STRETCH || axes.empty()) return axes;
    const auto [least, most] = std::ranges::minmax(axes, {}, &ResizedAxis::scale);
    const double scale =
        given_.aspect() == ResampleParameter::NOT_LARGER ? least.scale : most.scale;
    for (ResizedAxis& axis : axes) {
      axis = {axis.inputs, ToInt64(scale * static_cast<double>(axis.inputs) + 0.5), scale};
    }
    return axes;
  }

  ops::AxisTaps TapsFor(const ResizedAxis& axis) const {
    if (axis.inputs == 0) throw ConfigError("an empty axis cannot grow to {}", axis.outputs);
    graph::RequireIndexable(std::max(axis.inputs, axis.outputs));
    ops::AxisTaps taps{axis.inputs, {}};
    for (Index output = 0; output < axis.outputs; ++output) {
      taps.outputs.push_back(given_.mode() == ResampleParameter::NEAREST ? Nearest(axis, output)
                                                                         : Filtered(axis, output));
    }
    return taps;
  }

  /// In float, so that ties fall as in the frameworks that models come from.
  std::vector<ops::AxisTaps::Tap> Nearest(const ResizedAxis& axis, Index output) const {
    const float x = RoundedCoordinate(given_.rounding(),
                                      SourceCoordinate<float>(given_.coordinates(), axis, output));
    return {{std::clamp<Index>(ToInt64(x), 0, axis.inputs - 1), 1}};
  }

  std::vector<ops::AxisTaps::Tap> Filtered(const ResizedAxis& axis, Index output) const {
    const bool is_cubic = given_.mode() == ResampleParameter::CUBIC;
    const double narrowing = given_.antialias() ? std::min(axis.scale, 1.0) : 1;
    const double reach = (is_cubic ? 2 : 1) / narrowing;
    const auto x = SourceCoordinate<double>(given_.coordinates(), axis, output);
    std::vector<ops::AxisTaps::Tap> taps;
    double total = 0;
    for (Index i = ToInt64(std::floor(x - reach)) + 1; static_cast<double>(i) < x + reach; ++i) {
      const double distance = std::abs(static_cast<double>(i) - x) * narrowing;
      const double weight = is_cubic ? CubicWeight(given_.cubic_a(), distance) : 1 - distance;
      const Index input = std::clamp<Index>(i, 0, axis.inputs - 1);
      if (weight == 0 || (given_.exclude_outside() && input != i)) continue;
      taps.push_back({input, weight});
      total += weight;
    }
    for (ops::AxisTaps::Tap& tap : taps) tap.weight /= total;
    return taps;
  }

  ElementType TypeOfTop(int /*index*/, Blobs bottom) const override {
    return given_.mode() == ResampleParameter::NEAREST ? bottom[0].element_type()
                                                       : ElementType::kReal;
  }

  const ResampleParameter& given_;
};

CAFFE_REGISTER_LAYER(Resize, ResizeLayer);

}  // namespace
}  // namespace caffe
