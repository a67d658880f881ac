// Blocks as exporters spell them: what their plans leave out, and that this changes no result.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "net/small_nets.hpp"
#include "support/devices.hpp"
#include "support/fast_host.hpp"

namespace caffe::testing {
namespace {

std::string Permuted(const std::string& top, const std::string& bottom, const std::string& order) {
  return LayerText(top, "Permute", bottom, top, "permute_param { order: [" + order + "] }");
}
std::string Shaped(const std::string& top, const std::string& bottom, const std::string& dims) {
  return LayerText(top, "Reshape", bottom, top, "reshape_param { shape { dim: [" + dims + "] } }");
}
std::string Projected(const std::string& top, const std::string& bottom, int outputs) {
  return LayerText(top, "InnerProduct", bottom, top,
                   fmt::format("inner_product_param {{ num_output: {} axis: -1 }}", outputs));
}
std::string Picked(const std::string& top, const std::string& bottom, int axis,
                   const std::string& dims, const std::string& indices) {
  return LayerText(top + "_at", "Constant", "", top + "_at",
                   fmt::format("constant_param {{ shape {{ {} }} type: INT64 int_value: [{}] }}",
                               dims, indices)) +
         LayerText(top, "Gather", bottom + " " + top + "_at", top,
                   fmt::format("gather_param {{ axis: {} }}", axis));
}

/// From "qkv", which is 3 x length x batch x width.
std::string SequenceFirstHeads(const std::string& top, int index) {
  return Picked(top + "0", "qkv", 0, "", std::to_string(index)) +
         Shaped(top + "1", top + "0", "15, 6, 4") + Permuted(top + "2", top + "1", "1, 0, 2") +
         Shaped(top, top + "2", "3, 2, 15, 4");
}

/// "x" is 3 x 8 x 5 x 3, and so "t" is 3 sequences of 15 tokens.
std::string NormalizedTokens() {
  return Shaped("flat", "x", "3, 15, 8") + Projected("t", "flat", 8) +
         LayerText("n", "LayerNorm", "t", "n");
}

struct ExportedBlock {
  std::string name;
  std::string layers;
  /// How many steps of some kinds it takes to train and to infer, with only the outputs kept.
  std::map<std::string, int> training;
  std::map<std::string, int> inference;
};

void PrintTo(const ExportedBlock& block, std::ostream* out) { *out << block.name; }

const std::map<std::string, int> kNoCopies = {{"permute", 0}, {"view", 0}, {"slice", 0},
                                              {"pad", 0},     {"cut", 0},  {"join", 0},
                                              {"take", 0},    {"map", 0},  {"map + sums", 0}};

std::map<std::string, int> NoCopiesAnd(std::map<std::string, int> counts) {
  counts.insert(kNoCopies.begin(), kNoCopies.end());
  return counts;
}

const ExportedBlock kExportedBlocks[] = {
    {"sequence_first_attention",
     NormalizedTokens() + Permuted("turned", "n", "1, 0, 2") + Projected("p", "turned", 24) +
         Shaped("thirds", "p", "15, 3, 3, 8") + Permuted("qkv", "thirds", "2, 0, 1, 3") +
         SequenceFirstHeads("q", 0) + SequenceFirstHeads("k", 1) + SequenceFirstHeads("v", -1) +
         LayerText("a", "Attention", "q k v", "a") + Permuted("b", "a", "2, 0, 1, 3") +
         Shaped("c", "b", "15, 3, 8") + Projected("d", "c", 8) + Permuted("e", "d", "1, 0, 2") +
         LayerText("y", "Add", "e t", "y"),
     NoCopiesAnd({{"row norm gradient + residual", 1}}),
     NoCopiesAnd({{"product + shift + residual", 1}})},
    {"split_projection",
     NormalizedTokens() + Projected("p", "n", 24) +
         LayerText("cut", "Slice", "p", "q k v", "slice_param { axis: 2 }") +
         LayerText("y", "Attention", "q k v", "y", "attention_param { num_heads: 2 causal: true }"),
     kNoCopies, kNoCopies},
    {"unequal_split",
     NormalizedTokens() + Projected("p", "n", 20) +
         LayerText("cut", "Slice", "p", "q k v", "slice_param { axis: 2 slice_point: [8, 16] }") +
         LayerText("y", "Attention", "q k v", "y", "attention_param { num_heads: 2 }"),
     {{"cut", 0}, {"join", 1}},
     kNoCopies},
    {"one_operand_for_all",
     NormalizedTokens() + Shaped("h", "n", "3, 15, 2, 4") + Permuted("q", "h", "0, 2, 1, 3") +
         LayerText("y", "Attention", "q q q", "y"),
     {{"attention gradient", 1}},
     {{"permute", 1}}},
    {"channels_last_block",
     Conv("stem", "x") + Conv("mixed", "stem", true, "", "group: 8") +
         Permuted("last", "mixed", "0, 2, 3, 1") + LayerText("n", "LayerNorm", "last", "n") +
         Projected("p", "n", 8) + Permuted("first", "p", "0, 3, 1, 2") +
         LayerText("scaled", "Scale", "first", "scaled") +
         LayerText("y", "Add", "scaled stem", "y"),
     {{"row norm gradient", 1}},
     {{"product + scale + shift + residual", 1}, {"map", 0}}},
    {"overlapping_slices",
     NormalizedTokens() + Shaped("rows", "n", "45, 4, 2") +
         Picked("a", "rows", 1, "dim: 2", "0, 1") + Picked("b", "rows", 1, "dim: 2", "1, 2") +
         LayerText("c", "Concat", "a b", "c") + Shaped("d", "c", "3, 15, 8") +
         LayerText("y", "Attention", "d n t", "y", "attention_param { num_heads: 2 }"),
     {{"take", 0}},
     {{"join", 1}}},
};

class ExportedBlockTest : public ::testing::TestWithParam<ExportedBlock> {
 protected:
  static std::unique_ptr<Net<float>> Make(Phase phase, const char* disabled = "") {
    return Build({.layers = GetParam().layers}, phase, disabled);
  }

