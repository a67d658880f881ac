#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

const LayerCase kPReLUCases[] = {
    {.name = "starts_at_a_quarter",
     .bottoms = {{.shape = {1, 3}, .values = {-4, 2, -1}}},
     .expected = {{-1, 2, -0.25}}},
    {.name = "slope_for_each_channel",
     .settings = "blobs { shape { dim: 2 } data: [0.5, -2] }",
     .bottoms = {{.shape = {1, 2, 2}, .values = {-4, 2, -1, 3}}},
     .expected = {{-2, 2, 2, 3}},
     .in_place = true},
    {.name = "images",
     .settings = "prelu_param { filler { type: 'gaussian' } }",
     .bottoms = {{.shape = {2, 8, 3, 3}}},
     .in_place = true,
     .sixteen_bit = true},
    {.name = "shared_over_five_axes",
     .settings = "prelu_param { channel_shared: true }",
     .bottoms = {{.shape = {2, 3, 2, 3, 2}}},
     .in_place = true},
    {.name = "empty_batch", .bottoms = {{.shape = {0, 3}}}},
    {.name = "one_axis", .bottoms = {{.shape = {3}}}, .error = "at least 2 axes"},
};
LAYER_TESTS(PReLU, kPReLUCases);

}  // namespace
}  // namespace caffe::testing
