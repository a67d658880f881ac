#include <glog/logging.h>

#include <array>
#include <limits>

#include "caffe/layers/detection/checks.hpp"
#include "caffe/layers/detection/ssd_blobs.hpp"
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
    const bool asks_for_preview =
        given_.visualize() || given_.has_visualize_threshold() || given_.has_save_file();
    LOG_IF(WARNING, asks_for_preview || given_.has_save_output_param())
        << "Layer \"" << settings().name() << "\": save_output_param and visualize have no "
        << "effect. The detections are in its top.";
  }

  void Reshape(Blobs bottom, Blobs top) override {
    shapes_ = PredictionShapes::Of(bottom, given_.num_classes(), given_.share_location(),
                                   /*needs_variances=*/!given_.variance_encoded_in_target());
    if (given_.clip() && !given_.normalized_bbox()) far_corner_ = LastPixelOfImage(bottom);
    top[0].Reshape({1, 1, 1, ops::kDetectionColumns});
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const ops::PriorPredictions predictions{
        .offsets = bottom[0].data().Read(ctx).Reshaped(shapes_.offsets),
        .scores = bottom[1].data().Read(ctx).Reshaped(shapes_.scores),
        .priors = bottom[2].data().Read(ctx).Slice(0, 1).Reshaped(shapes_.priors),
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
    top[0].Reshape(
        {1, 1, found.empty() ? shapes_.scores[0] : std::ssize(found), ops::kDetectionColumns});
    ops::WriteDetections(found, top[0].data().WriteHost());
  }

 private:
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

  const DetectionOutputParameter& given_;
  ops::Suppression suppression_;
  PredictionShapes shapes_;
  std::array<double, 2> far_corner_ = {1, 1};
  Index last_candidates_ = 0;
};

CAFFE_REGISTER_LAYER(DetectionOutput, DetectionOutputLayer);

}  // namespace
}  // namespace caffe
