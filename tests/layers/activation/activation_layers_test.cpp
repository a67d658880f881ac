#include <cmath>
#include <numbers>

#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

using std::numbers::e;
using std::numbers::ln2;

/// Known values. Kinks are among them, so finite differences are left to Smooth.
LayerCase Maps(std::string name, std::string settings, const Values& x, const Values& y) {
  return {.name = std::move(name),
          .settings = std::move(settings),
          .bottoms = {{.shape = {std::ssize(x)}, .values = x}},
          .expected = {y},
          .finite_differences = false};
}

/// Gradients on random values in (low, high), also in place.
LayerCase Smooth(std::string name, std::string settings, double low = -2, double high = 2) {
  return {.name = std::move(name),
          .settings = std::move(settings),
          .bottoms = {{.shape = {2, 4, 3, 1}, .low = low, .high = high}},
          .in_place = true};
}

LayerCase Refuses(std::string name, std::string settings, std::string error) {
  return {.name = std::move(name),
          .settings = std::move(settings),
          .bottoms = {{.shape = {4}}},
          .error = std::move(error)};
}

const LayerCase kReLUCases[] = {
    Maps("plain", "", {-2, 0, 4, -0.5}, {0, 0, 4, 0}),
    Maps("leaky", "relu_param { negative_slope: 0.5 }", {-2, 0, 4, -1}, {-1, 0, 4, -0.5}),
    Smooth("leaky_gradient", "relu_param { negative_slope: 0.25 }"),
    Smooth("output_hides_the_sign", "relu_param { negative_slope: -0.5 }"),
    {.name = "odd_count",
     .bottoms = {{.shape = {3, 5, 7, 11}}},
     .finite_differences = false,
     .in_place = true},
    {.name = "sixteen_bit",
     .bottoms = {{.shape = {2, 8, 3, 3}}},
     .in_place = true,
     .sixteen_bit = true},
    {.name = "no_axes", .bottoms = {{.shape = {}, .values = {3}}}, .expected = {{3}}},
    {.name = "empty", .bottoms = {{.shape = {0, 4}}}},
};
LAYER_TESTS(ReLU, kReLUCases);

const LayerCase kAbsValCases[] = {
    Maps("values", "", {-2, 0, 3, -0.5}, {2, 0, 3, 0.5}),
    Smooth("gradient", ""),
};
LAYER_TESTS(AbsVal, kAbsValCases);

const LayerCase kBNLLCases[] = {
    Maps("values", "", {0, 1, -1, 2},
         {ln2, std::log(1 + e), std::log(1 + 1 / e), std::log(1 + e * e)}),
    Maps("extremes", "", {-1e4, -200, 200, 1e4}, {0, 0, 200, 1e4}),
    Smooth("gradient", ""),
};
LAYER_TESTS(BNLL, kBNLLCases);

const LayerCase kClipCases[] = {
    Maps("both_ends", "clip_param { min: -1 max: 2 }", {-3, 0.5, 2, 9}, {-1, 0.5, 2, 2}),
    Smooth("gradient", "clip_param { min: -0.7 max: 1.1 }"),
    Refuses("reversed", "clip_param { min: 2 max: 1 }", "min (2) exceeds max (1)"),
    Refuses("no_range", "", "needs both min and max"),
};
LAYER_TESTS(Clip, kClipCases);

const LayerCase kELUCases[] = {
    Maps("values", "elu_param { alpha: 0.5 }", {-1e4, -1, 0, 2}, {-0.5, (1 / e - 1) / 2, 0, 2}),
    Smooth("gradient", "elu_param { alpha: 0.5 }"),
    Smooth("output_hides_the_sign", "elu_param { alpha: -1 }"),
};
LAYER_TESTS(ELU, kELUCases);

const LayerCase kExpCases[] = {
    Maps("natural", "", {0, 1, -1, 2}, {1, e, 1 / e, e* e}),
    Maps("base_two", "exp_param { base: 2 scale: 2 shift: 1 }", {0, 1, -1, 1.5}, {2, 8, 0.5, 16}),
    Smooth("gradient", "exp_param { base: 3 scale: -0.5 shift: 1 }"),
    Refuses("base_zero", "exp_param { base: 0 }", "must be positive"),
};
LAYER_TESTS(Exp, kExpCases);

