#include "caffe/layers/loss/ctc_shapes.hpp"
#include "caffe/layers/loss/loss_layer.hpp"
#include "caffe/ops/loss/ctc.hpp"
#include "caffe/ops/softmax/softmax.hpp"

namespace caffe {
namespace {

/// The mean over N samples of -log(the probability that the scores, T x N x classes, spell the
/// sample's row of labels). The gradient is that of the sum, as the forks' learning rates assume.
class CtcLossLayer final : public LossLayer {
 public:
  explicit CtcLossLayer(LayerBase& owner)
      : LossLayer(owner, Arity::Exactly(2), Arity::Exactly(1)),
        given_(settings().ctc_loss_param()) {
    if (given_.has_blank_label() && given_.has_blank_index()) {
      throw ConfigError("blank_label and blank_index are two names for one setting. Keep one.");
    }
  }

  void Reshape(Blobs bottom, Blobs top) override {
    scores_ = SequenceScoresOf(bottom[0].shape());
    labels_ = LabelSequencesOf(bottom[1].shape(), scores_[1]);
    blank_ = BlankClassOf(given_.has_blank_label() ? given_.blank_label() : given_.blank_index(),
                          scores_[2]);
    if (scores_[0] == 0) throw ConfigError("the scores ({}) have no steps", scores_);
    const auto check = [&](std::string_view name, Index stated, int axis) {
      if (stated == 0 || stated == scores_[axis]) return;
      throw ConfigError("{} is {}, but the scores ({}) have {}", name, stated, scores_,
                        scores_[axis]);
    };
    check("time_step", given_.time_step(), 0);
    check("alphabet_size", given_.alphabet_size(), 2);
    top[0].Reshape({});
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    // A later layer may overwrite the scores in place.
    const Array& data = bottom[0].data();
    const Tensor x = (ctx.backward_follows ? data.Snapshot(ctx) : data.Read(ctx)).Reshaped(scores_);
    const Tensor normalizers = ops::SoftmaxNormalizers(ctx, ops::Lines::Rows(scores_, 2), x);
    const ops::CtcPaths paths = ops::CtcLoss(ctx, ProblemOf(ctx, x, normalizers, bottom),
                                             MeanInto(ctx, top[0], scores_[1]));
    if (!ctx.backward_follows) return;
    Save(kScores, x);
    Save(kIntermediate, normalizers);
    Save(kSpellings, paths.spellings);
    Save(kSums, paths.sums);
    Save(kTotals, paths.totals);
  }

 private:
  enum PathSlot { kSpellings = kScores + 1, kSums, kTotals };

  ops::CtcProblem ProblemOf(const Context& ctx, const Tensor& scores, const Tensor& normalizers,
                            Blobs bottom) const {
    return {scores,
            normalizers,
            {bottom[1].data().Read(ctx).Reshaped(labels_), scores_[2], kNoLabel},
            blank_};
  }

  void Differentiate(Context& ctx, const ops::TermWeight& weight, Flags /*propagate_down*/,
                     Blobs bottom) override {
    ops::CtcLossGradient(ctx, ProblemOf(ctx, saved(kScores), saved(kIntermediate), bottom),
                         {saved(kSpellings), saved(kSums), saved(kTotals)}, weight.loss_weight,
                         bottom[0].diff().Write(ctx));
  }

  const CtcLossParameter& given_;
  Shape scores_;
  Shape labels_;
  Index blank_ = 0;
};

CAFFE_REGISTER_LAYER(CtcLoss, CtcLossLayer);
CAFFE_REGISTER_LAYER(WarpCTCLoss, CtcLossLayer);

}  // namespace
}  // namespace caffe
