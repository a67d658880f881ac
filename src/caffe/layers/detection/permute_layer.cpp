#include <algorithm>
#include <vector>

#include "caffe/layers/builtin_layer.hpp"
#include "caffe/ops/copy/view.hpp"

namespace caffe {
namespace {

/// Axis i of the top is axis order[i] of the bottom. The top is never in 16 bits, so neither are
/// the boxes and scores that an SSD makes of it.
class PermuteLayer final : public BuiltinLayer {
 public:
  explicit PermuteLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.backward_reads_bottoms = false,
                             .backward_reads_tops = false,
                             .honours_layouts = true}) {}

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& shape = bottom[0].shape();
    order_ = OrderFor(shape);
    Shape permuted;
    for (const int axis : order_) permuted.push_back(shape[axis]);
    top[0].Reshape(permuted);
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const DataType type = bottom[0].data().format(ctx).type;
    format_ = MovesChannelsLast() ? ChannelsLast(type) : RowMajor(ctx.real_type());
    const Tensor x = bottom[0].data().Read(ctx, format_);
    ops::CopyPermuted(ctx, ops::Towards::kParts, order_, top[0].data().Write(ctx), x);
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    if (!propagate_down[0]) return;
    const Tensor dy = top[0].diff().Read(ctx);
    ops::CopyPermuted(ctx, ops::Towards::kWhole, order_, dy, bottom[0].diff().Write(ctx, format_));
  }

 private:
  std::vector<int> OrderFor(const Shape& shape) const {
    std::vector<int> order;
    for (const Index axis : settings().permute_param().order()) {
      if (axis >= shape.rank()) {
        throw ConfigError("order has axis {}, but the bottom ({}) has {} axes", axis, shape,
                          shape.rank());
      }
      if (std::ranges::count(order, axis) > 0) throw ConfigError("order has axis {} twice", axis);
      order.push_back(static_cast<int>(axis));
    }
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (std::ranges::count(order, axis) == 0) order.push_back(axis);
    }
    return order;
  }

  /// Then a channels-last bottom is in the top's order already.
  bool MovesChannelsLast() const {
    return order_.size() > 2 && order_.back() == 1 &&
           std::is_sorted(order_.begin(), order_.end() - 1);
  }

  std::vector<int> order_;
  Format format_ = RowMajor(DataType::kFloat);
};

CAFFE_REGISTER_LAYER(Permute, PermuteLayer);

}  // namespace
}  // namespace caffe
