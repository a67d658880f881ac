#include <optional>

#include "caffe/layers/detection/checks.hpp"
#include "caffe/layers/gradientless_layer.hpp"
#include "caffe/layers/vision/planes.hpp"
#include "caffe/ops/detect/anchors.hpp"
#include "caffe/ops/detect/candidates.hpp"

namespace caffe {
namespace {

/// Faster R-CNN's regions, from scores, offsets and the images' sizes: moves each anchor by its
/// offsets, cuts it to the image, drops the small ones, and suppresses overlaps among the best.
/// The top is n x 5, in rows of image, left, top, right and bottom. A second top gets the scores.
class ProposalLayer final : public GradientlessLayer {
 public:
  explicit ProposalLayer(LayerBase& owner)
      : GradientlessLayer(
            owner, {.bottoms = Arity::Exactly(3), .tops = {1, 2}, .shapes_depend_on_data = true}),
        given_(settings().proposal_param()),
        suppression_{.overlap = OverlapSetting("nms_thresh", given_.nms_thresh()),
                     .considered_per_class = LimitOf(given_.pre_nms_topn()),
                     .kept_per_image = LimitOf(given_.post_nms_topn()),
                     .border = 1} {}

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    static constexpr float kUsualRatios[] = {0.5, 1, 2};
    static constexpr float kUsualScales[] = {8, 16, 32};
    auto ratios = PositiveSettings("ratio", given_.ratio());
    auto scales = PositiveSettings("scale", given_.scale());
    if (ratios.empty()) ratios = kUsualRatios;
    if (scales.empty()) scales = kUsualScales;
    PositiveSetting("feat_stride", given_.feat_stride());
    anchors_.emplace(bottom[0].type()).Reshape({std::ssize(ratios) * std::ssize(scales), 4});
    ops::WriteAnchors(PositiveSetting("base_size", given_.base_size()), ratios, scales,
                      anchors_->WriteHost());
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& scores = bottom[0].shape();
    RequirePlanes(scores, "the first bottom");
    const Index anchors = anchors_->shape()[0];
    if (scores[1] != 2 * anchors ||
        bottom[1].shape() != Shape{scores[0], 4 * anchors, scores[2], scores[3]}) {
      throw ConfigError(
          "the scores are {} and the offsets {}, but {} anchors need {} and {} channels of one "
          "size. Set ratio and scale to those that the net was trained with.",
          scores, bottom[1].shape(), anchors, 2 * anchors, 4 * anchors);
    }
    sizes_ = ImageSizesIn(bottom[2].shape(), scores[0]);
    ShapeTops(top, 1);
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const ops::AnchorPredictions predictions{
        .scores = bottom[0].data().Read(ctx),
        .offsets = bottom[1].data().Read(ctx),
        .anchors = anchors_->Read(ctx),
        .image_sizes = bottom[2].data().Read(ctx).Reshaped(sizes_),
        .stride = static_cast<double>(given_.feat_stride()),
        .least_size = static_cast<double>(given_.min_size())};
    const ops::Detections found =
        ops::Suppress(suppression_, ops::FindCandidates(ctx, predictions));
    ShapeTops(top, std::ssize(found));
    ops::WriteRegions(found, top[0].data().WriteHost(),
                      top.size() > 1 ? top[1].data().WriteHost() : Tensor());
  }

 private:
  static Index LimitOf(Index setting) { return setting > 0 ? setting : -1; }

  static Shape ImageSizesIn(const Shape& given, Index images) {
    Shape rows = given.rank() < 2 ? Shape{1, given.count()} : Shape{given[0], given.count(1)};
    if (rows[1] >= 3 && (rows[0] == 1 || rows[0] == images)) return rows;
    throw ConfigError(
        "the third bottom is {}, but must have a row of height, width and scale for each of the {} "
        "images, or one for all",
        given, images);
  }

  static void ShapeTops(Blobs top, Index regions) {
    top[0].Reshape({regions, 5});
    if (top.size() > 1) top[1].Reshape({regions, 1});
  }

  const ProposalParameter& given_;
  ops::Suppression suppression_;
  std::optional<Array> anchors_;
  Shape sizes_;
};

CAFFE_REGISTER_LAYER(Proposal, ProposalLayer);

}  // namespace
}  // namespace caffe
