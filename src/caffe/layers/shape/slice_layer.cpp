#include "caffe/graph/ops/parts.hpp"
#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {
namespace {

/// Cuts the bottom along `axis`, at each slice_point or else into equal parts, one for each top.
class SliceLayer final : public LoweredLayer {
 public:
  explicit SliceLayer(LayerBase& owner)
      : LoweredLayer(owner, {.tops = Arity::AtLeast(1), .keeps_element_type = true}) {
    const SliceParameter& slice = settings().slice_param();
    if (slice.has_axis() && slice.has_slice_dim()) {
      throw ConfigError("slice_dim is an older name for axis; give only one of them");
    }
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const SliceParameter& slice = settings().slice_param();
    Shape part = bottom[0].shape();
    axis_ = part.CanonicalAxis(slice.has_slice_dim() ? static_cast<int>(slice.slice_dim())
                                                     : slice.axis());
    extents_ = slice.slice_point().empty() ? EqualExtents(part, top.size())
                                           : ExtentsBetweenPoints(part, top.size());
    for (int i = 0; i < top.size(); ++i) {
      part[axis_] = extents_[i];
      top[i].Reshape(part);
    }
  }

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    return Cut(bottom[0], axis_, extents_);
  }

 private:
  std::vector<Index> EqualExtents(const Shape& whole, int parts) const {
    if (whole[axis_] % parts != 0) {
      throw ConfigError(
          "axis {} of the bottom ({}) does not divide evenly among {} tops; give slice_point",
          axis_, whole, parts);
    }
    std::vector<Index> extents(parts, whole[axis_] / parts);
    return extents;
  }

  std::vector<Index> ExtentsBetweenPoints(const Shape& whole, int parts) const {
    const auto& points = settings().slice_param().slice_point();
    if (points.size() != parts - 1) {
      throw ConfigError("{} tops need {} values of slice_point, not {}", parts, parts - 1,
                        points.size());
    }
    std::vector<Index> extents;
    Index start = 0;
    for (const Index point : points) {
      if (point <= start || point > whole[axis_]) {
        throw ConfigError(
            "slice_point {} must be above {} and at most {}, the extent of axis {} of the bottom "
            "({})",
            point, start, whole[axis_], axis_, whole);
      }
      extents.push_back(point - start);
      start = point;
    }
    extents.push_back(whole[axis_] - start);
    return extents;
  }

  int axis_ = 0;
  std::vector<Index> extents_;
};

CAFFE_REGISTER_LAYER(Slice, SliceLayer);

}  // namespace
}  // namespace caffe
