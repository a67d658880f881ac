// tests/python/test_fork_layers.py compares Mask R-CNN's form with ONNX Runtime's.
#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

/// Pixel (i, j) is 10 i + j, so a bilinear sample tells where it was taken.
const BottomCase kPlaneOfPositions{.shape = {1, 1, 3, 4},
                                   .values = {0, 1, 2, 3, 10, 11, 12, 13, 20, 21, 22, 23}};

BottomCase AlignedRegions(const Values& rows) {
  return {.shape = {std::ssize(rows) / 5, 5}, .values = rows, .gradient = false};
}

/// More than a work-group looks at together. Some leave the image.
BottomCase ManyAlignedRegions() {
  Values rows = RandomValues(Index{70} * 5, 3, -2, 9);
  for (size_t i = 0; i < rows.size(); i += 5) rows[i] = static_cast<double>(i % 2);
  return AlignedRegions(rows);
}

const std::string kOneCell = "roi_align_param { pooled_h: 1 pooled_w: 1 }";

const LayerCase kRoiAlignCases[] = {
    {.name = "corners",
     .settings = "roi_pooling_param { pooled_h: 1 pooled_w: 2 spatial_scale: 0.5 }",
     .bottoms = {kPlaneOfPositions,
                 AlignedRegions({0, 2, 2, 7, 4, 0, 0.5, -1, 9, 6, 0, 3, 3, 3, 5})},
     .expected = {{5.5, 6.75, 8, 15.5, 16.75, 18, 0, 0, 0, 20, 21.875, 0, 0, 0, 0, 0, 0, 0}}},
    {.name = "padded_corners",
     .settings = "roi_pooling_param { pooled_h: 1 pooled_w: 1 pad_ratio: 0.25 }",
     .bottoms = {kPlaneOfPositions, AlignedRegions({0, 1.5, 1, 2.5, 2})},
     .expected = {{0.5, 2.5, 20.5, 22.5}}},
    {.name = "cell",
     .settings = kOneCell,
     .bottoms = {kPlaneOfPositions, AlignedRegions({0, 0.5, 0, 2.5, 0.25})},
     .expected = {{6.5}}},
    {.name = "many",
     .settings = "roi_align_param { pooled_h: 2 pooled_w: 3 spatial_scale: 0.75 aligned: true }",
     .bottoms = {{.shape = {2, 67, 5, 6}}, ManyAlignedRegions()},
     .finite_differences = false},
    {.name = "ratio",
     .settings = "roi_align_param { pooled_h: 2 pooled_w: 3 sampling_ratio: 2 }",
     .bottoms = {{.shape = {2, 8, 5, 6}}, AlignedRegions({1, 0.25, 1, 4.5, 6, 0, -2, -1, 3, 2})},
     .sixteen_bit = true},
    {.name = "no_image",
     .settings = kOneCell,
     .bottoms = {kPlaneOfPositions, AlignedRegions({1, 0, 0, 1, 1})},
     .error = "in image 1"},
    {.name = "huge",
     .settings = kOneCell,
     .bottoms = {kPlaneOfPositions, AlignedRegions({0, 0, 0, 1e9, 1})},
     .error = "region 0 is not finite, or"},
    {.name = "no_settings",
     .bottoms = {kPlaneOfPositions, AlignedRegions({0, 0, 0, 1, 1})},
     .error = "needs either"},
};
LAYER_TESTS(ROIAlign, kRoiAlignCases);

}  // namespace
}  // namespace caffe::testing
