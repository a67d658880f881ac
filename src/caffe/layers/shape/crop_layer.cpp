#include "caffe/core/transfer.hpp"
#include "caffe/layers/builtin_layer.hpp"
#include "caffe/ops/copy/view.hpp"

namespace caffe {
namespace {

/// Cuts the first bottom to the second's extents on `axis` and the axes after it, starting at
/// `offset`: one for all of those axes, or one for each. Only the second bottom's shape is used.
class CropLayer final : public BuiltinLayer {
 public:
  explicit CropLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.bottoms = Arity::Exactly(2),
                             .backward_reads_bottoms = false,
                             .backward_reads_tops = false,
                             .honours_layouts = true}) {}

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

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const Tensor x = bottom[0].data().Read(ctx, bottom[0].data().format(ctx));
    ops::CopyWindow(ctx, ops::Towards::kParts, corner_, top[0].data().Write(ctx, x.format()), x);
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    if (propagate_down[1]) bottom[1].diff().SetZero();
    if (!propagate_down[0]) return;
    const Tensor dy = top[0].diff().Read(ctx, top[0].diff().format(ctx));
    const Tensor dx = bottom[0].diff().Write(ctx, dy.format());
    Fill(ctx, dx, 0);
    ops::CopyWindow(ctx, ops::Towards::kWhole, corner_, dy, dx);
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

  Shape corner_;
};

CAFFE_REGISTER_LAYER(Crop, CropLayer);

}  // namespace
}  // namespace caffe
