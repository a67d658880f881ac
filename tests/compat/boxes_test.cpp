#include <gtest/gtest.h>

#include "caffe/util/bbox_util.hpp"
#include "support/errors.hpp"
#include "support/tensors.hpp"

namespace caffe::testing {
namespace {

NormalizedBBox BoxAt(float xmin, float ymin, float xmax, float ymax) {
  NormalizedBBox box;
  box.set_xmin(xmin);
  box.set_ymin(ymin);
  box.set_xmax(xmax);
  box.set_ymax(ymax);
  return box;
}

::testing::AssertionResult LiesAt(const NormalizedBBox& box, const Values& corners) {
  return AllClose(Values{box.xmin(), box.ymin(), box.xmax(), box.ymax()}, corners, 1e-6);
}

TEST(BoxesTest, OverlapsCountPixelsOnlyWhenAsked) {
  EXPECT_FLOAT_EQ(JaccardOverlap(BoxAt(0, 0, 2, 2), BoxAt(1, 1, 3, 3)), 1.0F / 7);
  EXPECT_FLOAT_EQ(JaccardOverlap(BoxAt(0, 0, 2, 2), BoxAt(1, 1, 3, 3), false), 4.0F / 14);
  EXPECT_EQ(JaccardOverlap(BoxAt(0, 0, 2, 2), BoxAt(5, 5, 6, 6), false), 0);
  EXPECT_FLOAT_EQ(BBoxCoverage(BoxAt(0, 0, 2, 2), BoxAt(1, 1, 9, 9)), 0.25F);
}

TEST(BoxesTest, ABoxGoesIntoAFrameAndOutToAnImage) {
  const NormalizedBBox frame = BoxAt(0.5, 0, 1, 0.5);
  NormalizedBBox box;
  ASSERT_TRUE(ProjectBBox(frame, BoxAt(0.25, 0.125, 0.75, 0.25), &box));
  EXPECT_TRUE(LiesAt(box, {0, 0.25, 0.5, 0.5}));
  LocateBBox(frame, box, &box);
  EXPECT_TRUE(LiesAt(box, {0.5, 0.125, 0.75, 0.25}));
  EXPECT_FALSE(ProjectBBox(frame, BoxAt(0, 0, 0.5, 1), &box));

  ResizeParameter resize;
  resize.set_resize_mode(ResizeParameter::FIT_LARGE_SIZE_AND_PAD);
  resize.set_height(10);
  resize.set_width(10);
  OutputBBox(BoxAt(0, 0.25, 0.5, 0.5), {100, 200}, true, resize, &box);
  EXPECT_TRUE(LiesAt(box, {0, 0, 100, 50}));
}

TEST(BoxesTest, EachCodeHasItsOffsetsAndDecodesThem) {
  const NormalizedBBox prior = BoxAt(0, 0, 0.5, 0.25);
  const std::vector<float> variances = {0.5, 0.5, 0.25, 0.25};
  const std::pair<CodeType, Values> codes[] = {
      {PriorBoxParameter::CORNER, {0.5, 0.5, 3, 1}},
      {PriorBoxParameter::CORNER_SIZE, {1, 2, 6, 4}},
      {PriorBoxParameter::CENTER_SIZE, {2, 2, 4 * std::log(2), 0}}};
  for (const auto& [code, offsets] : codes) {
    NormalizedBBox box = BoxAt(0.25, 0.25, 1.25, 0.5);
    EncodeBBox(prior, variances, code, false, box, &box);
    EXPECT_TRUE(LiesAt(box, offsets)) << code;
    DecodeBBox(prior, variances, code, false, true, box, &box);
    EXPECT_TRUE(LiesAt(box, {0.25, 0.25, 1, 0.5})) << code;
  }
}

TEST(BoxesTest, SuppressionAndMatchingGoFromTheBestDown) {
  const std::vector boxes = {BoxAt(0, 0, 4, 1), BoxAt(0, 0, 5, 1), BoxAt(4, 0, 6, 1),
                             BoxAt(8, 0, 9, 1)};
  std::vector<int> chosen;
  ApplyNMSFast(boxes, {0.8F, 0.9F, 0.7F, 0.1F}, 0.2F, 0.5F, 1, -1, &chosen);
  EXPECT_EQ(chosen, (std::vector{1, 2}));

  const std::vector truth = {BoxAt(5, 0, 7, 1), BoxAt(0, 0, 5, 1)};
  std::vector<float> overlaps;
  MatchBBox(truth, boxes, -1, MultiBoxLossParameter::BIPARTITE, 0.5F, false, &chosen, &overlaps);
  EXPECT_EQ(chosen, (std::vector{-1, 1, 0, -1}));
  MatchBBox(truth, boxes, -1, MultiBoxLossParameter::PER_PREDICTION, 0.5F, false, &chosen,
            &overlaps);
  EXPECT_EQ(chosen, (std::vector{1, 1, 0, -1}));
  EXPECT_EQ(overlaps, (std::vector<float>{0.8F, 1, 1.0F / 3, 0}));
}

TEST(BoxesTest, TrueBoxesComeFromTheirRows) {
  const float rows[] = {0, 2, 0, 1, 2,       3, 4, 0, /**/ 0, 1, 0, 0,
                        0, 1, 1, 1, /**/ -1, 0, 0, 0, 0,      0, 0, 0};
  std::map<int, LabelBBox> boxes;
  GetGroundTruth(rows, 3, 0, false, &boxes);
  ASSERT_EQ(boxes.size(), 1);
  ASSERT_EQ(boxes[0].size(), 1);
  EXPECT_TRUE(LiesAt(boxes[0][2].at(0), {1, 2, 3, 4}));
  EXPECT_ERROR(GetGroundTruth(rows, 3, 2, false, &boxes), "the background");
}

TEST(BoxesTest, EachAveragePrecisionHasItsValue) {
  // In order: a miss and two hits, of four objects.
  const std::vector<std::pair<float, int>> hits = {{0.7F, 1}, {0.9F, 0}, {0.8F, 1}};
  const std::vector<std::pair<float, int>> misses = {{0.7F, 0}, {0.9F, 1}, {0.8F, 0}};
  const std::pair<std::string, double> versions[] = {
      {"Integral", (1.0 / 2 + 2.0 / 3) / 4}, {"MaxIntegral", 1.0 / 3}, {"11point", 4.0 / 11}};
  for (const auto& [version, expected] : versions) {
    std::vector<float> precisions;
    std::vector<float> recalls;
    float found = 0;
    ComputeAP(hits, 4, misses, version, &precisions, &recalls, &found);
    EXPECT_NEAR(found, expected, 1e-6) << version;
  }
}

}  // namespace
}  // namespace caffe::testing
