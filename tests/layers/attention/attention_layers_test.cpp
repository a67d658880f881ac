#include <limits>

#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

const LayerCase kMatMulCases[] = {
    {.name = "matrices",
     .bottoms = {{.shape = {1, 2, 2}, .values = {1, 2, 3, 4}},
                 {.shape = {1, 2, 1}, .values = {10, 1}}},
     .expected = {{12, 34}}},
    {.name = "several_tiles",
     .bottoms = {{.shape = {2, 35, 19}}, {.shape = {2, 19, 33}}},
     .sixteen_bit = true},
    {.name = "transposed_and_broadcast",
     .settings = "matmul_param { transpose_a: true transpose_b: true }",
     .bottoms = {{.shape = {2, 1, 4, 3}}, {.shape = {3, 5, 4}}}},
    {.name = "one_matrix_for_all", .bottoms = {{.shape = {2, 3, 4}}, {.shape = {4, 5}}}},
    {.name = "misfit",
     .bottoms = {{.shape = {2, 3}}, {.shape = {2, 3}}},
     .error = "cannot be multiplied"},
};
LAYER_TESTS(MatMul, kMatMulCases);

LayerCase EinsumCase(const std::string& name, const std::string& equation,
                     const std::vector<Shape>& shapes) {
  LayerCase layer_case{.name = name, .settings = "einsum_param { equation: '" + equation + "' }"};
  for (const Shape& shape : shapes) layer_case.bottoms.push_back({.shape = shape});
  return layer_case;
}

const LayerCase kEinsumCases[] = {
    EinsumCase("three_factors", "...ij,...jk,k->...i", {{2, 3, 4}, {2, 4, 5}, {5}}),
    {.name = "trace",
     .settings = "einsum_param { equation: 'ii' }",
     .bottoms = {{.shape = {2, 2}, .values = {1, 2, 3, 4}}},
     .expected = {{5}}},
    {.name = "unknown_subscript",
     .settings = "einsum_param { equation: 'i->j' }",
     .bottoms = {{.shape = {2}}},
     .error = "subscript j"},
};
LAYER_TESTS(Einsum, kEinsumCases);

constexpr double kHidden = -std::numeric_limits<double>::infinity();

const LayerCase kAttentionCases[] = {
    // The scores are 0 and ln 3, so the weights are a quarter and three quarters.
    {.name = "weighted_mean",
     .settings = "attention_param { scale: 1 }",
     .bottoms = {{.shape = {1, 1}, .values = {1}},
                 {.shape = {2, 1}, .values = {0, 1.09861229}},
                 {.shape = {2, 1}, .values = {4, 8}}},
     .expected = {{7}}},
    {.name = "a_query_that_sees_no_key",
     .bottoms = {{.shape = {2, 1}, .values = {1, 1}},
                 {.shape = {2, 1}, .values = {1, 2}},
                 {.shape = {2, 1}, .values = {4, 8}},
                 {.shape = {2, 2}, .values = {kHidden, kHidden, 0, kHidden}, .gradient = false}},
     .expected = {{0, 4}}},
    {.name = "several_tiles_and_a_learned_mask",
     .bottoms = {{.shape = {2, 2, 67, 5}},
                 {.shape = {2, 2, 35, 5}},
                 {.shape = {2, 2, 35, 3}},
                 {.shape = {2, 1, 35}}},
     .sixteen_bit = true},
    {.name = "causal_with_shared_keys",
     .settings = "attention_param { num_heads: 4 causal: true }",
     .bottoms = {{.shape = {2, 70, 12}}, {.shape = {2, 70, 6}}, {.shape = {2, 70, 6}}}},
    {.name = "wide_heads",
     .bottoms = {{.shape = {1, 5, 70}}, {.shape = {1, 4, 70}}, {.shape = {1, 4, 130}}}},
    {.name = "misfit",
     .bottoms = {{.shape = {3, 4}}, {.shape = {5, 4}}, {.shape = {6, 4}}},
     .error = "do not fit together"},
};
LAYER_TESTS(Attention, kAttentionCases);

}  // namespace
}  // namespace caffe::testing
