#include <cmath>

#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

const LayerCase kSoftmaxOhemCases[] = {
    {.name = "each_term",
     .settings = "loss_param { ignore_label: -1 normalization: PRE_FIXED pre_fixed_normalizer: 8 }",
     .bottoms = {{.shape = {3, 2}, .values = {0, std::log(3), 5, 5, 1, 1}},
                 {.shape = {3}, .values = {0, -1, 1}, .gradient = false}},
     .tops = 3,
     .expected = {{std::log(8) / 8},
                  {0.25, 0.75, 0.5, 0.5, 0.5, 0.5},
                  {std::log(4), 0, std::log(2)}}},
    {.name = "fractional_divisor",
     .settings = "loss_param { normalization: PRE_FIXED pre_fixed_normalizer: 2.5 }",
     .bottoms = {{.shape = {3, 2}}, {.shape = {3}, .classes = 2}},
     .error = "a whole number"},
};
LAYER_TESTS(SoftmaxWithLossOHEM, kSoftmaxOhemCases);

const LayerCase kSmoothL1OhemCases[] = {
    {.name = "each_position",
     .bottoms = {{.shape = {1, 2, 1, 2}, .values = {0.5, 3, -2, 7}},
                 {.shape = {1, 2, 1, 2}, .values = {0, 0, 0, 0}},
                 {.shape = {1, 2, 1, 2}, .values = {1, 1, 2, 0}, .gradient = false}},
     .tops = 2,
     .expected = {{6.125 / 2}, {3.625, 2.5}}},
};
LAYER_TESTS(SmoothL1LossOHEM, kSmoothL1OhemCases);

const LayerCase kBoxAnnotatorCases[] = {
    {.name = "hardest_of_each_image",
     .settings = "box_annotator_ohem_param { roi_per_img: 2 }",
     .bottoms = {{.shape = {4, 5},
                  .values = {0, 9, 9, 9, 9, 1, 9, 9, 9, 9, 0, 9, 9, 9, 9, 0, 9, 9, 9, 9}},
                 {.shape = {4}, .values = {3, 0.5, 1, 2}},
                 {.shape = {4}, .values = {5, 6, 7, 8}},
                 {.shape = {4, 2}, .values = {1, 2, 3, 4, 5, 6, 7, 8}}},
     .tops = 2,
     .expected = {{5, 6, -1, 8}, {1, 2, 3, 4, 0, 0, 7, 8}},
     .finite_differences = false},
    {.name = "too_few_losses",
     .settings = "box_annotator_ohem_param { roi_per_img: 2 }",
     .bottoms = {{.shape = {4, 5}}, {.shape = {3}}, {.shape = {4}}, {.shape = {4, 2}}},
     .tops = 2,
     .error = "need 4x1x1x1"},
};
LAYER_TESTS(BoxAnnotatorOHEM, kBoxAnnotatorCases);

}  // namespace
}  // namespace caffe::testing
