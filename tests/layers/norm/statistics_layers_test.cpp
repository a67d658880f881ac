#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

/// Sums of means {2, -4} and of variances {6, 30}, with a weight of 2.
const std::string kStoredStatistics =
    "batch_norm_param { eps: 1 use_global_stats: true } "
    "blobs { shape { dim: 2 } data: [2, -4] } blobs { shape { dim: 2 } data: [6, 30] } "
    "blobs { shape { dim: 1 } data: 2 }";

const LayerCase kBatchNormCases[] = {
    {.name = "batch_statistics",
     .settings = "phase: TRAIN batch_norm_param { eps: 0 }",
     .bottoms = {{.shape = {2, 2}, .values = {1, 10, 3, 2}}},
     .expected = {{-1, 1, 1, -1}},
     .backward = false},
    {.name = "stored_statistics",
     .settings = kStoredStatistics,
     .bottoms = {{.shape = {1, 2, 2}, .values = {3, 0, 2, -10}}},
     .expected = {{1, -0.5, 1, -2}},
     .in_place = true},
    {.name = "nothing_stored_yet",
     .settings = "phase: TEST batch_norm_param { eps: 0.25 }",
     .bottoms = {{.shape = {2, 1}, .values = {1, -3}}},
     .expected = {{2, -6}}},
    {.name = "images",
     .settings = "phase: TRAIN",
     .bottoms = {{.shape = {2, 8, 3, 3}, .low = -1, .high = 3}},
     .in_place = true,
     .sixteen_bit = true},
    {.name = "five_axes", .settings = "phase: TRAIN", .bottoms = {{.shape = {2, 3, 2, 3, 2}}}},
    {.name = "one_axis", .settings = "phase: TRAIN", .bottoms = {{.shape = {7}}}},
    {.name = "empty_batch", .settings = "phase: TRAIN", .bottoms = {{.shape = {0, 3, 2, 2}}}},
};
LAYER_TESTS(BatchNorm, kBatchNormCases);

const BottomCase kTwoPlanes{.shape = {1, 2, 2}, .values = {1, 3, 8, 4}};

const LayerCase kMVNCases[] = {
    {.name = "epsilon_outside_the_root",
     .settings = "mvn_param { eps: 3 }",
     .bottoms = {kTwoPlanes},
     .expected = {{-0.25, 0.25, 0.4, -0.4}},
     .finite_differences = false},
    {.name = "mean_only_across_channels",
     .settings = "mvn_param { normalize_variance: false across_channels: true }",
     .bottoms = {kTwoPlanes},
     .expected = {{-3, -1, 4, 0}}},
    {.name = "constant_plane",
     .bottoms = {{.shape = {1, 2, 2}, .values = {0.3, 0.3, 1, 2}}},
     .expected = {{0, 0, -1, 1}},
     .backward = false},
    {.name = "images", .bottoms = {{.shape = {2, 3, 3, 5}}}, .in_place = true},
    {.name = "across_channels",
     .settings = "mvn_param { across_channels: true }",
     .bottoms = {{.shape = {2, 3, 3, 5}}}},
    {.name = "one_image_across_channels",
     .settings = "mvn_param { across_channels: true }",
     .bottoms = {{.shape = {1, 3, 3, 5}}}},
};
LAYER_TESTS(MVN, kMVNCases);

const LayerCase kLRNCases[] = {
    {.name = "across_channels",
     .settings = "lrn_param { local_size: 3 alpha: 3 beta: 1 k: 2 }",
     .bottoms = {{.shape = {1, 3, 1, 1}, .values = {1, 2, -3}}},
     .expected = {{1.0 / 7, 2.0 / 16, -3.0 / 15}}},
    {.name = "within_a_channel_ignores_k",
     .settings = "lrn_param { local_size: 3 alpha: 9 beta: 1 k: 2 norm_region: WITHIN_CHANNEL }",
     .bottoms = {{.shape = {1, 1, 1, 3}, .values = {1, 2, -3}}},
     .expected = {{1.0 / 6, 2.0 / 15, -3.0 / 14}}},
    {.name = "vectors_of_channels", .bottoms = {{.shape = {2, 24, 2, 3}}}, .sixteen_bit = true},
    {.name = "odd_channels", .bottoms = {{.shape = {2, 7, 2, 3}}}},
    {.name = "within_images",
     .settings = "lrn_param { norm_region: WITHIN_CHANNEL }",
     .bottoms = {{.shape = {2, 3, 4, 7}}}},
    {.name = "even_size",
     .settings = "lrn_param { local_size: 4 }",
     .bottoms = {{.shape = {1, 1, 1, 1}}},
     .error = "local_size is 4"},
    {.name = "two_axes", .bottoms = {{.shape = {2, 3}}}, .error = "must have 4 axes"},
};
LAYER_TESTS(LRN, kLRNCases);

}  // namespace
}  // namespace caffe::testing
