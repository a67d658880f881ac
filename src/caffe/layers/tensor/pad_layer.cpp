#include "caffe/graph/ops/resample.hpp"
#include "caffe/graph/ops/take.hpp"
#include "caffe/graph/ops/views.hpp"
#include "caffe/layers/lowering/traced_layer.hpp"
#include "caffe/layers/tensor/setting_lists.hpp"

namespace caffe {
namespace {

/// The entry of an axis that stands at `position`, which may lie beyond it.
Index PaddingSource(PadParameter::Mode mode, Index position, Index extent) {
  if (mode == PadParameter::EDGE || extent == 1) return std::clamp<Index>(position, 0, extent - 1);
  const Index period = mode == PadParameter::WRAP ? extent : 2 * (extent - 1);
  const Index phase = (position % period + period) % period;
  return phase < extent ? phase : period - phase;
}

class PadLayer final : public TracedLayer {
 public:
  explicit PadLayer(LayerBase& owner) : PadLayer(owner, owner.layer_param().pad_param()) {}

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    SettingLists lists(*this);
    const std::vector<Index> pads = lists.Integers(given_.pad());
    const std::vector<double> value = lists.Reals(given_.value());
    const std::vector<Index> given_axes = lists.Integers(given_.axis());
    Shape shape = bottom[0].shape();
    const size_t count = given_axes.empty() ? shape.rank() : given_axes.size();
    if (pads.size() != 2 * count) {
      throw ConfigError("pad has {} values for {} axes, but needs two for each", pads.size(),
                        count);
    }
    graph::AxisRanges kept = graph::AllOf(shape);
    graph::AxisRanges placed = kept;
    const std::vector<int> axes = AxesOfValues(given_axes, count, 0, shape.rank());
    for (size_t i = 0; i < count; ++i) {
      const Index before = std::clamp<Index>(pads[i], INT_MIN, INT_MAX);
      const Index after = std::clamp<Index>(pads[count + i], INT_MIN, INT_MAX);
      const Index extent = shape[axes[i]];
      const Index padded = shape[axes[i]] = extent + before + after;
      if (padded < 0)
        throw ConfigError("pad crops more than the {} entries of axis {}", extent, axes[i]);
      const Index first = std::clamp<Index>(-before, 0, extent);
      const Index rest = std::clamp(extent + after, first, extent) - first;
      kept[axes[i]] = {first, rest};
      placed[axes[i]] = {std::clamp<Index>(before, 0, padded), rest};
    }
    Variable::CheckShape(shape);
    const Value x = Slice(bottom[0], kept);
    if (given_.mode() != PadParameter::CONSTANT) return {Resample(x, TapsFor(shape, placed))};
    return {Unslice(x, shape, placed, value.empty() ? 0 : OnlyValue(value, "value"))};
  }

 private:
  PadLayer(LayerBase& owner, const PadParameter& given)
      : TracedLayer(owner, WithSettingBottoms(1, given.pad(), given.value(), given.axis())),
        given_(given) {}

  std::map<int, ops::AxisTaps> TapsFor(const Shape& padded, const graph::AxisRanges& placed) const {
    std::map<int, ops::AxisTaps> taps;
    for (int axis = 0; axis < padded.rank(); ++axis) {
      const Index extent = placed[axis].count;
      if (extent == padded[axis]) continue;
      if (extent == 0) throw ConfigError("axis {} is empty, so there is nothing to pad with", axis);
      graph::RequireIndexable(padded[axis]);
      taps[axis].inputs = extent;
      for (Index i = 0; i < padded[axis]; ++i) {
        const Index source = PaddingSource(given_.mode(), i - placed[axis].start, extent);
        taps[axis].outputs.push_back({{source, 1}});
      }
    }
    return taps;
  }

  const PadParameter& given_;
};

CAFFE_REGISTER_LAYER(Pad, PadLayer);

}  // namespace
}  // namespace caffe
