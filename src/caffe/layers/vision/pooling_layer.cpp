#include "caffe/layers/builtin_layer.hpp"
#include "caffe/layers/vision/pooling_windows.hpp"

namespace caffe {
namespace {

/// The maximum or the average of each window of each channel, or one of its inputs at random. MAX
/// takes a second top, which gets each maximum's position within its plane.
class PoolingLayer final : public BuiltinLayer {
 public:
  explicit PoolingLayer(LayerBase& owner)
      : BuiltinLayer(
            owner,
            {.tops = {1,
                      owner.layer_param().pooling_param().pool() == PoolingParameter::MAX ? 2 : 1},
             .backward_reads_bottoms = false,
             .backward_reads_tops = false}) {}

  void Reshape(Blobs bottom, Blobs top) override {
    problem_ = PoolProblemFor(settings().pooling_param(), phase(), bottom[0].shape());
    const Shape shape = PooledShape(problem_, bottom[0].shape());
    for (int i = 0; i < top.size(); ++i) top[i].Reshape(shape);
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    format_ = ChannelsLast(bottom[0].data().format(ctx).type);
    const Tensor x = bottom[0].data().Read(ctx, format_);
    Tensor record;
    ops::PoolChoice choice;
    if (ctx.backward_follows && problem_.chooses()) choice.record = &record;
    if (top.size() == 2) choice.mask = top[1].data().Write(ctx, ChannelsLast(ctx.real_type()));
    if (problem_.method == ops::PoolMethod::kStochastic) choice.key = NextRandomKey();
    ops::Pool(ctx, problem_, x, top[0].data().Write(ctx, format_), choice);
    if (ctx.backward_follows) Save(0, record);
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    if (!propagate_down[0]) return;
    RequirePoolGradient(problem_);
    const Tensor dy = top[0].diff().Read(ctx, format_);
    ops::PoolGradient(ctx, problem_, saved(0), dy, {bottom[0].diff().Write(ctx, format_)});
  }

  FusionRole role(Blobs /*bottom*/) override {
    const bool is_max = problem_.method == ops::PoolMethod::kMax;
    return is_max && settings().top_size() == 1 ? FusionRole(MaxPoolRole{}) : FusionRole();
  }

 private:
  ops::PoolProblem problem_;
  Format format_{};
};

CAFFE_REGISTER_LAYER(Pooling, PoolingLayer);

}  // namespace
}  // namespace caffe
