#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

const std::string kRandomTable =
    R"(embed_param { input_dim: 7 num_output: 5 weight_filler { type: "gaussian" } bias_filler { type: "gaussian" } })";

/// Each differs from some others in only one byte.
Values WordsThatShareDigits(int count) {
  Values words(count);
  for (int i = 0; i < count; ++i) words[i] = i % 3 * 0x10000 + i % 5 * 0x100 + i % 7;
  return words;
}

const LayerCase kEmbedCases[] = {
    {.name = "rows_plus_bias",
     .settings = R"(embed_param { input_dim: 3 num_output: 2 }
         blobs { shape { dim: [3, 2] } data: [1, 2, 3, 4, 5, 6] }
         blobs { shape { dim: 2 } data: [10, 20] })",
     .bottoms = {{.shape = {3}, .values = {2, 0, 2}, .gradient = false}},
     .expected = {{15, 26, 11, 22, 15, 26}}},
    {.name = "no_bias",
     .settings =
         "embed_param { input_dim: 3 num_output: 1 bias_term: false weight_filler { value: 4 } }",
     .bottoms = {{.shape = {1, 2}, .classes = 3}},
     .expected = {{4, 4}}},
    {.name = "many_repeats",
     .settings = kRandomTable,
     .bottoms = {{.shape = {13, 23}, .classes = 6}}},
    {.name = "one_word_throughout",
     .settings = kRandomTable,
     .bottoms = {{.shape = {256}, .values = Values(256, 3), .gradient = false}},
     .finite_differences = false},
    {.name = "words_of_three_digits",
     .settings = R"(embed_param { input_dim: 140000 num_output: 1 weight_filler { value: 1 } })",
     .bottoms = {{.shape = {701}, .values = WordsThatShareDigits(701), .gradient = false}},
     .finite_differences = false},
    {.name = "rows_of_vectors",
     .settings =
         R"(embed_param { input_dim: 300 num_output: 24 weight_filler { type: "gaussian" } })",
     .bottoms = {{.shape = {9, 67}, .classes = 300}},
     .finite_differences = false,
     .sixteen_bit = true},
    {.name = "empty", .settings = kRandomTable, .bottoms = {{.shape = {0}, .classes = 7}}},
    {.name = "index_too_large",
     .settings = kRandomTable,
     .bottoms = {{.shape = {2}, .values = {1, 7}, .gradient = false}},
     .error = "index 7 is not in [0, 7)"},
    {.name = "no_sizes", .bottoms = {{.shape = {2}, .classes = 1}}, .error = "must be positive"},
};
LAYER_TESTS(Embed, kEmbedCases);

}  // namespace
}  // namespace caffe::testing
