#include "caffe/core/transfer.hpp"
#include "caffe/io/proto_files.hpp"
#include "caffe/layers/loss/loss_layer.hpp"
#include "caffe/ops/softmax/softmax.hpp"

namespace caffe {
namespace {

/// loss = -sum over k of H[label][k] * log(softmax(x)[k]), summed and normalised as `loss_param`
/// says. The matrix H is the third bottom, or else is read from `source`.
class InfogainLossLayer final : public SoftmaxLossBase {
 public:
  explicit InfogainLossLayer(LayerBase& owner)
      : SoftmaxLossBase(owner, {2, 3}, owner.layer_param().infogain_loss_param().axis()) {}

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    if (bottom.size() == 3) return;
    const std::string& source = settings().infogain_loss_param().source();
    if (source.empty()) {
      throw ConfigError(
          "there is no matrix of gains. Name a file in infogain_loss_param.source, or give a third "
          "bottom.");
    }
    BlobProto proto;
    io::ReadBinaryProto(source, proto);
    WithContext(source, [&] {
      from_file_ = std::make_unique<Variable>(bottom[0].type(), ShapeOf(proto));
      ReadValues(proto, *from_file_);
    });
  }

  void Reshape(Blobs bottom, Blobs top) override {
    SoftmaxLossBase::Reshape(bottom, top);
    if (Gains(bottom).count() != classes() * classes()) {
      throw ConfigError("the matrix of gains is {}, but {} classes need one of {}",
                        Gains(bottom).shape(), classes(), Shape{classes(), classes()});
    }
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const Tensor scores = bottom[0].data().Read(ctx);
    Save(kIntermediate, ctx.AllocateLike(scores));
    ops::Softmax(ctx, lines(), scores, saved(kIntermediate));
    if (top.size() > 1) Transfer(ctx, saved(kIntermediate), top[1].data().Write(ctx));
    const ops::Mean loss = NormalizedInto(ctx, top[0]);
    ops::InfogainLoss(ctx, Probabilities(ctx, bottom), Gains(bottom).Read(ctx), kLeastProbability,
                      loss);
  }

 private:
  Index classes() const { return lines().length; }
  const Array& Gains(Blobs bottom) const { return (from_file_ ? *from_file_ : bottom[2]).data(); }

  /// Those of the last forward pass.
  ops::Classified Probabilities(const Context& ctx, Blobs bottom) const {
    return WithLabels(ctx, lines(), saved(kIntermediate), bottom);
  }

  void Differentiate(Context& ctx, const ops::TermWeight& weight, Flags /*propagate_down*/,
                     Blobs bottom) override {
    ops::InfogainLossGradient(ctx, Probabilities(ctx, bottom), Gains(bottom).Read(ctx), weight,
                              bottom[0].diff().Write(ctx));
  }

  std::unique_ptr<Variable> from_file_;
};

CAFFE_REGISTER_LAYER(InfogainLoss, InfogainLossLayer);

}  // namespace
}  // namespace caffe
