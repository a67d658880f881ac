#include "caffe/layers/settings_check.hpp"

#include <glog/logging.h>
#include <google/protobuf/descriptor.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/layers/data/image_mask_data_layer.hpp"

namespace caffe {
namespace {

using SettingsMessage = google::protobuf::Message;
using SettingsField = google::protobuf::FieldDescriptor;
using NameList = std::array<std::string_view, 3>;

/// What a type reads: whole blocks, or single fields as "block.field".
struct SettingsOfType {
  std::string_view type;
  NameList reads;
};

/// A type that is not listed reads no block.
constexpr SettingsOfType kSettingsOfTypes[] = {
    {"Accuracy", {"accuracy_param"}},
    {"Add", {"operand_param"}},
    {"Affinity", {"affinity_param"}},
    {"And", {"operand_param"}},
    {"AnnotatedData", {"transform_param", "data_param", "annotated_data_param"}},
    {"ArgMax", {"argmax_param"}},
    {"Assert", {"assert_param"}},
    {"Attention", {"attention_param"}},
    {"BN", {"bn_param"}},
    {"BatchNorm", {"batch_norm_param"}},
    {"Bias", {"bias_param"}},
    {"BoxAnnotatorOHEM", {"box_annotator_ohem_param"}},
    {"CTCGreedyDecoder", {"ctc_decoder_param"}},
    {"Cast", {"cast_param"}},
    {"CenterLoss", {"center_loss_param"}},
    {"Clip", {"clip_param"}},
    {"Concat", {"concat_param"}},
    {"ConfusionMatrix", {"accuracy_param.axis", "accuracy_param.ignore_label"}},
    {"Constant", {"constant_param"}},
    {"ContinuationIndicator", {"continuation_indicator_param"}},
    {"ContrastiveLoss", {"contrastive_loss_param"}},
    {"Convolution", {"convolution_param", "int8_param"}},
    {"ConvolutionDepthwise", {"convolution_param", "int8_param"}},
    {"Crop", {"crop_param"}},
    {"CropCenter", {"crop_center_param"}},
    {"CtcLoss", {"ctc_loss_param"}},
    {"CumSum", {"cum_sum_param"}},
    {"Data", {"transform_param", "data_param"}},
    {"Deconvolution", {"convolution_param"}},
    {"DenseImageData", {"transform_param", "dense_image_data_param", "data_param.prefetch"}},
    {"DepthToSpace", {"depth_to_space_param"}},
    {"DepthwiseConvolution", {"convolution_param", "int8_param"}},
    {"DetectionEvaluate", {"detection_evaluate_param"}},
    {"DetectionOutput", {"detection_output_param"}},
    {"DiceLoss", {"dice_loss_param", "softmax_param", "loss_param.ignore_label"}},
    {"Div", {"operand_param"}},
    {"Dropout", {"dropout_param"}},
    {"DummyData", {"dummy_data_param"}},
    {"ELU", {"elu_param"}},
    {"Einsum", {"einsum_param"}},
    {"Eltwise", {"eltwise_param"}},
    {"Embed", {"embed_param"}},
    {"Equal", {"operand_param"}},
    {"EuclideanLoss", {"loss_param.normalization"}},
    {"Exp", {"exp_param"}},
    {"Expand", {"expand_param"}},
    {"FMod", {"operand_param"}},
    {"Flatten", {"flatten_param"}},
    {"Flip", {"flip_param"}},
    {"FocalLoss", {"focal_loss_param", "softmax_param", "loss_param"}},
    {"GELU", {"gelu_param"}},
    {"GRU", {"recurrent_param"}},
    {"Gather", {"gather_param.axis"}},
    {"GatherElements", {"gather_param.axis"}},
    {"GatherND", {"gather_param.batch_axes"}},
    {"Greater", {"operand_param"}},
    {"GreaterOrEqual", {"operand_param"}},
    {"GridSample", {"grid_sample_param"}},
    {"GroupNorm", {"group_norm_param"}},
    {"HDF5Data", {"hdf5_data_param", "data_param.prefetch"}},
    {"HDF5Output", {"hdf5_output_param"}},
    {"HardSigmoid", {"hard_sigmoid_param"}},
    {"HingeLoss", {"hinge_loss_param"}},
    {"Im2col", {"convolution_param"}},
    {"ImageData", {"transform_param", "image_data_param", "data_param.prefetch"}},
    {"ImageLabelmapData", {"transform_param", "image_data_param", "data_param.prefetch"}},
    {"ImageMaskData", {"transform_param", "image_data_param", "data_param.prefetch"}},
    {"ImageSegData", {"transform_param", "image_data_param", "data_param.prefetch"}},
    {"InfogainLoss", {"infogain_loss_param", "loss_param"}},
    {"InnerProduct", {"inner_product_param", "int8_param"}},
    {"Input", {"input_param"}},
    {"InstanceNorm", {"group_norm_param.eps", "group_norm_param.affine"}},
    {"Interp", {"interp_param"}},
    {"LRN", {"lrn_param"}},
    {"LSTM", {"recurrent_param"}},
    {"LabelSpecificAdd", {"label_specific_add_param"}},
    {"LabelsequenceAccuracy", {"labelsequence_accuracy_param"}},
    {"LayerNorm", {"layer_norm_param"}},
    {"Less", {"operand_param"}},
    {"LessOrEqual", {"operand_param"}},
    {"Log", {"log_param"}},
    {"LogSoftmax", {"softmax_param"}},
    {"Lstm", {"lstm_param"}},
    {"MVN", {"mvn_param"}},
    {"MatMul", {"matmul_param"}},
    {"Max", {"operand_param"}},
    {"MeanIoU", {"accuracy_param.axis", "accuracy_param.ignore_label"}},
    {"MemoryData", {"transform_param", "memory_data_param"}},
    {"MergeCrop", {"mergecrop_param"}},
    {"Min", {"operand_param"}},
    {"Mod", {"operand_param"}},
    {"Mul", {"operand_param"}},
    {"MultiBoxLoss", {"multibox_loss_param", "loss_param.normalization", "loss_param.normalize"}},
    {"NonMaxSuppression", {"non_max_suppression_param"}},
    {"Normalize", {"norm_param", "normalize_param"}},
    {"Or", {"operand_param"}},
    {"PReLU", {"prelu_param"}},
    {"PSROIPooling", {"psroi_pooling_param"}},
    {"Pad", {"pad_param"}},
    {"Parameter", {"parameter_param"}},
    {"Permute", {"permute_param"}},
    {"Pooling", {"pooling_param", "int8_param.scale", "int8_param.zero_point"}},
    {"Pow", {"operand_param"}},
    {"Power", {"power_param"}},
    {"PriorBox", {"prior_box_param"}},
    {"Proposal", {"proposal_param"}},
    {"Quantize", {"int8_param.scale", "int8_param.zero_point"}},
    {"RMSNorm", {"layer_norm_param"}},
    {"RNN", {"recurrent_param"}},
    {"ROIAlign", {"roi_align_param", "roi_pooling_param"}},
    {"ROIPooling", {"roi_pooling_param"}},
    {"ReLU", {"relu_param"}},
    {"ReLU6", {"relu6_param", "relu_param"}},
    {"Reduce", {"reduce_param"}},
    {"Reduction", {"reduction_param"}},
    {"Reshape", {"reshape_param"}},
    {"Resize", {"resize_param"}},
    {"Reverse", {"reverse_param"}},
    {"SPP", {"spp_param"}},
    {"Scale", {"scale_param"}},
    {"ScatterElements", {"scatter_param"}},
    {"ScatterND", {"scatter_param.reduction"}},
    {"Shape", {"shape_param"}},
    {"ShuffleChannel", {"shuffle_channel_param"}},
    {"SigmoidCrossEntropyLoss", {"loss_param"}},
    {"Slice", {"slice_param"}},
    {"SmoothL1Loss", {"smooth_l1_loss_param"}},
    {"SmoothL1LossOHEM", {"loss_param"}},
    {"Softmax", {"softmax_param"}},
    {"SoftmaxWithLoss", {"softmax_param", "loss_param"}},
    {"SoftmaxWithLossOHEM", {"softmax_param", "loss_param"}},
    {"SpaceToDepth", {"depth_to_space_param"}},
    {"Squeeze", {"squeeze_param"}},
    {"StochasticDepth", {"dropout_param.dropout_ratio"}},
    {"StridedSlice", {"strided_slice_param"}},
    {"Sub", {"operand_param"}},
    {"Swish", {"swish_param"}},
    {"Threshold", {"threshold_param"}},
    {"Tile", {"tile_param"}},
    {"TopK", {"top_k_param"}},
    {"Unsqueeze", {"squeeze_param"}},
    {"Upsample", {"upsample_param"}},
    {"WarpCTCLoss", {"ctc_loss_param"}},
    {"WindowData", {"transform_param", "window_data_param", "data_param.prefetch"}},
    {"Xor", {"operand_param"}},
};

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
    {"", "loss_param.class_weighting", kOnlyCrossEntropy, IsNoCrossEntropy},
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

/// The types of filler that take a field.
constexpr std::pair<std::string_view, NameList> kFillersOfFields[] = {
    {"value", {"constant"}}, {"min", {"uniform"}},  {"max", {"uniform"}},
    {"mean", {"gaussian"}},  {"std", {"gaussian"}}, {"variance_norm", {"xavier", "msra"}},
};

/// The fields that are set, without `engine`, which never changes a result.
std::vector<const SettingsField*> StatedFields(const SettingsMessage& message) {
  std::vector<const SettingsField*> fields;
  message.GetReflection()->ListFields(message, &fields);
  std::erase_if(fields, [](const SettingsField* field) { return field->name() == "engine"; });
  return fields;
}

bool IsSettingsBlock(const SettingsField& field) {
  return std::string_view(field.name()).ends_with("_param");
}

class LayerSettingsCheck {
 public:
  explicit LayerSettingsCheck(const LayerParameter& layer) : layer_(layer) {
    const auto* const row =
        std::ranges::find(kSettingsOfTypes, std::string_view(layer.type()), &SettingsOfType::type);
    if (row != std::end(kSettingsOfTypes)) reads_ = row->reads;
  }

