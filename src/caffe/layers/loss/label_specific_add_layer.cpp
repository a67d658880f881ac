#include "caffe/core/transfer.hpp"
#include "caffe/layers/loss/loss_layer.hpp"
#include "caffe/ops/loss/margin.hpp"

namespace caffe {
namespace {

/// AM-Softmax's margin: adds `bias` to the score of each sample's label, where that score is above
/// -bias. A second top gets the bias.
class LabelSpecificAddLayer final : public BuiltinLayer {
 public:
  explicit LabelSpecificAddLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.bottoms = Arity::Exactly(2),
                             .tops = {1, 2},
                             .allows_in_place = true,
                             .first_bottom_without_gradient = 1,
                             .backward_reads_bottoms = false,
                             .backward_reads_tops = false}),
        given_(settings().label_specific_add_param()) {}

  void Reshape(Blobs bottom, Blobs top) override {
    CheckLabelCount(SamplesOf(bottom[0].shape()), bottom);
    top[0].Reshape(bottom[0].shape());
    if (top.size() > 1) top[1].Reshape({1});
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    if (top.size() > 1) Fill(ctx, top[1].data().Write(ctx), given_.bias());
    if (phase() == TEST && !given_.transform_test())
      return PassOn(ctx, bottom[0].data(), top[0].data());
    const ops::Classified scores =
        Classify(ctx, SamplesOf(bottom[0].shape()), bottom[0].data().Read(ctx), bottom[1]);
    ops::AddToLabelledScores(ctx, scores, given_.bias(), top[0].data().Write(ctx));
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    if (propagate_down[0]) PassOn(ctx, top[0].diff(), bottom[0].diff());
    if (propagate_down[1]) bottom[1].diff().SetZero();
  }

 private:
  static void PassOn(const Context& ctx, const Array& from, Array& to) {
    if (!to.SharesWith(from)) to.CopyFrom(ctx, from);
  }

  const LabelSpecificAddParameter& given_;
};

CAFFE_REGISTER_LAYER(LabelSpecificAdd, LabelSpecificAddLayer);

}  // namespace
}  // namespace caffe
