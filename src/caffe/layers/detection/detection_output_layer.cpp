#include <glog/logging.h>

#include <array>
#include <limits>

#include "caffe/layers/detection/checks.hpp"
#include "caffe/layers/gradientless_layer.hpp"
#include "caffe/layers/vision/planes.hpp"
#include "caffe/ops/detect/candidates.hpp"

namespace caffe {
namespace {

/// SSD's detections, from offsets, scores and priors: moves each prior by its offsets, keeps the
/// classes whose scores pass the threshold, and suppresses overlaps within each class.
/// The top is 1 x 1 x n x 7, in rows of image, class, score, left, top, right and bottom. If there
/// is no detection at all, it has a row for each image: its number, and then -1s.
class DetectionOutputLayer final : public GradientlessLayer {
 public:
  explicit DetectionOutputLayer(LayerBase& owner)
      : GradientlessLayer(owner, {.bottoms = {3, 4}, .shapes_depend_on_data = true}),
        given_(settings().detection_output_param()),
        suppression_(SuppressionFor(given_)) {
    if (given_.num_classes() == 0) {
      throw ConfigError("detection_output_param needs num_classes, which counts the background");
    }
    LOG_IF(WARNING, given_.visualize() || !given_.save_output_param().output_directory().empty())
        << "Layer \"" << settings().name() << "\": save_output_param and visualize have no "
        << "effect. The detections are in its top.";
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& priors = bottom[2].shape();
    const Index needed = given_.variance_encoded_in_target() ? 1 : 2;
    if (priors.rank() < 3 || priors[0] < 1 || priors[1] < needed || priors.count(2) % 4 != 0) {
      throw ConfigError("the third bottom is {}, but must be priors: 1 x 2 x a multiple of 4",
                        priors);
    }
    const Index images = bottom[0].shape().rank() > 0 ? bottom[0].shape()[0] : 1;
    const Index classes = given_.num_classes();
    scores_ = {images, priors.count(2) / 4, classes};
    priors_ = {priors[1], scores_[1], 4};
    offsets_ = {images, scores_[1], given_.share_location() ? 1 : classes, 4};
    RequireForEachPrior("offsets", bottom[0], offsets_);
    RequireForEachPrior("scores", bottom[1], scores_);
    if (given_.clip() && !given_.normalized_bbox()) far_corner_ = LastPixelOfImage(bottom);
    top[0].Reshape({1, 1, 1, kColumns});
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const ops::PriorPredictions predictions{
        .offsets = bottom[0].data().Read(ctx).Reshaped(offsets_),
        .scores = bottom[1].data().Read(ctx).Reshaped(scores_),
        .priors = bottom[2].data().Read(ctx).Slice(0, 1).Reshaped(priors_),
        .code = static_cast<ops::BoxCode>(given_.code_type()),
        .scales_offsets = !given_.variance_encoded_in_target(),
        .border = suppression_.border,
        .clips = given_.clip(),
        .right = far_corner_[0],
        .bottom = far_corner_[1],
        .background = given_.background_label_id(),
        .threshold = given_.has_confidence_threshold() ? given_.confidence_threshold()
                                                       : std::numeric_limits<float>::lowest()};
    const ops::Detections candidates = ops::FindCandidates(ctx, predictions, last_candidates_);
    last_candidates_ = std::ssize(candidates);
    const ops::Detections found = ops::Suppress(suppression_, candidates);
    top[0].Reshape({1, 1, found.empty() ? scores_[0] : std::ssize(found), kColumns});
    ops::WriteDetections(found, top[0].data().WriteHost());
  }

 private:
  static constexpr Index kColumns = 7;

  static ops::Suppression SuppressionFor(const DetectionOutputParameter& given) {
    const NonMaximumSuppressionParameter& nms = given.nms_param();
    if (PositiveSetting("eta", nms.eta()) > 1) {
      throw ConfigError("eta is {:g}, but must be at most 1", nms.eta());
    }
    return {.overlap = OverlapSetting("nms_threshold", nms.nms_threshold()),
            .decay = nms.eta(),
            .considered_per_class = nms.has_top_k() ? nms.top_k() : -1,
            .kept_per_image = given.keep_top_k(),
            .border = given.normalized_bbox() ? 0.0 : 1.0};
  }

  static std::array<double, 2> LastPixelOfImage(Blobs bottom) {
    if (bottom.size() < 4) {
      throw ConfigError("clip with normalized_bbox: false needs the image as a fourth bottom");
    }
    const Shape& image = bottom[3].shape();
    RequirePlanes(image, "the image");
    return {static_cast<double>(image[3] - 1), static_cast<double>(image[2] - 1)};
  }

  static void RequireForEachPrior(std::string_view what, const Variable& blob, const Shape& shape) {
    if (blob.count() == shape.count()) return;
    throw ConfigError(
        "the {} are {}, but {} images with {} priors need {} for each prior. Check num_classes, "
        "and that each PriorBox makes as many boxes as the convolutions beside it predict.",
        what, blob.shape(), shape[0], shape[1], shape.count(2));
  }

  const DetectionOutputParameter& given_;
  ops::Suppression suppression_;
  Shape offsets_;
  Shape scores_;
  Shape priors_;
  std::array<double, 2> far_corner_ = {1, 1};
  Index last_candidates_ = 0;
};

CAFFE_REGISTER_LAYER(DetectionOutput, DetectionOutputLayer);

}  // namespace
}  // namespace caffe