  static void Pass(Net<float>& net, Context ctx) {
    ctx.backward_follows = net.phase() == TRAIN;
    net.impl().Forward(ctx);
    if (ctx.backward_follows) net.impl().Backward(ctx);
  }

  static void ExpectResultsOfThePlainHost(const Context& ctx, Phase phase, bool keeps_all) {
    const auto plain = Make(phase, "fusion,concat,gradient_sums,memory,replay");
    const auto net = Make(phase);
    if (!keeps_all) net->KeepOnly({});
    Pass(*plain, Context::Host(DataType::kFloat));
    Pass(*net, ctx);
    const auto results = [&](const Net<float>& each) {
      std::vector<Values> all;
      for (const std::string& name :
           keeps_all ? each.blob_names() : std::vector<std::string>{"loss"}) {
        all.push_back(ValuesOf(BlobOf(each, name).data()));
        all.push_back(ValuesOf(BlobOf(each, name).diff()));
      }
      for (const Variable* param : each.impl().graph().params.learnable) {
        all.push_back(ValuesOf(param->diff()));
      }
      return all;
    };
    const std::vector<Values> found = results(*net);
    const std::vector<Values> expected = results(*plain);
    for (size_t i = 0; i < found.size(); ++i) {
      EXPECT_TRUE(AllClose(found[i], expected[i], 1e-4)) << i << (keeps_all ? " of all" : "");
    }
  }
};

TEST_P(ExportedBlockTest, LeavesOutTheCopies) {
  for (const Phase phase : {TRAIN, TEST}) {
    const auto net = Make(phase);
    net->KeepOnly({});
    std::vector<std::string> steps;
    net->impl().set_step_hook([&](const graph::StepReport& step, bool is_done) {
      if (is_done) steps.push_back(step.op);
    });
    Pass(*net, FastHostContext());
    for (const auto& [op, count] : phase == TRAIN ? GetParam().training : GetParam().inference) {
      EXPECT_EQ(std::ranges::count(steps, op), count)
          << op << " in " << ::testing::PrintToString(steps);
    }
  }
}

TEST_P(ExportedBlockTest, GivesWhatThePlainHostGives) {
  for (const Phase phase : {TRAIN, TEST}) {
    for (const bool keeps_all : {false, true}) {
      ExpectResultsOfThePlainHost(FastHostContext(), phase, keeps_all);
    }
  }
}

TEST_P(ExportedBlockTest, GivesTheSameOnADevice) {
  REQUIRE_DEVICE();
  if (!TestDevice()->info().is_gpu) GTEST_SKIP() << "too many programs for a CPU's driver";
  ExpectResultsOfThePlainHost({TestDevice(), DataType::kFloat}, TRAIN, false);
}

INSTANTIATE_TEST_SUITE_P(Blocks, ExportedBlockTest, ::testing::ValuesIn(kExportedBlocks),
                         ::testing::PrintToStringParamName());

TEST(ConstantGatherTest, TakesTheEntriesThatItNames) {
  const std::pair<const char*, Values> cases[] = {{"1, 2, 3", {11, 12, 13}},
                                                  {"-1, 1, -5", {14, 11, 10}},
                                                  {"4, 2, 0", {14, 12, 10}},
                                                  {"-2, 3, 3", {13, 13, 13}},
                                                  {"0, 0, 1", {10, 10, 11}}};
  for (const auto& [indices, expected] : cases) {
    const auto net = MakeNet(InputText("x", {5}) + Picked("y", "x", 0, "dim: 3", indices));
    const std::span<float> x = BlobOf(*net, "x").data().WriteHost().host<float>();
    std::iota(x.begin(), x.end(), 10.0F);
    net->Forward();
    EXPECT_EQ(ValuesOf(BlobOf(*net, "y").data()), expected) << indices;
  }
}

}  // namespace
}  // namespace caffe::testing
