#include <algorithm>

#include "caffe/io/augmentation.hpp"
#include "caffe/io/list_files.hpp"
#include "caffe/layers/detection/ssd_blobs.hpp"
#include "caffe/layers/gradientless_layer.hpp"
#include "caffe/ops/detect/verdicts.hpp"

namespace caffe {
namespace {

/// Judges DetectionOutput's rows against the true boxes. The top is 1 x 1 x n x 5, as ops::Judge
/// describes it. An optional third bottom has an entry for each image of the batch; without it, the
/// batch is taken to end with the last image that the rows mention.
class DetectionEvaluateLayer final : public GradientlessLayer {
 public:
  explicit DetectionEvaluateLayer(LayerBase& owner)
      : GradientlessLayer(owner, {.bottoms = {2, 3}, .shapes_depend_on_data = true}),
        given_(settings().detection_evaluate_param()) {
    CheckClassSettings("detection_evaluate_param", given_);
    if (given_.has_resize_param()) io::CheckResizeSettings(given_.resize_param());
    if (!given_.name_size_file().empty()) sizes_ = io::ReadSizeList(given_.name_size_file());
  }

  void Reshape(Blobs bottom, Blobs top) override {
    RowsOf("detections", bottom[0], ops::kDetectionColumns);
    RowsOf("true boxes", bottom[1], ops::kTrueBoxColumns);
    if (bottom.size() > 2 && bottom[2].shape().rank() == 0) {
      throw ConfigError("the third bottom is a scalar, but must have an entry for each image");
    }
    top[0].Reshape({1, 1, given_.num_classes() - 1, ops::kVerdictColumns});
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const ops::Judging rule{.classes = given_.num_classes(),
                            .background = given_.background_label_id(),
                            .overlap = given_.overlap_threshold(),
                            .counts_difficult = given_.evaluate_difficult_gt(),
                            .border = sizes_.empty() ? 0.0 : 1.0};
    const Index stated = bottom.size() > 2 ? bottom[2].shape()[0] : 0;
    const ops::TrueBoxLimits limits(ctx, stated > 0 ? stated : INT32_MAX, rule.classes,
                                    rule.background);
    ops::Detections detections = ops::ReadDetections(bottom[0].data().ReadHost());
    std::vector<ops::TrueBox> truth = ops::ReadTrueBoxes(bottom[1].data().ReadHost(), limits);
    const Index images = std::max({stated, CountImages(detections), CountImages(truth)});
    std::erase_if(detections, [](const auto& found) { return found.label == -1; });
    for (auto& found : detections) {
      CheckClass(rule, found.label);
      ToPixels(found.image, found.box);
    }
    for (ops::TrueBox& object : truth) ToPixels(object.image, object.box);
    if (!sizes_.empty()) next_size_ = (next_size_ + images) % sizes_.size();

    const std::vector<double> rows = ops::Judge(rule, std::move(detections), std::move(truth));
    top[0].Reshape({1, 1, std::ssize(rows) / ops::kVerdictColumns, ops::kVerdictColumns});
    const Tensor out = top[0].data().WriteHost();
    WithRealType(out.type(),
                 [&]<typename T>(T) { std::ranges::copy(rows, out.host<T>().begin()); });
  }

  std::vector<std::uint64_t> SaveProgress() const override {
    if (sizes_.empty()) return {};
    return {next_size_};
  }

  void RestoreProgress(std::span<const std::uint64_t> counters) override {
    if (counters.size() > 1) {
      throw ConfigError(
          "the snapshot's place in name_size_file was not saved by this type of layer");
    }
    next_size_ = counters.empty() || sizes_.empty() ? 0 : counters[0] % sizes_.size();
  }

 private:
  static Index CountImages(const auto& rows) {
    Index images = 0;
    for (const auto& row : rows) images = std::max(images, Index{row.image} + 1);
    return images;
  }

  static void CheckClass(const ops::Judging& rule, Index label) {
    if (label < rule.classes && label != rule.background) return;
    throw ConfigError(
        "a detection has the class {}. Give this layer the num_classes and background_label_id of "
        "the DetectionOutput.",
        label);
  }

  /// From shares of what the net saw to pixels of the original, if its size is known.
  void ToPixels(Index image, ops::Box<double>& box) const {
    if (sizes_.empty()) return;
    const io::ImageSize size = sizes_[(next_size_ + image) % sizes_.size()];
    if (given_.has_resize_param()) {
      box = ops::BoxWithin(io::PlanResize(given_.resize_param(), size).ShareOfPicture(), box);
    }
    ops::CutBox(box, 1.0, 1.0);
    for (int k = 0; k < 4; ++k) box[k] *= k % 2 == 0 ? size.width : size.height;
  }

  const DetectionEvaluateParameter& given_;
  std::vector<io::ImageSize> sizes_;
  std::uint64_t next_size_ = 0;
};

CAFFE_REGISTER_LAYER(DetectionEvaluate, DetectionEvaluateLayer);

}  // namespace
}  // namespace caffe
