#include <algorithm>

#include "caffe/layers/shape/alias_layer.hpp"
#include "caffe/layers/tensor/setting_lists.hpp"

namespace caffe {
namespace {

/// Replaces `num_axes` axes from `axis` on with `shape`, in which 0 stands for the bottom's extent
/// at that place and one -1 for whatever keeps the count. A second bottom may give `shape`.
class ReshapeLayer final : public AliasLayer {
 public:
  explicit ReshapeLayer(LayerBase& owner)
      : AliasLayer(owner,
                   WithSettingBottoms(1, owner.layer_param().reshape_param().shape().dim())) {
    CheckedDims();
  }

 private:
  std::vector<Index> CheckedDims() const {
    std::vector<Index> dims =
        SettingLists(*this).Integers(settings().reshape_param().shape().dim());
    if (std::ranges::count(dims, -1) > 1) {
      throw ConfigError("reshape_param.shape has more than one dim: -1; only one can be inferred");
    }
    for (const Index dim : dims) {
      if (dim < -1) throw ConfigError("reshape_param.shape has dim: {}; the least is -1", dim);
    }
    return dims;
  }

  int ProvisionalRank(Blobs bottom) const override { return static_cast<int>(bottom[1].count()); }

  Shape ShapeFor(const Shape& bottom) const override {
    const ReshapeParameter& reshape = settings().reshape_param();
    // The axis names a gap between two axes, so -1 is the gap after the last.
    const int first = reshape.axis() < 0 ? bottom.rank() + 1 + reshape.axis() : reshape.axis();
    if (first < 0 || first > bottom.rank() || reshape.num_axes() < -1 ||
        reshape.num_axes() > bottom.rank() - first) {
      throw ConfigError("axis: {} and num_axes: {} are not a range of the bottom's axes ({})",
                        reshape.axis(), reshape.num_axes(), bottom);
    }
    const int end = reshape.num_axes() == -1 ? bottom.rank() : first + reshape.num_axes();

    Shape top = bottom.Axes(0, first);
    for (const Index dim : CheckedDims()) {
      const bool copies = dim == 0 && !reshape.allow_zero();
      if (copies && top.rank() >= bottom.rank()) {
        throw ConfigError("dim: 0 copies axis {}, which the bottom ({}) does not have", top.rank(),
                          bottom);
      }
      top.push_back(copies ? bottom[top.rank()] : dim);
    }
    return WithCountOf(bottom, top.Append(bottom.Axes(end, bottom.rank())));
  }

  /// Works out the -1 in `wanted`, if there is one.
  static Shape WithCountOf(const Shape& bottom, const Shape& wanted) {
    Shape top = wanted;
    const auto open = static_cast<int>(std::find(top.begin(), top.end(), -1) - top.begin());
    if (open < top.rank()) {
      top[open] = 1;
      // In an empty batch the count tells nothing, but the other extents do.
      const bool both_empty = bottom.count() == 0 && top.count() == 0;
      top[open] = both_empty ? CountWithoutZeros(bottom) / CountWithoutZeros(top)
                             : bottom.count() / std::max<Index>(top.count(), 1);
    }
    if (top.count() != bottom.count()) {
      throw ConfigError("the {} elements of the bottom ({}) cannot take the shape {}",
                        bottom.count(), bottom, wanted);
    }
    return top;
  }

  static Index CountWithoutZeros(Shape shape) {
    for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = std::max<Index>(shape[axis], 1);
    return shape.count();
  }
};

CAFFE_REGISTER_LAYER(Reshape, ReshapeLayer);

}  // namespace
}  // namespace caffe
