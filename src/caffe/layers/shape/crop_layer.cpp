#include "caffe/core/transfer.hpp"
#include "caffe/layers/builtin_layer.hpp"
#include "caffe/ops/copy/view.hpp"

namespace caffe {
namespace {

/// The top is a window of the first bottom.
class WindowLayer : public BuiltinLayer {
 public:
  void Forward(Context& ctx, Blobs bottom, Blobs top) final {
    const Tensor x = bottom[0].data().Read(ctx, bottom[0].data().format(ctx));
    ops::CopyWindow(ctx, ops::Towards::kParts, corner_, top[0].data().Write(ctx, x.format()), x);
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) final {
    if (bottom.size() > 1 && propagate_down[1]) bottom[1].diff().SetZero();
    if (!propagate_down[0]) return;
    const Tensor dy = top[0].diff().Read(ctx, top[0].diff().format(ctx));
    const Tensor dx = bottom[0].diff().Write(ctx, dy.format());
    Fill(ctx, dx, 0);
    ops::CopyWindow(ctx, ops::Towards::kWhole, corner_, dy, dx);
  }

 protected:
  WindowLayer(LayerBase& owner, int bottoms)
      : BuiltinLayer(owner, {.bottoms = Arity::Exactly(bottoms),
                             .backward_reads_bottoms = false,
                             .backward_reads_tops = false,
                             .honours_layouts = true}) {}

  /// Where the window starts, as of the last Reshape.
  Shape corner_;
};

/// Cuts the first bottom to the second's extents on `axis` and the axes after it, starting at
/// `offset`: one for all of those axes, or one for each. Only the second bottom's shape is used.
class CropLayer final : public WindowLayer {
 public:
  explicit CropLayer(LayerBase& owner) : WindowLayer(owner, 2) {}

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& whole = bottom[0].shape();
    const Shape& model = bottom[1].shape();
    if (model.rank() < whole.rank()) {
      throw ConfigError("the second bottom ({}) has fewer axes than the first ({})", model, whole);
    }
    const int first_axis = whole.CanonicalAxis(settings().crop_param().axis());
    corner_ = CornerFor(first_axis, whole.rank());
    const Shape window = whole.Axes(0, first_axis).Append(model.Axes(first_axis, whole.rank()));
    for (int axis = first_axis; axis < whole.rank(); ++axis) {
      if (corner_[axis] + window[axis] <= whole[axis]) continue;
      throw ConfigError(
          "{} entries from offset {} on do not fit in axis {} of the first bottom ({})",
          window[axis], corner_[axis], axis, whole);
    }
    top[0].Reshape(window);
  }

 private:
  Shape CornerFor(int first_axis, int rank) const {
    const auto& offsets = settings().crop_param().offset();
    if (offsets.size() > 1 && offsets.size() != rank - first_axis) {
      throw ConfigError(
          "there are {} values of offset for {} cropped axes; give one, or one for each",
          offsets.size(), rank - first_axis);
    }
    Shape corner;
    for (int axis = 0; axis < rank; ++axis) {
      const bool is_moved = axis >= first_axis && !offsets.empty();
      corner.push_back(is_moved ? offsets[offsets.size() == 1 ? 0 : axis - first_axis] : 0);
    }
    return corner;
  }
};

/// Cuts `crop_size` entries from both ends of each axis.
class CropCenterLayer final : public WindowLayer {
 public:
  explicit CropCenterLayer(LayerBase& owner) : WindowLayer(owner, 1) {}

  void Reshape(Blobs bottom, Blobs top) override {
    const auto& margins = settings().crop_center_param().crop_size();
    const Shape& whole = bottom[0].shape();
    if (margins.size() != whole.rank()) {
      throw ConfigError(
          "there are {} values of crop_size, but the bottom ({}) needs one for each axis",
          margins.size(), whole);
    }
    corner_ = Shape(margins.begin(), margins.end());
    Shape window = whole;
    for (int axis = 0; axis < whole.rank(); ++axis) {
      window[axis] -= 2 * corner_[axis];
      if (corner_[axis] == 0 || window[axis] > 0) continue;
      throw ConfigError("a crop_size of {} leaves nothing of axis {} of the bottom ({})",
                        corner_[axis], axis, whole);
    }
    top[0].Reshape(window);
  }
};

CAFFE_REGISTER_LAYER(Crop, CropLayer);
CAFFE_REGISTER_LAYER(CropCenter, CropCenterLayer);

}  // namespace
}  // namespace caffe
