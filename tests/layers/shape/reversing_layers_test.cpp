#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

const BottomCase kNumberedPlanes{.shape = {1, 2, 2, 2}, .values = {1, 2, 3, 4, 5, 6, 7, 8}};

const LayerCase kReverseCases[] = {
    {.name = "steps",
     .bottoms = {{.shape = {3, 2}, .values = {1, 2, 3, 4, 5, 6}}},
     .expected = {{5, 6, 3, 4, 1, 2}}},
    {.name = "channels",
     .settings = "reverse_param { axis: -3 }",
     .bottoms = {kNumberedPlanes},
     .expected = {{5, 6, 7, 8, 1, 2, 3, 4}}},
    {.name = "empty", .bottoms = {{.shape = {0, 2}}}},
};
LAYER_TESTS(Reverse, kReverseCases);

const LayerCase kFlipCases[] = {
    {.name = "width", .bottoms = {kNumberedPlanes}, .expected = {{2, 1, 4, 3, 6, 5, 8, 7}}},
    {.name = "both",
     .settings = "flip_param { flip_height: true }",
     .bottoms = {kNumberedPlanes},
     .expected = {{4, 3, 2, 1, 8, 7, 6, 5}}},
};
LAYER_TESTS(Flip, kFlipCases);

const LayerCase kCropCenterCases[] = {
    {.name = "margins",
     .settings = "crop_center_param { crop_size: [0, 1] }",
     .bottoms = {{.shape = {2, 4}, .values = kNumberedPlanes.values}},
     .expected = {{2, 3, 6, 7}}},
    {.name = "nothing_left",
     .settings = "crop_center_param { crop_size: [0, 0, 1, 0] }",
     .bottoms = {kNumberedPlanes},
     .error = "leaves nothing of axis 2"},
    {.name = "too_few",
     .settings = "crop_center_param { crop_size: 1 }",
     .bottoms = {kNumberedPlanes},
     .error = "one for each axis"},
};
LAYER_TESTS(CropCenter, kCropCenterCases);

}  // namespace
}  // namespace caffe::testing
