// Arithmetic that broadcasts, and the functions that ONNX's node tests check only forward.
#include <cmath>

#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

const LayerCase kBroadcastCases[] = {
    {.name = "row_and_column",
     .bottoms = {{.shape = {2, 1}, .values = {2, -3}}, {.shape = {3}, .values = {1, 10, 100}}},
     .expected = {{2, 20, 200, -3, -30, -300}}},
    {.name = "gate_of_images",
     .bottoms = {{.shape = {2, 4, 3, 5}}, {.shape = {2, 4, 1, 1}}},
     .sixteen_bit = true},
    {.name = "weight_of_tokens", .bottoms = {{.shape = {2, 3, 4}}, {.shape = {3, 1}}}},
    {.name = "axes_apart", .bottoms = {{.shape = {2, 1, 1, 4}}, {.shape = {3, 5, 1}}}},
    {.name = "empty", .bottoms = {{.shape = {0, 3}}, {.shape = {3}}}},
    {.name = "misfit", .bottoms = {{.shape = {2, 3}}, {.shape = {2}}}, .error = "do not broadcast"},
};
LAYER_TESTS(Mul, kBroadcastCases);

const LayerCase kQuotientCases[] = {
    {.name = "of_a_number",
     .settings = "operand_param { first: 6 }",
     .bottoms = {{.shape = {2}, .values = {2, -4}}},
     .expected = {{3, -1.5}}},
    {.name = "two_numbers",
     .settings = "operand_param { first: 6 second: 1 }",
     .bottoms = {{.shape = {2}}},
     .error = "one must be the bottom"},
};
LAYER_TESTS(Div, kQuotientCases);

const LayerCase kPowerOfBlobsCases[] = {
    {.name = "both_learn", .bottoms = {{.shape = {6}, .low = 0.5, .high = 2}, {.shape = {6}}}}};
LAYER_TESTS(Pow, kPowerOfBlobsCases);

const LayerCase kModuloCases[] = {{.name = "sign_of_the_divisor",
                                   .bottoms = {{.shape = {4}, .values = {7.5, -7.5, 7.5, -7.5}},
                                               {.shape = {4}, .values = {2, 2, -2, -2}}},
                                   .expected = {{1.5, 0.5, -0.5, -1.5}}}};
LAYER_TESTS(Mod, kModuloCases);

const LayerCase kWhereCases[] = {
    {.name = "broadcast",
     .bottoms = {{.shape = {3, 1}, .classes = 2}, {.shape = {3, 4}}, {.shape = {}}}}};
LAYER_TESTS(Where, kWhereCases);

const LayerCase kGeluCases[] = {
    {.name = "exact",
     .bottoms = {{.shape = {5}, .values = {-9, -1, 0.001, 0.5, 3}}},
     .expected = {{0, -0.158655254, 0.000500399, 0.345731231, 2.995950306}},
     .in_place = true},
    {.name = "with_tanh",
     .settings = "gelu_param { approximate: true }",
     .bottoms = {{.shape = {3}, .values = {-30, 1, 30}}},
     .expected = {{0, 0.841191991, 30}}},
};
LAYER_TESTS(GELU, kGeluCases);

const LayerCase kWideRangeCases[] = {
    {.name = "wide_range", .bottoms = {{.shape = {13}, .low = -5, .high = 5}}}};
LAYER_TESTS(Asinh, kWideRangeCases);
LAYER_TESTS(HardSwish, kWideRangeCases);
LAYER_TESTS(Mish, kWideRangeCases);

const LayerCase kUnitRangeCases[] = {{.name = "unit_range", .bottoms = {{.shape = {13}}}}};
LAYER_TESTS(Acos, kUnitRangeCases);
LAYER_TESTS(Asin, kUnitRangeCases);
LAYER_TESTS(Atan, kUnitRangeCases);
LAYER_TESTS(Tan, kUnitRangeCases);

const LayerCase kStochasticDepthCases[] = {
    {.name = "training", .settings = "phase: TRAIN", .bottoms = {{.shape = {9, 2, 3}}}},
    {.name = "testing",
     .settings = "phase: TEST",
     .bottoms = {{.shape = {2, 1}, .values = {3, 4}}},
     .expected = {{3, 4}}},
};
LAYER_TESTS(StochasticDepth, kStochasticDepthCases);

}  // namespace
}  // namespace caffe::testing
