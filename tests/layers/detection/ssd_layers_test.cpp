// Permute, Normalize, PriorBox and DetectionOutput. tests/python/test_opencv.py compares them with
// OpenCV's.
#include <cmath>
#include <limits>
#include <numbers>

#include "caffe/layers/blob_span.hpp"
#include "support/devices.hpp"
#include "support/layer_test.hpp"
#include "support/nets.hpp"

namespace caffe::testing {
namespace {

const LayerCase kPermuteCases[] = {
    {.name = "channels_last",
     .settings = "permute_param { order: [0, 2, 3, 1] }",
     .bottoms = {{.shape = {1, 2, 1, 3}, .values = {1, 2, 3, 4, 5, 6}}},
     .expected = {{1, 4, 2, 5, 3, 6}}},
    {.name = "images",
     .settings = "permute_param { order: [0, 2, 3, 1] }",
     .bottoms = {{.shape = {2, 6, 3, 5}}},
     .sixteen_bit = true},
    {.name = "unnamed_axes_follow",
     .settings = "permute_param { order: 2 }",
     .bottoms = {{.shape = {2, 2, 2}, .values = {0, 1, 2, 3, 4, 5, 6, 7}}},
     .expected = {{0, 2, 4, 6, 1, 3, 5, 7}}},
    {.name = "reversed",
     .settings = "permute_param { order: [2, 1, 0] }",
     .bottoms = {{.shape = {2, 3, 5}}}},
    {.name = "no_order", .bottoms = {{.shape = {3}, .values = {1, 2, 3}}}, .expected = {{1, 2, 3}}},
    {.name = "empty", .settings = "permute_param { order: 1 }", .bottoms = {{.shape = {0, 3}}}},
    {.name = "repeated_axis",
     .settings = "permute_param { order: [1, 1] }",
     .bottoms = {{.shape = {2, 3}}},
     .error = "axis 1 twice"},
    {.name = "missing_axis",
     .settings = "permute_param { order: 2 }",
     .bottoms = {{.shape = {2, 3}}},
     .error = "has 2 axes"},
};
LAYER_TESTS(Permute, kPermuteCases);

const LayerCase kNormalizeCases[] = {
    {.name = "whole_samples",
     .bottoms = {{.shape = {2, 2, 2}, .values = {1, 2, 2, 4, 0, 0, -3, 0}}},
     .expected = {{0.2, 0.4, 0.4, 0.8, 0, 0, -1, 0}},
     .in_place = true},
    {.name = "pixels",
     .settings = "norm_param { across_spatial: false channel_shared: false "
                 "scale_filler { value: 10 } }",
     .bottoms = {{.shape = {1, 2, 1, 2}, .values = {3, 0, 4, -2}}},
     .expected = {{6, 0, 8, -10}}},
    {.name = "zeros",
     .settings = "norm_param { eps: 0.25 }",
     .bottoms = {{.shape = {1, 2}, .values = {0, 0}}},
     .expected = {{0, 0}}},
    {.name = "many_channels",
     .settings = "norm_param { across_spatial: false channel_shared: false "
                 "scale_filler { type: 'gaussian' } }",
     .bottoms = {{.shape = {2, 70, 3, 2}}},
     .sixteen_bit = true},
    {.name = "no_channels", .bottoms = {{.shape = {4}}}, .error = "needs axes of samples"},
};
LAYER_TESTS(Normalize, kNormalizeCases);

LayerCase PriorCase(const std::string& name, const std::string& fields, const Shape& map,
                    Values boxes, const Values& variances) {
  const size_t count = boxes.size();
  for (size_t i = 0; i < count; ++i) boxes.push_back(variances[i % variances.size()]);
  return {.name = name,
          .settings = "prior_box_param { " + fields + " }",
          .bottoms = {{.shape = map}, {.shape = {1, 1, 10, 20}}},
          .expected = {boxes}};
}

LayerCase PriorMistake(const std::string& name, const std::string& fields,
                       const std::string& error) {
  return {.name = name,
          .settings = "prior_box_param { " + fields + " }",
          .bottoms = {{.shape = {1, 1, 2, 2}}},
          .error = error};
}

const LayerCase kPriorBoxCases[] = {
    // Around (10, 5): squares of 4 and 6, then 8 x 2 and 2 x 8. The repeated ratios add nothing.
    PriorCase("sizes_and_ratios",
              "min_size: 4 max_size: 9 aspect_ratio: [1, 4, 0.25] variance: [1, 2, 3, 4]",
              {2, 3, 1, 1},
              {0.4, 0.3, 0.6, 0.7, 0.35, 0.2, 0.65, 0.8, 0.3, 0.4, 0.7, 0.6, 0.45, 0.1, 0.55, 0.9},
              {1, 2, 3, 4}),
    PriorCase(
        "steps_from_the_shapes", "min_size: 2", {1, 1, 2, 2},
        {0.2, 0.15, 0.3, 0.35, 0.7, 0.15, 0.8, 0.35, 0.2, 0.65, 0.3, 0.85, 0.7, 0.65, 0.8, 0.85},
        {0.1}),
    PriorCase("given_geometry",
              "min_size: 2.5 img_h: 5 img_w: 10 step_h: 1 step_w: 9 offset: 0 clip: true "
              "variance: 0.5",
              {1, 1, 1, 2}, {0, 0, 0.125, 0.25, 0.775, 0, 1, 0.25}, {0.5}),
    PriorMistake("no_size", "img_size: 9", "needs a min_size"),
    PriorMistake("no_image", "min_size: 2", "needs the image as a second bottom"),
    PriorMistake("unpaired_sizes", "min_size: [1, 2] max_size: 3", "one for each, or none"),
    PriorMistake("two_variances", "min_size: 1 variance: [1, 2]", "once, or 4 times"),
    PriorMistake("flat_boxes", "min_size: 1 aspect_ratio: 0", "aspect_ratio is 0"),
    PriorMistake("two_steps", "min_size: 1 step: 2 step_h: 2", "both step and step_h"),
    PriorMistake("half_a_size", "min_size: 1 img_h: 2", "img_w is 0"),
};
LAYER_TESTS(PriorBox, kPriorBoxCases);

std::string DetectionSettings(const std::string& fields) {
  return "detection_output_param { " + fields + " }";
}

/// One prior, 4 wide and 2 high, with variances of 1, 2, 0.5 and 0.25.
LayerCase DecodingCase(const std::string& name, const std::string& fields, const Values& offsets,
                       const Values& box) {
  return {.name = name,
          .settings = DetectionSettings("num_classes: 2 " + fields),
          .bottoms = {{.shape = {1, 4}, .values = offsets},
                      {.shape = {1, 2}, .values = {0.75, 0.25}},
                      {.shape = {1, 2, 4}, .values = {0, 1, 4, 3, 1, 2, 0.5, 0.25}}},
          .expected = {{0, 1, 0.25, box[0], box[1], box[2], box[3]}},
          .backward = false};
}

/// Three unmoved priors of height 1: A from 0 to 4, B from 1 to 5 and C from 2 to 6. B overlaps
/// each of the others by 3/5, and they overlap by 1/3. A row is its image, class, score and left.
LayerCase SuppressionCase(const std::string& name, const std::string& fields, const Values& scores,
                          const std::vector<Values>& rows) {
  const Index images = std::ssize(scores) / 6;
  Values priors = {0, 0, 4, 1, 1, 0, 5, 1, 2, 0, 6, 1};
  priors.resize(24, 1);
  Values expected;
  for (const Values& row : rows) {
    expected.insert(expected.end(), row.begin(), row.end());
    if (row.size() == 4) expected.insert(expected.end(), {0, row[3] + 4, 1});
  }
  return {.name = name,
          .settings = DetectionSettings("num_classes: 2 " + fields),
          .bottoms = {{.shape = {images, 12}, .values = Values(images * 12)},
                      {.shape = {images, 6}, .values = scores},
                      {.shape = {1, 2, 12}, .values = priors}},
          .expected = {expected},
          .backward = false};
}

constexpr double kNotAScore = std::numeric_limits<double>::quiet_NaN();

const LayerCase kDetectionOutputCases[] = {
    DecodingCase("corner", "", {1, 1, 2, -4}, {1, 3, 5, 2}),
    DecodingCase("corner_size", "code_type: CORNER_SIZE", {1, 1, 2, 4}, {4, 5, 8, 5}),
    DecodingCase("center_size", "code_type: CENTER_SIZE", {1, 1, 2 * std::numbers::ln2, 0},
                 {2, 5, 10, 7}),
    DecodingCase("variances_included", "variance_encoded_in_target: true", {1, 1, 2, 4},
                 {1, 2, 6, 7}),
    DecodingCase("clipped", "clip: true", {-1, -0.25, 0, 0}, {0, 0.5, 1, 1}),
    SuppressionCase("a_suppressed_box_suppresses_none", "nms_param { nms_threshold: 0.5 }",
                    {0, 9, 0, 8, 0, 7}, {{0, 1, 9, 0}, {0, 1, 7, 2}}),
    SuppressionCase("the_earlier_prior_wins_a_tie", "", {0, 5, 0, 5, 0, 5}, {{0, 1, 5, 0}}),
    SuppressionCase("top_k_counts_before_suppression", "nms_param { nms_threshold: 0.5 top_k: 2 }",
                    {0, 9, 0, 8, 0, 7}, {{0, 1, 9, 0}}),
    SuppressionCase("eta_tightens", "nms_param { nms_threshold: 0.7 eta: 0.5 }", {0, 9, 0, 8, 0, 7},
                    {{0, 1, 9, 0}, {0, 1, 7, 2}}),
    SuppressionCase("keep_top_k_spans_classes_in_each_image",
                    "background_label_id: -1 keep_top_k: 3 nms_param { nms_threshold: 0.5 }",
                    {1, 9, 0, 8, 2, 7, 0, 0, 3, 4, 0, 0},
                    {{0, 0, 2, 2}, {0, 1, 9, 0}, {0, 1, 7, 2}, {1, 0, 3, 1}, {1, 1, 4, 1}}),
    SuppressionCase("a_score_must_be_above_the_threshold", "confidence_threshold: 2",
                    {9, 2, 9, kNotAScore, 9, 3}, {{0, 1, 3, 2}}),
    SuppressionCase("nothing_found", "confidence_threshold: 2", Values(12, 1),
                    {{0, -1, -1, -1, -1, -1, -1}, {1, -1, -1, -1, -1, -1, -1}}),
    // More candidates than a device first makes room for.
    {.name = "a_box_for_each_class",
     .settings = DetectionSettings("num_classes: 5 share_location: false background_label_id: 2 "
                                   "code_type: CENTER_SIZE keep_top_k: 90 confidence_threshold: 0"),
     .bottoms = {{.shape = {3, 8020}}, {.shape = {3, 2005}}, {.shape = {1, 2, 1604}, .low = 0}},
     .backward = false},
    {.name = "no_classes",
     .bottoms = {{.shape = {1, 4}}, {.shape = {1, 2}}, {.shape = {1, 2, 4}}},
     .error = "needs num_classes"},
    {.name = "other_classes",
     .settings = DetectionSettings("num_classes: 3"),
     .bottoms = {{.shape = {1, 8}}, {.shape = {1, 4}}, {.shape = {1, 2, 8}}},
     .error = "the scores are 1x4, but 1 images with 2 priors need 3 for each prior"},
    {.name = "no_priors",
     .settings = DetectionSettings("num_classes: 2"),
     .bottoms = {{.shape = {1, 4}}, {.shape = {1, 2}}, {.shape = {1, 8}}},
     .error = "must be priors"},
};
LAYER_TESTS(DetectionOutput, kDetectionOutputCases);

TEST(PriorBoxTest, FollowsTheShapesAndOtherwiseLaunchesNothing) {
  REQUIRE_DEVICE();
  const auto net = MakeNet(
      InputText("x", {1, 1, 1, 1}) + InputText("image", {1, 1, 4, 4}) +
          LayerText("y", "PriorBox", "x image", "y", "prior_box_param { min_size: 2 variance: 1 }"),
      TEST);
  Context ctx(TestDevice(), DataType::kFloat);
  const auto forward = [&] {
    const Node& node = net->impl().graph().nodes.back();
    node.layer->RunReshape(node.bottoms, node.tops);
    node.layer->RunForward(ctx, node.bottoms, node.tops);
    return ValuesOf(BlobOf(*net, "y").data());
  };
  forward();
  BlobOf(*net, "y").data().SetZero();
  const Index launches = ctx.device()->statistics().launches;
  EXPECT_EQ(forward(), (Values{0.25, 0.25, 0.75, 0.75, 1, 1, 1, 1}));
  EXPECT_EQ(ctx.device()->statistics().launches, launches);
  BlobOf(*net, "image").Reshape({1, 1, 8, 2});
  EXPECT_EQ(forward(), (Values{0, 0.375, 1, 0.625, 1, 1, 1, 1}));
}

}  // namespace
}  // namespace caffe::testing
