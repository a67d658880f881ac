#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

const BottomCase kTwoByThree = {.shape = {2, 3}, .values = {1, 2, 3, 4, 5, 6}};
const BottomCase kThreeByTwo = {.shape = {3, 2}, .values = {1, 2, 3, 4, 5, 6}};

const LayerCase kSliceCases[] = {
    {.name = "at_a_point",
     .settings = "slice_param { slice_point: 1 }",
     .bottoms = {kTwoByThree},
     .tops = 2,
     .expected = {{1, 4}, {2, 3, 5, 6}}},
    {.name = "evenly",
     .settings = "slice_param { slice_dim: 0 }",
     .bottoms = {kTwoByThree},
     .tops = 2,
     .expected = {{1, 2, 3}, {4, 5, 6}}},
    {.name = "one_top", .bottoms = {kTwoByThree}, .expected = {{1, 2, 3, 4, 5, 6}}},
    {.name = "vectors_of_channels",
     .bottoms = {{.shape = {2, 16, 3, 1}}},
     .tops = 2,
     .sixteen_bit = true},
    {.name = "last_axis",
     .settings = "slice_param { axis: -1 slice_point: 2 slice_point: 3 }",
     .bottoms = {{.shape = {2, 3, 2, 5}}},
     .tops = 3},
    {.name = "uneven",
     .bottoms = {kTwoByThree},
     .tops = 2,
     .error = "does not divide evenly among 2 tops"},
    {.name = "too_few_points",
     .settings = "slice_param { slice_point: 1 }",
     .bottoms = {kTwoByThree},
     .tops = 3,
     .error = "3 tops need 2 values"},
    {.name = "point_outside",
     .settings = "slice_param { slice_point: 4 }",
     .bottoms = {kTwoByThree},
     .tops = 2,
     .error = "slice_point 4 must be above 0 and at most 3"},
};
LAYER_TESTS(Slice, kSliceCases);

const LayerCase kCropCases[] = {
    {.name = "offset_for_each_axis",
     .settings = "crop_param { axis: 0 offset: 1 offset: 1 }",
     .bottoms = {kTwoByThree, {.shape = {1, 2}}},
     .expected = {{5, 6}}},
    {.name = "one_column",
     .settings = "crop_param { axis: -1 offset: 2 }",
     .bottoms = {kTwoByThree, {.shape = {7, 1}}},
     .expected = {{3, 6}}},
    {.name = "images",
     .settings = "crop_param { offset: 1 }",
     .bottoms = {{.shape = {2, 8, 4, 3}}, {.shape = {1, 1, 2, 2}}},
     .sixteen_bit = true},
    {.name = "five_axes",
     .settings = "crop_param { axis: 0 }",
     .bottoms = {{.shape = {3, 3, 3, 3, 3}}, {.shape = {2, 2, 2, 2, 2}}}},
    {.name = "outside",
     .settings = "crop_param { axis: 1 offset: 2 }",
     .bottoms = {kTwoByThree, {.shape = {2, 2}}},
     .error = "2 entries from offset 2 on do not fit"},
    {.name = "too_many_offsets",
     .settings = "crop_param { axis: 1 offset: 0 offset: 0 }",
     .bottoms = {kTwoByThree, kTwoByThree},
     .error = "2 values of offset for 1 cropped axes"},
};
LAYER_TESTS(Crop, kCropCases);

const LayerCase kTileCases[] = {
    {.name = "channels",
     .settings = "tile_param { tiles: 2 }",
     .bottoms = {kTwoByThree},
     .expected = {{1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6}}},
    {.name = "single_column",
     .settings = "tile_param { tiles: 3 }",
     .bottoms = {{.shape = {2, 1}, .values = {1, 2}}},
     .expected = {{1, 1, 1, 2, 2, 2}}},
    {.name = "image_rows",
     .settings = "tile_param { axis: 2 tiles: 3 }",
     .bottoms = {{.shape = {2, 8, 2, 1}}},
     .sixteen_bit = true},
    {.name = "image_channels",
     .settings = "tile_param { tiles: 2 }",
     .bottoms = {{.shape = {2, 3, 3, 1}}}},
    {.name = "no_tiles", .bottoms = {kTwoByThree}, .error = "at least 1"},
};
LAYER_TESTS(Tile, kTileCases);

