#include <cmath>
#include <cstdint>

#include "caffe/layers/segmentation/resizing_layer.hpp"
#include "caffe/layers/vision/planes.hpp"
#include "caffe/ops/resample/unpool.hpp"

namespace caffe {
namespace {

/// Two forks' layers under one name. With one bottom (YOLO's), each pixel is repeated `scale` times
/// along both axes, or as often as a stated size takes. With two (SegNet's), the second is the mask
/// of a MAX pooling: each value goes to the position that the mask names, in an image of zeros.
class UpsampleLayer final : public ResizingLayer {
 public:
  explicit UpsampleLayer(LayerBase& owner)
      : ResizingLayer(owner), given_(settings().upsample_param()) {}

  /// A size beside a scale is that for the first bottom. After a reshape, the scale alone counts.
  void SetUp(Blobs bottom, Blobs /*top*/) override {
    if (bottom.size() == 2 || !has_scale() || !has_size()) return;
    const Shape& shape = bottom[0].shape();
    RequirePlanes(shape);
    if (RepeatedSize(shape) == StatedSize()) return;
    throw ConfigError(
        "upsample_h and upsample_w are {}, but the scale makes {} of the bottom ({}). Keep one of "
        "the two forms",
        StatedSize(), RepeatedSize(shape), shape);
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& shape = bottom[0].shape();
    RequirePlanes(shape);
    unpools_ = bottom.size() == 2;
    if (unpools_ && bottom[1].shape() != shape) {
      throw ConfigError("the mask is {}, but must have the shape of the first bottom, {}",
                        bottom[1].shape(), shape);
    }
    const Shape size = unpools_ ? UnpooledSize(shape) : RepeatedSize(shape);
    top[0].Reshape(shape.Axes(0, 2).Append(size));
    if (unpools_) return;
    const auto axis = [&](int i) {
      if (has_scale()) return ops::ResizeAxis{.denominator = Scales()[i]};
      return ops::ResizeAxis{.numerator = shape[2 + i], .denominator = size[i]};
    };
    SetProblem({ops::ResizeMethod::kNearest, axis(0), axis(1)}, shape);
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    if (!unpools_) return ResizingLayer::Forward(ctx, bottom, top);
    const Tensor x = ReadImages(ctx, bottom[0].data());
    const Tensor mask = bottom[1].data().Snapshot(ctx, ChannelsLast(ctx.real_type()));
    ops::Unpool(ctx, x, mask, top[0].data().Write(ctx, format()));
    if (ctx.backward_follows) Save(0, mask);
  }

 private:
  void Differentiate(Context& ctx, const Tensor& dy, const Tensor& dx) override {
    if (!unpools_) return ResizingLayer::Differentiate(ctx, dy, dx);
    ops::UnpoolGradient(ctx, saved(0), dy, dx);
  }

  Shape Scales() const {
    if (given_.has_scale_h() || given_.has_scale_w()) {
      if (given_.has_scale() || given_.scale_h() < 1 || given_.scale_w() < 1) {
        throw ConfigError(
            "upsample_param takes either scale, or both scale_h and scale_w, from 1 up");
      }
      return {given_.scale_h(), given_.scale_w()};
    }
    const float scale = given_.scale();
    if (scale != std::trunc(scale) || scale < 1 || scale > INT16_MAX) {
      throw ConfigError("upsample_param.scale is {}, but must be a whole number from 1 to {}",
                        scale, INT16_MAX);
    }
    return {static_cast<Index>(scale), static_cast<Index>(scale)};
  }

  bool has_size() const { return given_.has_upsample_h() || given_.has_upsample_w(); }

  bool has_scale() const {
    return given_.has_scale() || given_.has_scale_h() || given_.has_scale_w();
  }

  Shape StatedSize() const {
    if (given_.upsample_h() < 1 || given_.upsample_w() < 1) {
      throw ConfigError("upsample_h and upsample_w are {} and {}, but must both be 1 or more",
                        given_.upsample_h(), given_.upsample_w());
    }
    return {given_.upsample_h(), given_.upsample_w()};
  }

  Shape RepeatedSize(const Shape& bottom) const {
    if (given_.pad_out_h() || given_.pad_out_w()) {
      throw ConfigError(
          "pad_out_h and pad_out_w are for unpooling, which needs the pooling's mask as a second "
          "bottom");
    }
    if (has_scale()) {
      const Shape scales = Scales();
      return {bottom[2] * scales[0], bottom[3] * scales[1]};
    }
    if (!has_size()) {
      throw ConfigError(
          "forks disagree on the default scale. Set upsample_param {{ scale: 2 }}, say");
    }
    if (bottom.count(2) == 0) throw ConfigError("the bottom ({}) has no pixels to repeat", bottom);
    return StatedSize();
  }

  Shape UnpooledSize(const Shape& bottom) const {
    if (has_size()) return StatedSize();
    const Shape scales = Scales();
    if ((given_.pad_out_h() && scales[0] != 2) || (given_.pad_out_w() && scales[1] != 2)) {
      throw ConfigError("pad_out_h and pad_out_w need a scale of 2. Set upsample_h and upsample_w");
    }
    return {bottom[2] * scales[0] - (given_.pad_out_h() ? 1 : 0),
            bottom[3] * scales[1] - (given_.pad_out_w() ? 1 : 0)};
  }

  const UpsampleParameter& given_;
  bool unpools_ = false;
};

CAFFE_REGISTER_LAYER(Upsample, UpsampleLayer);

}  // namespace
}  // namespace caffe
