// The one harness for layers: a table of cases in, every backend and type checked.
//
//     const LayerCase kReLUCases[] = {
//         {.name = "leaky", .settings = "relu_param { negative_slope: 0.5 }",
//          .bottoms = {{.shape = {3}, .values = {-2, 0, 4}}}, .expected = {{-1, 0, 4}}},
//     };
//     LAYER_TESTS(ReLU, kReLUCases);
#pragma once

#include <gtest/gtest.h>

#include <span>
#include <string>
#include <vector>

#include "caffe/base/shape.hpp"
#include "support/tensors.hpp"

namespace caffe::testing {

struct BottomCase {
  Shape shape;
  Values values;  ///< If empty: distinct random values in (low, high).
  double low = -1;
  double high = 1;
  int classes = 0;       ///< If set: random whole numbers below it instead.
  bool gradient = true;  ///< Whether a gradient is asked for; never with `classes`.
};

struct LayerCase {
  std::string name;
  std::string settings;  ///< LayerParameter text, without the type. Parameters come from fillers.
  std::vector<BottomCase> bottoms;
  int tops = 1;
  std::vector<Values> expected;  ///< The values of the first tops, worked out independently.
  std::string error;             ///< If set: set-up or forward throws a message that contains it.
  bool backward = true;
  bool finite_differences = true;  ///< Off for large cases, and where there is no derivative.
  bool in_place = false;           ///< Also run with the first top as the first bottom.
  bool sixteen_bit = false;        ///< Also run in bf16 and fp16, from channels-last bottoms.
  std::string type;                ///< Set by LAYER_TESTS.
};

/// Checks the host against `expected`; its gradients against finite differences in double; and the
/// device against the host in float and double, from row-major and from channels-last bottoms.
class LayerTest : public ::testing::TestWithParam<LayerCase> {};

std::vector<LayerCase> CasesFor(const std::string& type, std::span<const LayerCase> cases);
std::string CaseName(const ::testing::TestParamInfo<LayerCase>& info);
void PrintTo(const LayerCase& layer_case, std::ostream* out);

}  // namespace caffe::testing

#define LAYER_TESTS(Type, cases) \
  INSTANTIATE_TEST_SUITE_P(Type, LayerTest, ::testing::ValuesIn(CasesFor(#Type, cases)), CaseName)