  void Run() const {
    for (const SettingsField* block : StatedFields(layer_)) {
      if (!IsSettingsBlock(*block)) continue;
      const SettingsMessage& settings = LayerParameter::GetReflection()->GetMessage(layer_, block);
      for (const SettingsField* field : StatedFields(settings)) {
        const std::string path = fmt::format("{}.{}", block->name(), field->name());
        if (!Reads(block->name()) && !Reads(path)) RefuseForeign(path, *field);
        if (!RepeatsDefault(settings, *field)) CheckHasEffect(path);
      }
    }
    CheckValues(layer_, "");
  }

 private:
  bool Reads(std::string_view name) const { return std::ranges::count(reads_, name) > 0; }

  [[noreturn]] void RefuseForeign(const std::string& path, const SettingsField& field) const {
    std::string remedy = "Remove it";
    for (const std::string_view name : reads_) {
      const SettingsField* own = LayerParameter::descriptor()->FindFieldByName(std::string(name));
      if (own == nullptr || own->message_type()->FindFieldByName(field.name()) == nullptr) continue;
      remedy = fmt::format("It belongs in {}", name);
      break;
    }
    throw ConfigError("{} has no effect on a layer of type {}. {}.", path, layer_.type(), remedy);
  }

  void CheckHasEffect(const std::string& path) const {
    for (const IdleSetting& rule : kIdleSettings) {
      const bool is_for_type = rule.type.empty() || rule.type == layer_.type();
      if (!is_for_type || rule.path != path || !rule.is_idle(layer_)) continue;
      const std::string problem = fmt::format("{} has no effect here. {}.", path, rule.remedy);
      if (!rule.is_ignored_by_caffe) throw ConfigError("{}", problem);
      LOG(WARNING) << "Layer \"" << layer_.name() << "\": " << problem;
    }
  }

