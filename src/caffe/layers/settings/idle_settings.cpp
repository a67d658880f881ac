#include <glog/logging.h>

#include "caffe/base/error.hpp"
#include "caffe/layers/data/image_mask_data_layer.hpp"
#include "caffe/layers/settings/rules.hpp"

namespace caffe {
namespace {

/// A field that has no effect although its block is read, unless it merely repeats its default.
struct IdleSetting {
  std::string_view type;  ///< Empty for any.
  std::string_view path;
  std::string_view remedy;
  bool (*is_idle)(const LayerParameter&) = [](const LayerParameter&) { return true; };
  /// Published nets or the conformance suite need it ignored, as Caffe does. So it is a warning.
  bool is_ignored_by_caffe = false;
};

constexpr std::string_view kMoveToTransform = "It belongs in transform_param";
constexpr std::string_view kOnlyGeometry = "Im2col takes only the geometry of a convolution";
constexpr std::string_view kNeedsFuseType = "It needs a fuse_type";
constexpr std::string_view kSizesDecide = "upsample_h and upsample_w decide the size. Remove it";
constexpr std::string_view kOnlyAnnotated = "Only an AnnotatedData layer takes it";

bool IsNotAnnotatedData(const LayerParameter& layer) { return layer.type() != "AnnotatedData"; }

constexpr std::string_view kOnlyPictures = "Only Data, ImageData and ImageMaskData layers take it";
constexpr std::string_view kOnlyAugmenting =
    "Only AnnotatedData, Data, ImageData and ImageMaskData layers take it";
constexpr std::string_view kOnlyMasks = "It is for an ImageMaskData layer";

bool ReadsImageFiles(const LayerParameter& layer) {
  return layer.type() == "ImageData" || GivesMasks(layer.type());
}

bool ReadsColour(const LayerParameter& layer) {
  return layer.image_data_param().is_color() && layer.dense_image_data_param().is_color();
}

bool PreparesNoPictures(const LayerParameter& layer) {
  return layer.type() != "Data" && !ReadsImageFiles(layer);
}

bool AugmentsNothing(const LayerParameter& layer) {
  return IsNotAnnotatedData(layer) && PreparesNoPictures(layer);
}

bool MinesNoNegatives(const LayerParameter& layer) {
  return layer.multibox_loss_param().mining_type() != MultiBoxLossParameter::MAX_NEGATIVE;
}

constexpr std::string_view kOnlyCrossEntropy = "It is for SoftmaxWithLoss and FocalLoss";

bool IsNoCrossEntropy(const LayerParameter& layer) {
  return layer.type() != "SoftmaxWithLoss" && layer.type() != "FocalLoss";
}

bool IsUnfusedConvolution(const LayerParameter& layer) {
  return layer.convolution_param().fuse_type() == ConvolutionParameter::UNFUSED;
}

constexpr std::string_view kOnlyConvolution = "It is for Convolution";

bool PadsBothEndsAlike(const LayerParameter& layer) {
  return layer.type() == "Deconvolution" || layer.type() == "Im2col";
}

constexpr std::string_view kOnlyFilters = "It is for mode: LINEAR or CUBIC";

bool ResizesToNearest(const LayerParameter& layer) {
  return layer.resize_param().mode() == ResampleParameter::NEAREST;
}

bool HasUpsampleSize(const LayerParameter& layer) {
  return layer.upsample_param().has_upsample_h();
}

constexpr std::string_view kNeedsDirection =
    "It needs a direction, and then there is no cont bottom";

bool TakesCont(const LayerParameter& layer) {
  return layer.type() != "GRU" && !layer.recurrent_param().has_direction();
}

// clang-format off
const IdleSetting kIdleSettings[] = {
    {"Data", "data_param.scale", kMoveToTransform},
    {"Data", "data_param.mean_file", kMoveToTransform},
    {"Data", "data_param.crop_size", kMoveToTransform},
    {"Data", "data_param.mirror", kMoveToTransform},
    {"Data", "data_param.force_encoded_color", "It belongs in transform_param, as force_color"},
    {"AnnotatedData", "data_param.scale", kMoveToTransform},
    {"AnnotatedData", "data_param.mean_file", kMoveToTransform},
    {"AnnotatedData", "data_param.crop_size", kMoveToTransform},
    {"AnnotatedData", "data_param.mirror", kMoveToTransform},
    {"AnnotatedData", "data_param.force_encoded_color", "It belongs in transform_param, as force_color"},
    {"", "transform_param.expand_param", kOnlyAnnotated, IsNotAnnotatedData},
    {"", "transform_param.emit_constraint", kOnlyAnnotated, IsNotAnnotatedData},
    {"", "transform_param.distort_param", kOnlyAugmenting, AugmentsNothing},
    {"", "transform_param.resize_param", kOnlyAugmenting, AugmentsNothing},
    {"", "transform_param.noise_param", kOnlyAugmenting, AugmentsNothing},
    {"", "transform_param.short_side", kOnlyPictures, PreparesNoPictures},
    {"", "transform_param.random_resize_param", kOnlyPictures, PreparesNoPictures},
    {"", "transform_param.scale_factors", kOnlyPictures, PreparesNoPictures},
    {"", "transform_param.random_aspect_ratio_param", kOnlyPictures, PreparesNoPictures},
    {"", "transform_param.interp_mode", kOnlyPictures, PreparesNoPictures},
    {"", "transform_param.pad", kOnlyPictures, PreparesNoPictures},
    {"", "transform_param.pad_value", kOnlyPictures, PreparesNoPictures},
    {"", "transform_param.max_rotation_angle", kOnlyPictures, PreparesNoPictures},
    {"", "transform_param.erase_param", kOnlyPictures, PreparesNoPictures},
    {"", "transform_param.mix_param", kOnlyPictures, PreparesNoPictures},
    {"", "transform_param.mix_param", "Masks cannot be mixed",
     [](const LayerParameter& layer) { return GivesMasks(layer.type()); }},
    {"AnnotatedData", "data_param.cache_mb", kOnlyPictures},
    {"AnnotatedData", "data_param.independent", "Only Data and ImageData layers keep step"},
    {"", "image_data_param.scale", kMoveToTransform},
    {"", "image_data_param.mean_file", kMoveToTransform},
    {"", "image_data_param.crop_size", kMoveToTransform},
    {"", "image_data_param.mirror", kMoveToTransform},
    {"ImageData", "image_data_param.mask_folder", kOnlyMasks},
    {"ImageData", "image_data_param.ignore_label", kOnlyMasks},
    {"ImageData", "image_data_param.label_type", kOnlyMasks},
    {"ImageData", "image_data_param.label_divide_factor", kOnlyMasks},
    {"", "image_data_param.class_name", "A mask holds the numbers of its classes",
     [](const LayerParameter& layer) { return GivesMasks(layer.type()); }},
    {"", "transform_param.force_color", "Set is_color: true with the source",
     [](const LayerParameter& layer) { return ReadsImageFiles(layer) && !ReadsColour(layer); }},
    {"", "transform_param.force_gray", "Set is_color: false with the source",
     [](const LayerParameter& layer) { return ReadsImageFiles(layer) && ReadsColour(layer); }},
    {"WindowData", "transform_param.bgr2rgb", "Windows are BGR"},
    {"WindowData", "transform_param.std_value", "The scale of window_data_param serves all channels"},
    {"WindowData", "window_data_param.mean_file", kMoveToTransform},
    {"WindowData", "window_data_param.crop_size", kMoveToTransform},
    {"WindowData", "window_data_param.mirror", kMoveToTransform},
    {"WindowData", "transform_param.scale", "It belongs in window_data_param"},
    {"WindowData", "transform_param.force_color", "The list states the number of channels"},
    {"WindowData", "transform_param.force_gray", "The list states the number of channels"},
    {"WindowData", "transform_param.crop_h", "Windows are squares of crop_size"},
    {"WindowData", "transform_param.crop_w", "Windows are squares of crop_size"},
    {"Im2col", "convolution_param.num_output", kOnlyGeometry},
    {"Im2col", "convolution_param.group", kOnlyGeometry},
    {"Im2col", "convolution_param.fuse_type", kOnlyGeometry},
    {"Im2col", "convolution_param.weight_filler", kOnlyGeometry},
    {"Im2col", "convolution_param.bias_filler", kOnlyGeometry},
    {"", "convolution_param.pad_end", kOnlyConvolution, PadsBothEndsAlike},
    {"", "convolution_param.pad_mode", kOnlyConvolution, PadsBothEndsAlike},
    {"", "convolution_param.output_pad", "It is for Deconvolution",
     [](const LayerParameter& layer) { return layer.type() != "Deconvolution"; }},
    {"", "pooling_param.count_pad", "It is for pool: AVE",
     [](const LayerParameter& layer) { return layer.pooling_param().pool() != PoolingParameter::AVE; }},
    {"Pad", "pad_param.value", "It is for mode: CONSTANT",
     [](const LayerParameter& layer) { return layer.pad_param().mode() != PadParameter::CONSTANT; }},
    {"Reduce", "reduce_param.last_index", "It is for ARG_MAX and ARG_MIN",
     [](const LayerParameter& layer) { return layer.reduce_param().operation() < ReduceParameter::ARG_MAX; }},
    {"Resize", "resize_param.rounding", "It is for mode: NEAREST",
     [](const LayerParameter& layer) { return !ResizesToNearest(layer); }},
    {"Resize", "resize_param.antialias", kOnlyFilters, ResizesToNearest},
    {"Resize", "resize_param.exclude_outside", kOnlyFilters, ResizesToNearest},
    {"Resize", "resize_param.cubic_a", "It is for mode: CUBIC",
     [](const LayerParameter& layer) { return layer.resize_param().mode() != ResampleParameter::CUBIC; }},
    {"Resize", "resize_param.aspect", "It is for size, not for scale",
     [](const LayerParameter& layer) { return !layer.resize_param().scale().empty(); }},
    {"", "convolution_param.relu_param", kNeedsFuseType, IsUnfusedConvolution},
    {"", "convolution_param.eltwise_param", kNeedsFuseType, IsUnfusedConvolution},
    {"LRN", "lrn_param.pooling_param", kNeedsFuseType,
     [](const LayerParameter& layer) { return layer.lrn_param().fuse_type() == LRNParameter::UNFUSED; }},
    {"Eltwise", "eltwise_param.coeff", "It is for operation: SUM. Put a Power layer before a bottom to scale it",
     [](const LayerParameter& layer) { return layer.eltwise_param().operation() != EltwiseParameter::SUM; }},
    {"MVN", "mvn_param.eps", "It needs normalize_variance: true",
     [](const LayerParameter& layer) { return !layer.mvn_param().normalize_variance(); }},
    {"InfogainLoss", "infogain_loss_param.source", "The third bottom is the matrix. Keep one of the two",
     [](const LayerParameter& layer) { return layer.bottom_size() > 2; }},
    {"", "loss_param.label_smoothing", kOnlyCrossEntropy, IsNoCrossEntropy},
    {"", "loss_param.class_weighting", "It is for SoftmaxWithLoss, FocalLoss and BalancedSigmoidLoss",
     [](const LayerParameter& layer) { return IsNoCrossEntropy(layer) && layer.type() != "BalancedSigmoidLoss"; }},
    {"", "loss_param.soft_labels", kOnlyCrossEntropy, IsNoCrossEntropy},
    {"", "loss_param.ignore_label", "Soft labels name no class. Give zeros for a prediction that is not to count",
     [](const LayerParameter& layer) { return layer.loss_param().soft_labels(); }},
    {"", "loss_param.weight_by_label_freqs", "It must be true, beside class_weighting",
     [](const LayerParameter& layer) { return layer.loss_param().weight_by_label_freqs() == layer.loss_param().class_weighting().empty(); }},
    {"", "loss_param.pre_fixed_normalizer", "It needs normalization: PRE_FIXED",
     [](const LayerParameter& layer) { return layer.loss_param().normalization() != LossParameter::PRE_FIXED; }},
    {"SmoothL1LossOHEM", "loss_param.ignore_label", "Give weights of 0 for a box that is not to count"},
    {"FocalLoss", "focal_loss_param.beta", "Only gamma and alpha shape the loss"},
    {"", "recurrent_param.sequence_lengths", kNeedsDirection, TakesCont},
    {"", "recurrent_param.activation", kNeedsDirection, TakesCont},
    {"", "recurrent_param.clip", kNeedsDirection, TakesCont},
    {"", "recurrent_param.activation", "It is for type RNN",
     [](const LayerParameter& layer) { return layer.type() != "RNN"; }},
    {"", "recurrent_param.linear_before_reset", "It is for type GRU",
     [](const LayerParameter& layer) { return layer.type() != "GRU"; }},
    {"", "recurrent_param.expose_hidden", "A layer over whole sequences takes and gives the states that its bottoms and tops ask for",
     [](const LayerParameter& layer) { return !TakesCont(layer); }},
    {"ROIPooling", "roi_pooling_param.pad_ratio", "It is for type ROIAlign"},
    {"Normalize", "normalize_param.bp_norm", "It is for a second top", 
     [](const LayerParameter& layer) { return layer.top_size() == 1; }, true},
    {"ReLU6", "relu_param.negative_slope", "It belongs in relu6_param",
     [](const LayerParameter& layer) { return layer.has_relu6_param(); }},
    {"Affinity", "affinity_param.offset", "It has more values than there are bottoms",
     [](const LayerParameter& layer) { return layer.affinity_param().offset_size() > layer.bottom_size(); }},
    {"MultiBoxLoss", "multibox_loss_param.neg_pos_ratio", "It is for mining_type: MAX_NEGATIVE", MinesNoNegatives},
    {"MultiBoxLoss", "multibox_loss_param.neg_overlap", "It is for mining_type: MAX_NEGATIVE", MinesNoNegatives},
    {"MultiBoxLoss", "multibox_loss_param.sample_size", "It is for mining_type: HARD_EXAMPLE",
     [](const LayerParameter& layer) { return layer.multibox_loss_param().mining_type() != MultiBoxLossParameter::HARD_EXAMPLE; }},
    {"MultiBoxLoss", "multibox_loss_param.overlap_threshold", "It is for match_type: PER_PREDICTION",
     [](const LayerParameter& layer) { return layer.multibox_loss_param().match_type() == MultiBoxLossParameter::BIPARTITE; }},
    {"MultiBoxLoss", "multibox_loss_param.nms_param", "It needs a mining_type other than NONE",
     [](const LayerParameter& layer) { return layer.multibox_loss_param().mining_type() == MultiBoxLossParameter::NONE; }},
    {"MultiBoxLoss", "multibox_loss_param.use_prior_for_nms", "It needs nms_param",
     [](const LayerParameter& layer) { return !layer.multibox_loss_param().has_nms_param(); }},
    {"DetectionEvaluate", "detection_evaluate_param.resize_param", "It needs name_size_file",
     [](const LayerParameter& layer) { return layer.detection_evaluate_param().name_size_file().empty(); }},
    {"Upsample", "upsample_param.pad_out_h", kSizesDecide, HasUpsampleSize},
    {"Upsample", "upsample_param.pad_out_w", kSizesDecide, HasUpsampleSize},

    {"LRN", "lrn_param.k", "WITHIN_CHANNEL takes it as 1",
     [](const LayerParameter& layer) { return layer.lrn_param().norm_region() == LRNParameter::WITHIN_CHANNEL; },
     true},
    {"EuclideanLoss", "loss_param.normalization", "The divisor is twice the batch size; loss_weight gives another",
     [](const LayerParameter& layer) { return layer.loss_param().normalization() != LossParameter::BATCH_SIZE; },
     true},
    {"", "recurrent_param.debug_info", "There is no unrolled net. The net's own debug_info logs this layer's blobs",
     [](const LayerParameter&) { return true; }, true},
    {"", "loss_param.normalize", "normalization overrules it",
     [](const LayerParameter& layer) { return layer.loss_param().has_normalization(); },
     true},
};
// clang-format on

}  // namespace

void CheckSettingHasEffect(const LayerParameter& layer, const std::string& path) {
  for (const IdleSetting& rule : kIdleSettings) {
    const bool is_for_type = rule.type.empty() || rule.type == layer.type();
    if (!is_for_type || rule.path != path || !rule.is_idle(layer)) continue;
    const std::string problem = fmt::format("{} has no effect here. {}.", path, rule.remedy);
    if (!rule.is_ignored_by_caffe) throw ConfigError("{}", problem);
    LOG(WARNING) << "Layer \"" << layer.name() << "\": " << problem;
  }
}

}  // namespace caffe
