// Most cases have the same shape, so that they share programs: building those is what takes time.
#include "caffe/verify/cases.hpp"

namespace caffe::verify {
namespace {

constexpr std::string_view kCaseImage = "3x8x7x6";
constexpr std::string_view kTwoCaseImages = "3x8x7x6 3x8x7x6";
constexpr std::string_view kCaseScores = "6x8 6<8";
constexpr std::string_view kCaseRegions = "3x8x7x6 2x5=0,1,1,4,5,2,0,2,5,6";
/// Offsets, scores, six priors that serve as their own variances, and three true boxes.
constexpr std::string_view kCaseMatches =
    "2x24 2x18 1x2x24=0.1,0.2,0.5,0.6,0.3,0.1,0.9,0.7,0.15,0.25,0.5,0.7,0.6,0.6,0.9,0.95,"
    "0.1,0.7,0.3,0.9,0.55,0.65,0.95,0.9 "
    "1x1x3x8=0,1,0,0.1,0.22,0.52,0.63,0,1,2,0,0.35,0.1,0.8,0.6,0,1,1,0,0.12,0.6,0.25,0.8,0";
constexpr std::string_view kCaseSequence = "4x2x8 4x2=0,0,1,1,1,0,1,1";
constexpr std::string_view kCaseReadings = "6x2x4 2x3=1,1,2,3,0,0";
constexpr std::string_view kCaseFilters =
    "convolution_param { num_output: 8 kernel_size: 3 pad: 1 }";

}  // namespace

// clang-format off
std::span<const NetCase> LayerCases() {
  static const NetCase kCases[] = {
      {kCaseImage, {{"Convolution", kCaseFilters}}},
      {"2x3x9x8", {{"Convolution", "convolution_param { num_output: 8 kernel_size: 5 stride: 2 }"}}},
      {"2x8x4x5x3", {{"Convolution", kCaseFilters}}},
      {kCaseImage, {{"Deconvolution", "convolution_param { num_output: 8 kernel_size: 4 stride: 2 }"}}},
      {kCaseImage, {{"ConvolutionDepthwise", kCaseFilters}}},
      {kCaseImage, {{"DepthwiseConvolution", "convolution_param { num_output: 8 group: 8 kernel_size: 3 pad: 1 }"}}},
      {kCaseImage, {{"InnerProduct", "inner_product_param { num_output: 16 }"}}},
      {kCaseImage, {{"Im2col", "convolution_param { kernel_size: 3 stride: 2 pad: 1 }"}}},
      {kCaseImage, {{"Pooling", "pooling_param { pool: MAX kernel_size: 3 stride: 2 }", "> y mask"}}},
      {kCaseImage, {{"Pooling", "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }"}}},
      {kCaseImage, {{"Pooling", "pooling_param { pool: AVE global_pooling: true }"}}},
      {"3x8x7x6+", {{"Pooling", "pooling_param { pool: STOCHASTIC kernel_size: 3 stride: 2 }"}}},
      {"2x8x4x5x3", {{"Pooling", "pooling_param { pool: MAX kernel_size: 2 dilation: 2 }"}}},
      {"2x8x4x5x3", {{"Pooling", "pooling_param { pool: MAX kernel_size: 2 stride: 2 }"}}},
      {kCaseImage, {{"SPP", "spp_param { pyramid_height: 2 }"}}},

      {kCaseImage, {{"ReLU", "relu_param { negative_slope: 0.125 }"}}},
      {kCaseImage, {{"PReLU"}}},
      {kCaseImage, {{"ELU"}}},
      {kCaseImage, {{"Clip", "clip_param { min: -0.25 max: 0.5 }"}}},
      {kCaseImage, {{"Sigmoid"}}},
      {kCaseImage, {{"Swish"}}},
      {kCaseImage, {{"TanH"}}},
      {kCaseImage, {{"BNLL"}}},
      {kCaseImage, {{"AbsVal"}}},
      {kCaseImage, {{"Exp"}}},
      {kCaseImage, {{"Log", "log_param { shift: 2 }"}}},
      {kCaseImage, {{"Power", "power_param { power: 1.5 shift: 2 }"}}},
      {kCaseImage, {{"Threshold"}}},
      {kCaseImage, {{"Dropout"}}},

      {kCaseImage, {{"BatchNorm"}}},
      {kCaseImage, {{"BatchNorm", "batch_norm_param { use_global_stats: true }"}}},
      {kCaseImage, {{"Scale", "scale_param { bias_term: true }"}}},
      {"3x8x7x6 3x8", {{"Scale", "scale_param { axis: 0 }"}}},
      {kCaseImage, {{"Bias"}}},
      {kCaseImage, {{"LRN"}}},
      {kCaseImage, {{"LRN", "lrn_param { norm_region: WITHIN_CHANNEL local_size: 3 }"}}},
      {kCaseImage, {{"MVN"}}},
      {kCaseImage, {{"Softmax"}}},
      {"2x1000", {{"Softmax"}}},

      {kTwoCaseImages, {{"Eltwise", "eltwise_param { coeff: 1 coeff: -2 }"}}},
      {kTwoCaseImages, {{"Eltwise", "eltwise_param { operation: PROD }"}}},
      {kTwoCaseImages, {{"Eltwise", "eltwise_param { operation: MAX }"}}},
      {kTwoCaseImages, {{"Concat"}}},
      {"3x16x7x6", {{"Slice", "", "> y z"}}},
      {kCaseImage, {{"Split", "", "> y z"}}},
      {kCaseImage, {{"Flatten"}}},
      {kCaseImage, {{"Reshape", "reshape_param { shape { dim: [0, -1, 4] } }"}}},
      {"3x8x7x6 3x8x4x3=0", {{"Crop", "crop_param { offset: 2 }"}}},
      {kCaseImage, {{"Tile", "tile_param { tiles: 2 }"}}},
      {"3x8x7x6 5<3", {{"BatchReindex"}}},
      {"3x8x7x6 3=1,0,1", {{"Filter", "propagate_down: [true, false]"}}},
      {kCaseImage, {{"Reduction", "reduction_param { operation: SUMSQ axis: 1 }"}}},
      {"6x8", {{"ArgMax", "argmax_param { top_k: 2 out_max_val: true }"}}},

      {kCaseSequence, {{"LSTM", "recurrent_param { num_output: 8 }"}}},
      {kCaseSequence, {{"RNN", "recurrent_param { num_output: 8 }"}}},
      {"3x17x8 3x17=0,1,1,1,1 17x8", {{"LSTM", "recurrent_param { num_output: 19 }"}}},
      {"4x2x8 2=4,2", {{"GRU", "recurrent_param { num_output: 8 direction: BIDIRECTIONAL sequence_lengths: true linear_before_reset: true }", "> y h"}}},
      {"4x2x8 1x2x8", {{"GRU", "recurrent_param { num_output: 8 }"}}},
      {"4x2x8", {{"Lstm", "lstm_param { num_output: 8 }"}}},
      {kCaseReadings, {{"CtcLoss"}}},
      {kCaseReadings, {{"WarpCTCLoss", "ctc_loss_param { blank_index: -1 }"}}},
      {"6x2x4", {{"CTCGreedyDecoder"}}},
      {"1x2x2=0,1,1,0 1x1=1", {{"LabelsequenceAccuracy"}}},
      {"1x2x8 1x2x32 1x2=0,1", {{"LSTMUnit", "", "> c h"}}},
      {"12<5", {{"Embed", "embed_param { input_dim: 5 num_output: 8 }"}}},
      {"300=260,4,4,7", {{"Embed", "embed_param { input_dim: 300 num_output: 8 }"}}},

      {"3x8x7x6 3x7x6<8", {{"SoftmaxWithLoss", "loss_param { ignore_label: 1 }"}}},
      {"2x1000 2<1000", {{"SoftmaxWithLoss"}}},
      {"3x3x7x6 3x7x6<3", {{"FocalLoss", "loss_param { label_smoothing: 0.1 class_weighting: [1, 2, 3] }"}}},
      {"3x8x7x6 3x7x6<8", {{"DiceLoss"}}},
      {kCaseScores, {{"ConfusionMatrix"}}},
      {"3x3x7x6 3x7x6<3", {{"MeanIoU"}}},
      {"6x8 6x8<2", {{"SigmoidCrossEntropyLoss"}}},
      {"6x8 6<8 1x1x8x8+", {{"InfogainLoss"}}},
      {"6x8+ 6<8", {{"MultinomialLogisticLoss"}}},
      {"6x8 6x8", {{"EuclideanLoss"}}},
      {kCaseScores, {{"HingeLoss", "hinge_loss_param { norm: L2 }"}}},
      {"6x8 6x8 6<2", {{"ContrastiveLoss", "contrastive_loss_param { margin: 3 }"}}},
      {kCaseScores, {{"Accuracy", "accuracy_param { top_k: 3 }", "> y by_class"}}},

      {kCaseImage, {{"BN", "bn_param { momentum: 0.5 }"}}},
      {kCaseImage, {{"BN", "bn_param { bn_mode: LEARN }"}}},
      {kCaseImage, {{"Interp", "interp_param { height: 10 width: 9 }"}}},
      {kCaseImage, {{"Upsample", "upsample_param { scale: 2 }"}}},
      {"3x8x2x1 3x8x2x1=3,4", {{"Upsample", "upsample_param { scale: 2 } propagate_down: [true, false]"}}},
      {"3x8x5x4 3x8x7x6", {{"MergeCrop", "mergecrop_param { backward: [true, true] }"}}},
      {"1x2x7x6+", {{"Affinity", "affinity_param { offset: 1 }"}}},
      {"1x1x7x6<2", {{"ConnectedComponent"}}},
      {"1x2x7x6+ 1x2x7x6<2 1x1x7x6<3", {{"MalisLoss"}}},

      {"3x8x7x6=-1,0.5,3,7,5.5", {{"ReLU6"}}},
      {kCaseImage, {{"ShuffleChannel", "shuffle_channel_param { group: 2 }"}}},
      {"3x8x1x1 3x8x7x6 3x8x7x6", {{"Axpy"}}},
      {kCaseImage, {{"Normalize", "norm_param { across_spatial: false channel_shared: false }"}}},
      {kCaseImage, {{"Permute", "permute_param { order: [0, 2, 3, 1] }"}}},
      {"3x8x7x6 3x3x28x24", {{"PriorBox", "prior_box_param { min_size: 4 aspect_ratio: 2 }"}}},
      {"2x24 2x18+ 1x2x24=0.1,0.2,0.5,0.6,0.3,0.1,0.9,0.7",
       {{"DetectionOutput", "detection_output_param { num_classes: 3 code_type: CENTER_SIZE nms_param {} }"}}},
      {kCaseMatches, {{"MultiBoxLoss", "multibox_loss_param { num_classes: 3 code_type: CENTER_SIZE neg_pos_ratio: 1 }"}}},
      {kCaseMatches, {{"MultiBoxLoss", "multibox_loss_param { num_classes: 3 conf_loss_type: LOGISTIC mining_type: HARD_EXAMPLE sample_size: 3 nms_param {} use_prior_for_nms: true }"}}},
      {"1x1x2x7=0,1,0.75,0.1,0.2,0.5,0.6,0,1,0.5,0.6,0.6,0.9,0.9 1x1x1x8=0,1,0,0.1,0.2,0.5,0.7,0",
       {{"DetectionEvaluate", "detection_evaluate_param { num_classes: 2 }"}}},
      {"1x2x7x6+ 1x4x7x6 1x3=112,96,1", {{"Proposal", "proposal_param { ratio: 1 scale: 2 }"}}},
      {kCaseImage, {{"Reverse", "reverse_param { axis: 2 }"}}},
      {kCaseImage, {{"Flip"}}},
      {kCaseImage, {{"CropCenter", "crop_center_param { crop_size: [0, 0, 2, 1] }"}}},
      {kCaseImage, {{"Normalize", "normalize_param { bp_norm: true }", "> y norm"}}},
      {kCaseScores, {{"CenterLoss", "center_loss_param { num_output: 8 }"}}},
      {kCaseScores, {{"LabelSpecificAdd", "label_specific_add_param { bias: 2 }"}}},
      {kCaseScores, {{"SoftmaxWithLossOHEM", "", "> y p each"}}},
      {"6x8 6x8", {{"SmoothL1LossOHEM", "", "> y each"}}},
      {"4x5=0 4x1 4x1<3 4x2", {{"BoxAnnotatorOHEM", "box_annotator_ohem_param { roi_per_img: 2 }", "> y z"}}},
      {kCaseRegions, {{"ROIAlign", "roi_align_param { pooled_h: 2 pooled_w: 2 }"}}},
      {kCaseRegions, {{"ROIPooling", "roi_pooling_param { pooled_h: 2 pooled_w: 2 }"}}},
      {kCaseRegions, {{"PSROIPooling", "psroi_pooling_param { spatial_scale: 1 output_dim: 2 group_size: 2 }"}}},
      {"6x8 6x8", {{"SmoothL1Loss"}}},
  };
  return kCases;
}

std::span<const NetCase> FusionCases() {
  static const NetCase kCases[] = {
      {kCaseImage, {{"Convolution", kCaseFilters, "x0 > a"},
                    {"Convolution", kCaseFilters, "a > b"},
                    {"BatchNorm", "", "b > b"},
                    {"Scale", "scale_param { bias_term: true }", "b > b"},
                    {"Eltwise", "", "a b > y"},
                    {"ReLU", "", "y > y"}}},
      {kCaseImage, {{"Convolution", kCaseFilters},
                    {"BatchNorm", "batch_norm_param { use_global_stats: true }", "y > y"},
                    {"Scale", "scale_param { bias_term: true }", "y > y"},
                    {"Clip", "clip_param { min: 0 max: 1 }", "y > y"}}},
      {kCaseImage, {{"Convolution", kCaseFilters, "> a"},
                    {"ReLU", "", "a > a"},
                    {"Pooling", "pooling_param { pool: MAX kernel_size: 3 stride: 2 }", "a > y"}}},
      {kCaseImage, {{"Convolution", kCaseFilters, "x0 > a"},
                    {"ReLU", "", "a > a"},
                    {"Convolution", kCaseFilters, "x0 > b"},
                    {"Concat", "", "a b > y"}}},
  };
  return kCases;
}
// clang-format on

}  // namespace caffe::verify
