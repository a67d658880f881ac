#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

const LayerCase kLayerNormCases[] = {
    {.name = "rows",
     .settings = "layer_norm_param { eps: 0 }",
     .bottoms = {{.shape = {1, 4}, .values = {1001, 1003, 1003, 1001}}},
     .expected = {{-1, 1, 1, -1}},
     .finite_differences = false},
    {.name = "long_rows",
     .settings = "layer_norm_param { axis: 1 }",
     .bottoms = {{.shape = {3, 20, 14}}},
     .in_place = true,
     .sixteen_bit = true},
    {.name = "rows_beyond_the_registers",
     .bottoms = {{.shape = {2, 4100}}},
     .finite_differences = false},
    {.name = "more_rows_than_groups",
     .bottoms = {{.shape = {1601, 4}}},
     .finite_differences = false},
    {.name = "no_factors",
     .settings = "layer_norm_param { scale_term: false }",
     .bottoms = {{.shape = {2, 3, 4}}}},
};
LAYER_TESTS(LayerNorm, kLayerNormCases);

const LayerCase kRmsNormCases[] = {{.name = "rows",
                                    .settings = "layer_norm_param { eps: 0 }",
                                    .bottoms = {{.shape = {1, 4}, .values = {0, 6, 0, -8}}},
                                    .expected = {{0, 1.2, 0, -1.6}}}};
LAYER_TESTS(RMSNorm, kRmsNormCases);

const LayerCase kGroupNormCases[] = {
    {.name = "pairs",
     .settings = "group_norm_param { group: 2 eps: 0 }",
     .bottoms = {{.shape = {1, 4, 2}, .values = {0, 0, 2, 2, 1, 5, 5, 1}}},
     .expected = {{-1, -1, 1, 1, -1, 1, 1, -1}}},
    {.name = "misfit",
     .settings = "group_norm_param { group: 3 }",
     .bottoms = {{.shape = {1, 4, 2}}},
     .error = "does not divide"},
};
LAYER_TESTS(GroupNorm, kGroupNormCases);

const LayerCase kInstanceNormCases[] = {{.name = "images", .bottoms = {{.shape = {2, 4, 3, 5}}}}};
LAYER_TESTS(InstanceNorm, kInstanceNormCases);

}  // namespace
}  // namespace caffe::testing