  /// Visits the numbers and the fillers at any depth.
  void CheckValues(const SettingsMessage& message, const std::string& prefix) const {
    const google::protobuf::Reflection& values = *message.GetReflection();
    for (const SettingsField* field : StatedFields(message)) {
      if (field->message_type() == BlobProto::descriptor()) continue;
      const std::string path = prefix + std::string(field->name());
      if (field->is_extension()) RefuseForeign(path, *field);
      const bool is_list = field->is_repeated();
      for (int i = 0; i < (is_list ? values.FieldSize(message, field) : 1); ++i) {
        if (field->cpp_type() == SettingsField::CPPTYPE_FLOAT) {
          CheckRange(path, is_list ? values.GetRepeatedFloat(message, field, i)
                                   : values.GetFloat(message, field));
        } else if (field->message_type() != nullptr) {
          CheckPart(message, path,
                    is_list ? values.GetRepeatedMessage(message, field, i)
                            : values.GetMessage(message, field));
        }
      }
    }
  }

  void CheckPart(const SettingsMessage& block, const std::string& path,
                 const SettingsMessage& part) const {
    CheckValues(part, path + ".");
    // In phase TEST, parameters come from a file and their fillers are a leftover of training.
    const bool fills = layer_.phase() == TRAIN || layer_.type() == "DummyData";
    if (!fills || part.GetDescriptor() != FillerParameter::descriptor()) return;
    const auto& filler = static_cast<const FillerParameter&>(part);
    CheckFillerFields(path, filler);
    CheckFillerIsUsed(block, path, filler);
  }

