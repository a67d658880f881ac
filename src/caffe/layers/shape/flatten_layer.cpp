#include "caffe/layers/shape/alias_layer.hpp"

namespace caffe {
namespace {

/// Merges the axes from `axis` to `end_axis`, both included, into one.
class FlattenLayer final : public AliasLayer {
 public:
  using AliasLayer::AliasLayer;

 private:
  Shape ShapeFor(const Shape& bottom) const override {
    const int first = bottom.CanonicalAxis(settings().flatten_param().axis());
    const int last = bottom.CanonicalAxis(settings().flatten_param().end_axis());
    if (last + 1 < first) {
      throw ConfigError("end_axis ({}) comes before axis ({}) in the bottom ({})", last, first,
                        bottom);
    }
    return bottom.Axes(0, first)
        .Append({bottom.count(first, last + 1)})
        .Append(bottom.Axes(last + 1, bottom.rank()));
  }
};

CAFFE_REGISTER_LAYER(Flatten, FlattenLayer);

}  // namespace
}  // namespace caffe
