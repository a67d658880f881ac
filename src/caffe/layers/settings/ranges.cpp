#include <algorithm>
#include <limits>

#include "caffe/base/error.hpp"
#include "caffe/layers/settings/rules.hpp"

namespace caffe {
namespace {

/// Any other number must be finite.
struct SettingRange {
  std::string_view path;
  float least;
  float most;
  std::string_view in_words;
};

constexpr float kLargestSetting = std::numeric_limits<float>::max();
constexpr float kUnbounded = std::numeric_limits<float>::infinity();
constexpr SettingRange kFiniteSetting{"", -kLargestSetting, kLargestSetting, "finite"};
constexpr SettingRange kSettingRanges[] = {
    {"batch_norm_param.eps", 0, kLargestSetting, "finite and at least 0"},
    {"bn_param.eps", 0, kLargestSetting, "finite and at least 0"},
    {"group_norm_param.eps", 0, kLargestSetting, "finite and at least 0"},
    {"layer_norm_param.eps", 0, kLargestSetting, "finite and at least 0"},
    {"constant_param.value", -kUnbounded, kUnbounded, "a number"},
    {"operand_param.first", -kUnbounded, kUnbounded, "a number"},
    {"operand_param.second", -kUnbounded, kUnbounded, "a number"},
    {"pad_param.value", -kUnbounded, kUnbounded, "a number"},
    {"non_max_suppression_param.score_threshold", -kUnbounded, kUnbounded, "a number"},
    {"mvn_param.eps", 0, kLargestSetting, "finite and at least 0"},
    {"norm_param.eps", 0, kLargestSetting, "finite and at least 0"},
    {"contrastive_loss_param.margin", 0, kLargestSetting, "finite and at least 0"},
    {"batch_norm_param.moving_average_fraction", 0, 1, "from 0 to 1"},
    {"loss_param.label_smoothing", 0, 1, "from 0 to 1"},
    {"loss_param.class_weighting", 0, kLargestSetting, "finite and at least 0"},
    {"focal_loss_param.gamma", 0, kLargestSetting, "finite and at least 0"},
    {"focal_loss_param.alpha", 0, kLargestSetting, "finite and at least 0"},
    {"recurrent_param.clip", std::numeric_limits<float>::min(), kLargestSetting,
     "finite and above 0"},
    {"lstm_param.clipping_threshold", 0, kLargestSetting, "finite and at least 0"},
    {"dice_loss_param.smooth", 1e-12F, kLargestSetting, "finite and at least 1e-12"},
    {"bn_param.momentum", 0, 1, "from 0 to 1"},
    {"dropout_param.dropout_ratio", 0, 1, "from 0 to 1"},
    {"clip_param.min", -kUnbounded, kUnbounded, "a number"},
    {"clip_param.max", -kUnbounded, kUnbounded, "a number"},
    {"threshold_param.threshold", -kUnbounded, kUnbounded, "a number"},
    {"detection_output_param.confidence_threshold", -kUnbounded, kUnbounded, "a number"},
    {"detection_evaluate_param.overlap_threshold", 0, 1, "from 0 to 1"},
    {"multibox_loss_param.overlap_threshold", 0, 1, "from 0 to 1"},
    {"multibox_loss_param.neg_overlap", 0, 1, "from 0 to 1"},
    {"multibox_loss_param.nms_param.nms_threshold", 0, 1, "from 0 to 1"},
    {"transform_param.distort_param.brightness_prob", 0, 1, "from 0 to 1"},
    {"transform_param.distort_param.contrast_prob", 0, 1, "from 0 to 1"},
    {"transform_param.distort_param.hue_prob", 0, 1, "from 0 to 1"},
    {"transform_param.distort_param.saturation_prob", 0, 1, "from 0 to 1"},
    {"transform_param.distort_param.random_order_prob", 0, 1, "from 0 to 1"},
    {"transform_param.std_value", 1e-30F, kLargestSetting, "finite and above 0"},
    {"transform_param.scale_factors", 1e-3F, 1e3F, "from 0.001 to 1000"},
    {"transform_param.max_rotation_angle", 0, 180, "from 0 to 180"},
    {"transform_param.erase_param.prob", 0, 1, "from 0 to 1"},
    {"transform_param.mix_param.prob", 0, 1, "from 0 to 1"},
    {"transform_param.mix_param.mixup_alpha", 0, 1e3F, "from 0 to 1000"},
    {"transform_param.mix_param.cutmix_alpha", 0, 1e3F, "from 0 to 1000"},
    {"image_data_param.validation_share", 0, 1, "from 0 to 1"},
    {"transform_param.expand_param.prob", 0, 1, "from 0 to 1"},
    {"transform_param.noise_param.prob", 0, 1, "from 0 to 1"},
    {"transform_param.noise_param.saltpepper_param.fraction", 0, 1, "from 0 to 1"},
    {"transform_param.emit_constraint.emit_overlap", 0, 1, "from 0 to 1"},
    {"annotated_data_param.batch_sampler.sample_constraint.min_jaccard_overlap", 0, 1,
     "from 0 to 1"},
    {"annotated_data_param.batch_sampler.sample_constraint.min_sample_coverage", 0, 1,
     "from 0 to 1"},
    {"annotated_data_param.batch_sampler.sample_constraint.min_object_coverage", 0, 1,
     "from 0 to 1"},
    {"multibox_loss_param.nms_param.eta", 1, 1, "1: mining keeps its threshold"},
    {"multibox_loss_param.neg_pos_ratio", 0, kLargestSetting, "finite and at least 0"},
    {"transform_param.distort_param.brightness_delta", 0, 255, "from 0 to 255"},
    {"transform_param.distort_param.hue_delta", 0, 180, "from 0 to 180"},
    {"transform_param.expand_param.max_expand_ratio", 1, kLargestSetting, "finite and at least 1"},
    {"transform_param.noise_param.jpeg", -1, 100, "from -1 to 100"},
};

}  // namespace

void CheckSettingRange(const std::string& path, float value) {
  const auto* range =
      std::ranges::find(kSettingRanges, std::string_view(path), &SettingRange::path);
  if (range == std::end(kSettingRanges)) range = &kFiniteSetting;
  if (value >= range->least && value <= range->most) return;
  throw ConfigError("{} is {:g}, but must be {}", path, value, range->in_words);
}

}  // namespace caffe