const LayerCase kFlattenCases[] = {
    {.name = "keeps_the_order",
     .bottoms = {{.shape = {1, 2, 3}, .values = {1, 2, 3, 4, 5, 6}}},
     .expected = {{1, 2, 3, 4, 5, 6}},
     .sixteen_bit = true},
    {.name = "inner_axes",
     .settings = "flatten_param { axis: 2 }",
     .bottoms = {{.shape = {2, 3, 2, 2}}}},
    {.name = "backwards",
     .settings = "flatten_param { axis: 2 end_axis: 0 }",
     .bottoms = {{.shape = {2, 3, 2}}},
     .error = "comes before axis"},
};
LAYER_TESTS(Flatten, kFlattenCases);

const LayerCase kReshapeCases[] = {
    {.name = "keeps_the_order",
     .settings = "reshape_param { shape { dim: 0 dim: -1 dim: 2 } }",
     .bottoms = {{.shape = {1, 2, 3}, .values = {1, 2, 3, 4, 5, 6}}},
     .expected = {{1, 2, 3, 4, 5, 6}}},
    {.name = "empty_batch",
     .settings = "reshape_param { shape { dim: 0 dim: -1 } }",
     .bottoms = {{.shape = {0, 2, 3}}}},
    {.name = "other_count",
     .settings = "reshape_param { shape { dim: 4 dim: -1 } }",
     .bottoms = {kTwoByThree},
     .error = "cannot take the shape 4x-1"},
    {.name = "two_unknowns",
     .settings = "reshape_param { shape { dim: -1 dim: -1 } }",
     .bottoms = {kTwoByThree},
     .error = "only one can be inferred"},
    {.name = "nothing_to_copy",
     .settings = "reshape_param { shape { dim: 2 dim: 3 dim: 0 } }",
     .bottoms = {kTwoByThree},
     .error = "dim: 0 copies axis 2"},
    {.name = "range_outside",
     .settings = "reshape_param { axis: 1 num_axes: 2 }",
     .bottoms = {kTwoByThree},
     .error = "not a range"},
};
LAYER_TESTS(Reshape, kReshapeCases);

BottomCase Choice(const Values& values) {
  return {.shape = {std::ssize(values)}, .values = values, .gradient = false};
}

const LayerCase kBatchReindexCases[] = {
    {.name = "repeats_and_omits",
     .bottoms = {kThreeByTwo, Choice({2, 0, 2, 2})},
     .expected = {{5, 6, 1, 2, 5, 6, 5, 6}}},
    {.name = "images", .bottoms = {{.shape = {3, 4, 2, 1}}, Choice({1, 1})}, .sixteen_bit = true},
    {.name = "index_outside",
     .bottoms = {kThreeByTwo, Choice({0, 3})},
     .error = "index 3 is not in [0, 3)"},
    {.name = "matrix_of_indices",
     .bottoms = {kThreeByTwo, kThreeByTwo},
     .error = "must have one axis"},
};
LAYER_TESTS(BatchReindex, kBatchReindexCases);

const LayerCase kFilterCases[] = {
    {.name = "two_bottoms",
     .bottoms = {kThreeByTwo, {.shape = {3}, .values = {7, 8, 9}}, Choice({-1, 0, 0.5})},
     .tops = 2,
     .expected = {{1, 2, 5, 6}, {7, 9}}},
    {.name = "nothing_passes", .bottoms = {kThreeByTwo, Choice({0, 0, 0})}, .expected = {Values{}}},
    {.name = "short_selector",
     .bottoms = {kThreeByTwo, Choice({1, 1})},
     .error = "the selector has 2 values"},
    {.name = "wide_selector",
     .bottoms = {kThreeByTwo, kThreeByTwo},
     .error = "one value for each entry"},
    {.name = "too_many_tops",
     .bottoms = {kThreeByTwo, Choice({1, 1, 1})},
     .tops = 2,
     .error = "there are 2 tops"},
};
LAYER_TESTS(Filter, kFilterCases);

const LayerCase kParameterCases[] = {
    {.name = "starts_at_zero",
     .settings = "parameter_param { shape { dim: 2 dim: 2 } }",
     .expected = {{0, 0, 0, 0}}},
    {.name = "given_values",
     .settings =
         "parameter_param { shape { dim: 4 } } blobs { shape { dim: 4 } data: [1, 2, 3, 4] }",
     .expected = {{1, 2, 3, 4}}},
};
LAYER_TESTS(Parameter, kParameterCases);

}  // namespace
}  // namespace caffe::testing
