#include "caffe/layers/loss/loss_layer.hpp"

namespace caffe {
namespace {

/// The share of labels that are among the `top_k` highest scores along `axis`; a tie counts against
/// the label. A second top gets the same for each class.
class AccuracyLayer final : public BuiltinLayer {
 public:
  explicit AccuracyLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.bottoms = Arity::Exactly(2),
                             .tops = {1, 2},
                             .first_bottom_without_gradient = 0,
                             .backward_reads_bottoms = false,
                             .backward_reads_tops = false}) {}

  void Reshape(Blobs bottom, Blobs top) override {
    const AccuracyParameter& accuracy = settings().accuracy_param();
    lines_ = ops::Lines::Along(bottom[0].shape(), accuracy.axis());
    CheckLabelCount(lines_, bottom);
    if (accuracy.top_k() < 1 || accuracy.top_k() > lines_.length) {
      throw ConfigError(
          "accuracy_param.top_k is {}, but must be from 1 to the number of classes ({})",
          accuracy.top_k(), lines_.length);
    }
    top[0].Reshape({});
    if (top.size() > 1) top[1].Reshape({lines_.length});
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const AccuracyParameter& accuracy = settings().accuracy_param();
    const ops::Classified scores =
        Classify(ctx, lines_, bottom[0].data().Read(ctx), bottom[1], IgnoredLabel(accuracy));
    const ops::Mean mean{.value = top[0].data().Write(ctx),
                         .divisor = ctx.Allocate({}, top[0].type())};
    ops::Accuracy(ctx, scores, accuracy.top_k(), mean,
                  top.size() > 1 ? top[1].data().Write(ctx) : Tensor());
  }

 private:
  ops::Lines lines_;
};

CAFFE_REGISTER_LAYER(Accuracy, AccuracyLayer);

}  // namespace
}  // namespace caffe