  static void CheckRange(const std::string& path, float value) {
    const auto* range =
        std::ranges::find(kSettingRanges, std::string_view(path), &SettingRange::path);
    if (range == std::end(kSettingRanges)) range = &kFiniteSetting;
    if (value >= range->least && value <= range->most) return;
    throw ConfigError("{} is {:g}, but must be {}", path, value, range->in_words);
  }

  void CheckFillerFields(const std::string& path, const FillerParameter& filler) const {
    for (const SettingsField* field : StatedFields(filler)) {
      for (const auto& [name, types] : kFillersOfFields) {
        if (name != field->name() || std::ranges::count(types, filler.type()) > 0) continue;
        if (filler.has_type() && RepeatsDefault(filler, *field)) continue;
        const std::string problem =
            fmt::format(R"({}.{} has no effect on a filler of type "{}". It is for type: "{}".)",
                        path, name, filler.type(), types[0]);
        // GoogLeNet and its descendants state one in every layer.
        const bool is_published =
            name == "std" && (filler.type() == "xavier" || filler.type() == "msra");
        if (!is_published) throw ConfigError("{}", problem);
        LOG_FIRST_N(WARNING, 1) << "Layer \"" << layer_.name() << "\": " << problem
                                << " Further such layers are not listed.";
      }
    }
  }

  void CheckFillerIsUsed(const SettingsMessage& block, const std::string& path,
                         const FillerParameter& filler) const {
    if (path.ends_with(".filler") && layer_.bottom_size() == 2) {
      throw ConfigError("{} has no effect: the second bottom takes the parameter's place.", path);
    }
    const SettingsField* bias_term = block.GetDescriptor()->FindFieldByName("bias_term");
    const bool has_bias = bias_term == nullptr || block.GetReflection()->GetBool(block, bias_term);
    const bool is_zero = filler.type() == "constant" && filler.value() == 0;
    if (path.ends_with(".bias_filler") && !has_bias && !is_zero) {
      throw ConfigError("{} has no effect without bias_term: true.", path);
    }
  }

  const LayerParameter& layer_;
  NameList reads_;
};

}  // namespace

bool RepeatsDefault(const SettingsMessage& message, const SettingsField& field) {
  const google::protobuf::Reflection& values = *message.GetReflection();
  if (!field.has_default_value()) return false;
  switch (field.cpp_type()) {
    case SettingsField::CPPTYPE_FLOAT:
      return values.GetFloat(message, &field) == field.default_value_float();
    case SettingsField::CPPTYPE_INT32:
      return values.GetInt32(message, &field) == field.default_value_int32();
    case SettingsField::CPPTYPE_UINT32:
      return values.GetUInt32(message, &field) == field.default_value_uint32();
    case SettingsField::CPPTYPE_BOOL:
      return values.GetBool(message, &field) == field.default_value_bool();
    case SettingsField::CPPTYPE_ENUM:
      return values.GetEnum(message, &field) == field.default_value_enum();
    default:
      return false;
  }
}

void CheckLayerSettings(const LayerParameter& layer) { LayerSettingsCheck(layer).Run(); }

void ConvertToInput(LayerParameter& layer) {
  layer.set_type("Input");
  for (const SettingsField* field : StatedFields(layer)) {
    if (IsSettingsBlock(*field)) LayerParameter::GetReflection()->ClearField(&layer, field);
  }
}

}  // namespace caffe
