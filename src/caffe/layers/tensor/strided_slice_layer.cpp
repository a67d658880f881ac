#include "caffe/graph/ops/views.hpp"
#include "caffe/layers/lowering/traced_layer.hpp"
#include "caffe/layers/tensor/setting_lists.hpp"

namespace caffe {
namespace {

/// Negative bounds count from the end, and any may lie beyond the axis.
graph::AxisRange RangeWithin(Index extent, Index start, Index end, Index step) {
  if (step == 0) throw ConfigError("a slice cannot have a step of 0");
  if (extent == 0) return {0, 0};
  step = std::clamp(step, -extent, extent);
  const auto within = [=](Index bound, Index least) {
    return std::clamp(bound < 0 ? bound + extent : bound, least, step > 0 ? extent : extent - 1);
  };
  const Index first = within(start, 0);
  const Index length = step > 0 ? within(end, 0) - first : first - within(end, -1);
  return {first, CeilDiv(std::max<Index>(length, 0), std::abs(step)), step};
}

class StridedSliceLayer final : public TracedLayer {
 public:
  explicit StridedSliceLayer(LayerBase& owner)
      : StridedSliceLayer(owner, owner.layer_param().strided_slice_param()) {}

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    SettingLists lists(*this);
    const std::vector<Index> starts = lists.Integers(given_.start());
    const std::vector<Index> ends = lists.Integers(given_.end());
    const Shape shape = bottom[0].shape();
    const std::vector<int> axes =
        AxesOfValues(lists.Integers(given_.axis()), starts.size(), 0, shape.rank());
    std::vector<Index> steps = lists.Integers(given_.step());
    if (steps.empty()) steps.assign(starts.size(), 1);
    if (ends.size() != starts.size() || steps.size() != starts.size()) {
      throw ConfigError("there are {} starts, {} ends and {} steps; give as many of each",
                        starts.size(), ends.size(), steps.size());
    }
    graph::AxisRanges ranges = graph::AllOf(shape);
    for (size_t i = 0; i < axes.size(); ++i) {
      ranges[axes[i]] = RangeWithin(shape[axes[i]], starts[i], ends[i], steps[i]);
    }
    return {Slice(bottom[0], ranges)};
  }

 private:
  StridedSliceLayer(LayerBase& owner, const StridedSliceParameter& given)
      : TracedLayer(owner,
                    WithSettingBottoms(1, given.start(), given.end(), given.axis(), given.step())),
        given_(given) {}

  const StridedSliceParameter& given_;
};

CAFFE_REGISTER_LAYER(StridedSlice, StridedSliceLayer);

}  // namespace
}  // namespace caffe