const LayerCase kLogCases[] = {
    Maps("natural", "", {1, 2, 4, 0.5}, {0, ln2, 2 * ln2, -ln2}),
    Maps("base_two", "log_param { base: 2 scale: 2 shift: 2 }", {0, 1, 3, -0.5}, {1, 2, 3, 0}),
    Smooth("gradient", "log_param { base: 10 scale: 2 shift: 1 }", 0.5, 3),
    Refuses("base_one", "log_param { base: 1 }", "no logarithm"),
};
LAYER_TESTS(Log, kLogCases);

const LayerCase kPowerCases[] = {
    Maps("affine", "power_param { scale: -2 shift: 1 }", {0, 1, -1, 2}, {1, -1, 3, -3}),
    Maps("cube", "power_param { power: 3 scale: 2 shift: 1 }", {0, 1, -1, -0.5}, {1, 27, -1, 0}),
    Maps("power_zero", "power_param { power: 0 }", {0, 1, -1, 2}, {1, 1, 1, 1}),
    Maps("scale_zero", "power_param { power: 0.5 scale: 0 shift: 9 }", {0, 1, -1, 2}, {3, 3, 3, 3}),
    Smooth("affine_gradient", "power_param { scale: -2 shift: 1 }"),
    Smooth("square_gradient", "power_param { power: 2 scale: 0.5 shift: 0.25 }"),
    Smooth("fractional_gradient", "power_param { power: -0.75 shift: 1 }", 0.5, 3),
};
LAYER_TESTS(Power, kPowerCases);

const LayerCase kReLU6Cases[] = {
    Maps("both_ends", "", {-2, 0.5, 6, 9}, {0, 0.5, 6, 6}),
    Maps("leaky", "relu6_param { negative_slope: 0.5 }", {-20, -1, 4, 9}, {-10, -0.5, 4, 6}),
    Maps("leaky_like_relu", "relu_param { negative_slope: 0.5 }", {-2, 0, 4, 9}, {-1, 0, 4, 6}),
    Smooth("gradient", "relu6_param { negative_slope: 0.25 }", -12, 12),
    Smooth("output_hides_the_sign", "relu6_param { negative_slope: -1 }", -12, 12),
};
LAYER_TESTS(ReLU6, kReLU6Cases);

const LayerCase kSigmoidCases[] = {
    Maps("values", "", {-1e4, 0, 1, 1e4}, {0, 0.5, e / (1 + e), 1}),
    Smooth("gradient", ""),
};
LAYER_TESTS(Sigmoid, kSigmoidCases);

const LayerCase kSwishCases[] = {
    Maps("values", "swish_param { beta: 0.5 }", {-1e4, 0, 2, -2},
         {0, 0, 2 * e / (1 + e), -2 / (1 + e)}),
    Smooth("gradient", "swish_param { beta: 1.5 }"),
};
LAYER_TESTS(Swish, kSwishCases);

const LayerCase kTanHCases[] = {
    Maps("values", "", {-1e4, 0, 0.5, 1e4}, {-1, 0, (e - 1) / (e + 1), 1}),
    Smooth("gradient", ""),
};
LAYER_TESTS(TanH, kTanHCases);

const LayerCase kThresholdCases[] = {
    Maps("equal_is_zero", "threshold_param { threshold: 1 }", {-2, 1, 1.5, 0}, {0, 0, 1, 0}),
    Smooth("gradient", "threshold_param { threshold: 0.3 }"),
};
LAYER_TESTS(Threshold, kThresholdCases);

// Dropout's random pass is tested with its op, where the key can be held still.
const LayerCase kDropoutCases[] = {
    Maps("test_phase", "phase: TEST", {-2, 0, 4, 1}, {-2, 0, 4, 1}),
    Smooth("test_phase_gradient", "phase: TEST"),
    Maps("scaled_in_test_phase",
         "phase: TEST dropout_param { dropout_ratio: 0.25 scale_train: false }", {-2, 0, 4, 1},
         {-1.5, 0, 3, 0.75}),
    Smooth("scaled_gradient", "phase: TEST dropout_param { scale_train: false }"),
    Smooth("ratio_zero", "phase: TRAIN dropout_param { dropout_ratio: 0 }"),
    Refuses("ratio_one", "phase: TRAIN dropout_param { dropout_ratio: 1 }", "below 1"),
};
LAYER_TESTS(Dropout, kDropoutCases);

}  // namespace
}  // namespace caffe::testing
