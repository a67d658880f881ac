// Slices, padding, indexing and reductions.
#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

const LayerCase kStridedSliceCases[] = {
    {.name = "backwards",
     .settings = "strided_slice_param { start: -1 end: -99 step: -2 }",
     .bottoms = {{.shape = {5}, .values = {1, 2, 3, 4, 5}}},
     .expected = {{5, 3, 1}}},
    {.name = "of_images",
     .settings = "strided_slice_param { start: [1, 0] end: [3, 99] axis: [1, -1] step: [1, 2] }",
     .bottoms = {{.shape = {2, 4, 3, 5}}},
     .sixteen_bit = true},
    {.name = "end_from_a_bottom",
     .settings = "strided_slice_param { start: 1 }",
     .bottoms = {{.shape = {4}, .values = {1, 2, 3, 4}},
                 {.shape = {1}, .values = {3}, .classes = 4}},
     .expected = {{2, 3}}},
    {.name = "no_step",
     .settings = "strided_slice_param { start: 0 end: 1 step: 0 }",
     .bottoms = {{.shape = {4}}},
     .error = "step of 0"},
};
LAYER_TESTS(StridedSlice, kStridedSliceCases);

const LayerCase kPadCases[] = {
    {.name = "crops_and_fills",
     .settings = "pad_param { pad: [-1, 2] value: 9 }",
     .bottoms = {{.shape = {3}, .values = {1, 2, 3}}},
     .expected = {{2, 3, 9, 9}}},
    {.name = "reflects_twice",
     .settings = "pad_param { pad: [4, 1] mode: REFLECT }",
     .bottoms = {{.shape = {3}, .values = {1, 2, 3}}},
     .expected = {{1, 2, 3, 2, 1, 2, 3, 2}}},
    {.name = "edges_of_images",
     .settings = "pad_param { pad: [1, 2, 0, 1] axis: [2, 3] mode: EDGE }",
     .bottoms = {{.shape = {2, 4, 3, 2}}},
     .sixteen_bit = true},
};
LAYER_TESTS(Pad, kPadCases);

const LayerCase kDepthToSpaceCases[] = {
    {.name = "pixel_shuffle",
     .settings = "depth_to_space_param { mode: CRD }",
     .bottoms = {{.shape = {1, 8, 1, 1}, .values = {0, 1, 2, 3, 4, 5, 6, 7}}},
     .expected = {{0, 1, 2, 3, 4, 5, 6, 7}}},
    {.name = "images", .bottoms = {{.shape = {2, 8, 3, 2}}}},
};
LAYER_TESTS(DepthToSpace, kDepthToSpaceCases);

const LayerCase kGatherCases[] = {
    {.name = "repeated_and_negative",
     .settings = "gather_param { axis: 1 }",
     .bottoms = {{.shape = {2, 3}, .values = {1, 2, 3, 4, 5, 6}},
                 {.shape = {3}, .values = {2, -1, 0}, .classes = 3}},
     .expected = {{3, 3, 1, 6, 6, 4}},
     .sixteen_bit = true},
    {.name = "many_picks_of_few_rows",
     .settings = "gather_param { axis: 1 }",
     .bottoms = {{.shape = {2, 3, 4}}, {.shape = {300}, .classes = 3}}},
    {.name = "out_of_range",
     .bottoms = {{.shape = {3}}, {.shape = {1}, .values = {3}, .classes = 4}},
     .error = "index 3 is not in [-3, 3)"},
};
LAYER_TESTS(Gather, kGatherCases);

const LayerCase kGatherElementsCases[] = {
    {.name = "fewer_than_the_data",
     .settings = "gather_param { axis: 1 }",
     .bottoms = {{.shape = {3, 4, 3}}, {.shape = {2, 5, 2}, .classes = 4}}},
    {.name = "many_picks", .bottoms = {{.shape = {5, 3}}, {.shape = {200, 3}, .classes = 5}}}};
LAYER_TESTS(GatherElements, kGatherElementsCases);

