#include "caffe/ops/conv/im2col.hpp"

#include "caffe/layers/builtin_layer.hpp"
#include "caffe/layers/vision/convolution_axes.hpp"

namespace caffe {
namespace {

/// top[n, c * taps + t, p] = bottom[n, c, p * stride - pad + t * dilation], or 0 in the padding.
class Im2colLayer final : public BuiltinLayer {
 public:
  explicit Im2colLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.backward_reads_bottoms = false, .backward_reads_tops = false}) {}

  void Reshape(Blobs bottom, Blobs top) override {
    const ConvolutionParameter& window = settings().convolution_param();
    Shape shape = bottom[0].shape();
    const int channel_axis = shape.CanonicalAxis(window.axis());
    axes_ = AxesFromInputs(window, shape.Axes(channel_axis + 1, shape.rank()));
    Shape channels{shape[channel_axis]};
    int next = channel_axis + 1;
    for (const ops::ConvAxis& axis : axes_) {
      channels.push_back(axis.kernel);
      shape[next++] = axis.output();
    }
    shape[channel_axis] = channels.count();
    top[0].Reshape(shape);
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    ops::Im2col(ctx, axes_, bottom[0].data().Read(ctx), top[0].data().Write(ctx));
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    if (!propagate_down[0]) return;
    ops::Col2im(ctx, axes_, top[0].diff().Read(ctx), bottom[0].diff().Write(ctx));
  }

 private:
  std::vector<ops::ConvAxis> axes_;
};

CAFFE_REGISTER_LAYER(Im2col, Im2colLayer);

}  // namespace
}  // namespace caffe
