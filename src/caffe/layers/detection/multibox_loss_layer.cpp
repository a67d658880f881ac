#include <limits>

#include "caffe/layers/detection/checks.hpp"
#include "caffe/layers/detection/ssd_blobs.hpp"
#include "caffe/layers/loss/loss_layer.hpp"
#include "caffe/ops/detect/multibox.hpp"

namespace caffe {
namespace {

/// SSD's loss, from offsets, raw scores, priors and true boxes: see ops/detect/multibox.hpp.
/// The priors and the boxes count as constants.
class MultiBoxLossLayer final : public LossLayer {
 public:
  explicit MultiBoxLossLayer(LayerBase& owner)
      : LossLayer(owner, LayerTraits{.bottoms = Arity::Exactly(4),
                                     .is_loss = true,
                                     .first_bottom_without_gradient = 2,
                                     .backward_reads_tops = false,
                                     .shapes_depend_on_data = true}),
        given_(settings().multibox_loss_param()),
        rule_(CheckedRule()) {}

  void Reshape(Blobs bottom, Blobs top) override {
    shapes_ = PredictionShapes::Of(bottom, given_.num_classes(), given_.share_location(),
                                   /*needs_variances=*/true);
    if (shapes_.scores[1] > kMostPriors) {
      throw ConfigError("there are {} priors, and the limit is {}", shapes_.scores[1], kMostPriors);
    }
    truth_ = RowsOf("true boxes", bottom[3], ops::kTrueBoxColumns);
    top[0].Reshape({});
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const ops::MultiBoxInputs inputs{
        .offsets = bottom[0].data().Read(ctx).Reshaped(shapes_.offsets),
        .scores = bottom[1].data().Read(ctx).Reshaped(shapes_.scores),
        .priors = bottom[2].data().Read(ctx).Slice(0, 1).Reshaped(shapes_.priors),
        .truth = bottom[3].data().Read(ctx).Reshaped(truth_)};
    const Shape each = shapes_.scores.Axes(0, 2);
    Save(kTargets, ctx.Allocate(each, DataType::kInt32));
    Save(kSlopes, ctx.Allocate(each.Append({4}), ctx.real_type()));
    Save(kNormalizers, ctx.Allocate(each.Append({2}), ctx.real_type()));
    const std::optional<Index> divisor = Normalization(each[0], each.count(), LossParameter::VALID);
    ops::MultiBoxLoss(ctx, rule_, inputs, Choice(), MeanInto(ctx, top[0], divisor));
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    for (const int constant : {2, 3}) {
      if (propagate_down[constant]) bottom[constant].diff().SetZero();
    }
    LossLayer::Backward(ctx, top, {propagate_down[0], propagate_down[1], false, false}, bottom);
  }

 private:
  enum { kTargets = kDivisor + 1, kSlopes, kNormalizers };
  /// A device counts them in floats.
  static constexpr Index kMostPriors = Index{1} << 24;

  void Differentiate(Context& ctx, const ops::TermWeight& weight, Flags propagate_down,
                     Blobs bottom) override {
    if (propagate_down[0]) {
      ops::MultiBoxOffsetGradient(ctx, rule_, Choice(), weight,
                                  bottom[0].diff().Write(ctx).Reshaped(shapes_.offsets));
    }
    if (propagate_down[1]) {
      ops::MultiBoxScoreGradient(ctx, rule_, Choice(), bottom[1].data().Read(ctx), weight,
                                 bottom[1].diff().Write(ctx).Reshaped(shapes_.scores));
    }
  }

  ops::MultiBoxChoice Choice() const {
    return {saved(kTargets), saved(kSlopes), saved(kNormalizers)};
  }

  /// As in the SSD fork, `propagate_down: false` takes a bottom's term out of the loss.
  float WeightOfTerm(int bottom, float weight) const {
    const bool counts =
        bottom >= settings().propagate_down_size() || settings().propagate_down(bottom);
    return counts ? weight : 0;
  }

  ops::Mining CheckedMining() const {
    const bool mines = given_.mining_type() != MultiBoxLossParameter::NONE;
    if (given_.has_do_neg_mining() && given_.do_neg_mining() != mines) {
      throw ConfigError("do_neg_mining contradicts mining_type {}. Set mining_type alone.",
                        MultiBoxLossParameter::MiningType_Name(given_.mining_type()));
    }
    if (mines && !given_.share_location()) {
      throw ConfigError("share_location: false needs mining_type: NONE");
    }
    if (given_.mining_type() == MultiBoxLossParameter::HARD_EXAMPLE) {
      PositiveSetting("sample_size", given_.sample_size());
    }
    return static_cast<ops::Mining>(given_.mining_type());
  }

  ops::MultiBoxRule CheckedRule() const {
    CheckClassSettings("multibox_loss_param", given_);
    if (given_.map_object_to_agnostic() &&
        given_.background_label_id() + 1 == given_.num_classes()) {
      throw ConfigError("map_object_to_agnostic needs a class after the background");
    }
    const auto flag = [](bool is_set) { return is_set ? 1 : 0; };
    const NonMaximumSuppressionParameter& nms = given_.nms_param();
    return {.background = static_cast<std::int32_t>(given_.background_label_id()),
            .uses_difficult = flag(given_.use_difficult_gt()),
            .is_agnostic = flag(given_.map_object_to_agnostic()),
            .code = static_cast<ops::BoxCode>(given_.code_type()),
            .scales_offsets = flag(!given_.encode_variance_in_target()),
            .matches_predictions = flag(!given_.use_prior_for_matching()),
            .bars_crossing = flag(given_.ignore_cross_boundary_bbox()),
            .match_overlap = given_.match_type() == MultiBoxLossParameter::PER_PREDICTION
                                 ? given_.overlap_threshold()
                                 : std::numeric_limits<float>::max(),
            .is_logistic = flag(given_.conf_loss_type() == MultiBoxLossParameter::LOGISTIC),
            .is_smooth = flag(given_.loc_loss_type() == MultiBoxLossParameter::SMOOTH_L1),
            .learns_inside_only = flag(given_.bp_inside()),
            .box_weight = WeightOfTerm(0, given_.loc_weight()),
            .class_weight = WeightOfTerm(1, 1),
            .mining = CheckedMining(),
            .negatives_per_match = given_.neg_pos_ratio(),
            .negative_overlap = given_.neg_overlap(),
            .sample_size = given_.sample_size(),
            .thinning_overlap = given_.has_nms_param() ? nms.nms_threshold() : 0,
            .thinning_limit = nms.has_top_k() ? nms.top_k() : -1,
            .thins_predictions = flag(!given_.use_prior_for_nms())};
  }

  const MultiBoxLossParameter& given_;
  ops::MultiBoxRule rule_;
  PredictionShapes shapes_;
  Shape truth_;
};

CAFFE_REGISTER_LAYER(MultiBoxLoss, MultiBoxLossLayer);

}  // namespace
}  // namespace caffe