const LayerCase kGatherNDCases[] = {
    {.name = "in_batches",
     .settings = "gather_param { batch_axes: 1 }",
     .bottoms = {{.shape = {2, 3, 3, 2}}, {.shape = {2, 4, 2}, .classes = 3}}},
    {.name = "one_coordinate_too_large",
     .bottoms = {{.shape = {3, 3}}, {.shape = {1, 2}, .values = {0, 3}, .classes = 4}},
     .error = "is not in"},
};
LAYER_TESTS(GatherND, kGatherNDCases);

LayerCase ScatterCase(const std::string& reduction, const Values& indices, const Values& expected) {
  return {.name = reduction,
          .settings = "scatter_param { reduction: " + reduction + " }",
          .bottoms = {{.shape = {3}, .values = {1, 2, 3}},
                      {.shape = {2}, .values = indices, .classes = 3},
                      {.shape = {2}, .values = {5, -4}}},
          .expected = {expected}};
}

const LayerCase kScatterCases[] = {ScatterCase("NONE", {2, 0}, {-4, 2, 5}),
                                   ScatterCase("ADD", {1, 1}, {1, 3, 3}),
                                   ScatterCase("MAX", {0, 2}, {5, 2, 3})};
LAYER_TESTS(ScatterElements, kScatterCases);

LayerCase ReduceCase(const std::string& operation, const Values& expected) {
  return {.name = operation,
          .settings = "reduce_param { axis: -1 operation: " + operation + " }",
          .bottoms = {{.shape = {2, 3}, .values = {2, 0.25, -4, 1, 3, 0}}},
          .expected = {expected}};
}

const LayerCase kReduceCases[] = {
    ReduceCase("MAX", {2, 3}),
    ReduceCase("PROD", {-2, 0}),
    ReduceCase("LOG_SUM_EXP", {2.16233359, 3.16984602}),
    {.name = "axes_apart",
     .settings = "reduce_param { operation: L2 axis: [0, 2] }",
     .bottoms = {{.shape = {2, 3, 70}}}},
    {.name = "pixels",
     .settings = "reduce_param { operation: MEAN axis: [2, 3] keep_axes: false }",
     .bottoms = {{.shape = {2, 4, 3, 5}}}},
    {.name = "channels",
     .settings = "reduce_param { axis: 1 }",
     .bottoms = {{.shape = {2, 4, 3, 5}}},
     .sixteen_bit = true},
    {.name = "first_of_equals",
     .settings = "reduce_param { operation: ARG_MIN axis: 0 }",
     .bottoms = {{.shape = {4}, .values = {2, 1, 1, 3}}},
     .expected = {{1}},
     .backward = false},
};
LAYER_TESTS(Reduce, kReduceCases);

const LayerCase kLogSoftmaxCases[] = {{.name = "far_apart",
                                       .bottoms = {{.shape = {2, 2}, .values = {0, 200, 1, 1}}},
                                       .expected = {{-200, 0, -0.693147181, -0.693147181}}}};
LAYER_TESTS(LogSoftmax, kLogSoftmaxCases);

const LayerCase kCumSumCases[] = {
    {.name = "exclusive_and_reversed",
     .settings = "cum_sum_param { axis: 0 exclusive: true reverse: true }",
     .bottoms = {{.shape = {3, 1}, .values = {1, 2, 4}}},
     .expected = {{6, 4, 0}}}};
LAYER_TESTS(CumSum, kCumSumCases);

const LayerCase kTopKCases[] = {
    {.name = "smallest",
     .settings = "top_k_param { k: 2 largest: false }",
     .bottoms = {{.shape = {1, 4}, .values = {3, -1, 7, 0.5}}},
     .tops = 2,
     .expected = {{-1, 0.5}, {1, 3}}},
    {.name = "too_many",
     .settings = "top_k_param { k: 5 }",
     .bottoms = {{.shape = {4}}},
     .tops = 2,
     .error = "5 of the 4"},
};
LAYER_TESTS(TopK, kTopKCases);

}  // namespace
}  // namespace caffe::testing
