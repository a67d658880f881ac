// Matrix products, and the attention that is made of them.
#include <cmath>
#include <limits>

#include "caffe/onnx/learned_layers.hpp"
#include "caffe/onnx/operators.hpp"

namespace caffe::onnx {
namespace {

Operand Multiply(Operand a, Operand b) {
  const bool is_layer =
      b->is_constant && b->is_real() && b->rank() == 2 && b->count() > 0 && !a->is_constant;
  return is_layer ? InnerProduct(a, Transposed(b)) : a->draft->Add("MatMul", {a, b});
}

Operands ImportMatMul(Node& node) { return {Multiply(node.input(0), node.input(1))}; }

Operands ImportGemm(Node& node) {
  DraftBlob* const a = node.Flag("transA") ? SwapLastAxes(node.input(0)) : node.input(0);
  DraftBlob* const b = node.input(1);
  const bool is_stored_transposed = node.Flag("transB");
  const bool is_layer =
      is_stored_transposed && b->is_constant && b->is_real() && b->rank() == 2 && !a->is_constant;
  DraftBlob* const product =
      is_layer ? InnerProduct(a, b) : Multiply(a, is_stored_transposed ? SwapLastAxes(b) : b);
  DraftBlob* const y = Binary("Mul", product, node.Float("alpha", 1));
  const float beta = node.Float("beta", 1);
  DraftBlob* const c = node.optional_input(2);
  return {c != nullptr && beta != 0 ? WithAffine(y, "Add", Binary("Mul", c, beta)) : y};
}

Operands ImportEinsum(Node& node) {
  return {node.draft().Add("Einsum", node.inputs(), [&](LayerParameter& layer) {
    layer.mutable_einsum_param()->set_equation(node.Text("equation", ""));
  })};
}

/// As batch x heads x length x width.
Operand ApartHeads(Operand x, Index heads) {
  return x->rank() == 3 ? Permute(Reshape(x, {0, 0, heads, -1}), {0, 2, 1, 3}) : x;
}

Operand JoinedHeads(Operand x) { return Reshape(Permute(x, {0, 2, 1, 3}), {0, 0, -1}); }

/// As reals to add, for all the keys: the mask may cover only the first ones.
Operand AdditiveMask(Operand mask, Operand keys) {
  DraftBlob* const hidden = Number(keys, -std::numeric_limits<double>::infinity());
  if (!mask->is_real()) mask = Where(mask, Number(keys, 0), hidden);
  if (mask->rank() == 0 || mask->shape()[mask->rank() - 1] == keys->shape()[2]) return mask;
  DraftBlob* const missing = Binary("Sub", ShapeOf(keys, 2, 3), ShapeOf(mask, -1));
  return Concat({mask, Expand(hidden, Concat({ShapeOf(mask, 0, -1), missing}, 0))}, -1);
}

/// Each of `queries` sees the keys up to its own position plus `offset`.
Operand CausalSight(Operand queries, Operand keys, Operand offset) {
  DraftBlob* const positions = Binary("Add", Unsqueeze(Count(ShapeOf(queries, 2, 3)), {1}), offset);
  return Binary("LessOrEqual", Count(ShapeOf(keys, 2, 3)), positions);
}

/// For attention whose scores are capped, or are wanted themselves.
Operands AttendInPrimitives(Node& node, const Operands& qkv, Operand mask, Operand scale) {
  DraftBlob* const q = qkv[0];
  const auto for_each_head = [&](Operand x) {
    const Index copies = q->shape()[1] / std::max<Index>(x->shape()[1], 1);
    DraftBlob* const grouped = Expand(Unsqueeze(x, {2}), node.draft().Integers({copies, 1, 1}));
    return Reshape(grouped, Concat({ShapeOf(q, 0, 2), ShapeOf(x, 2)}, 0));
  };
  Operands stages = {Binary("Mul", Multiply(q, SwapLastAxes(for_each_head(qkv[1]))), scale)};
  const float cap = node.Float("softcap", 0);
  stages.push_back(cap != 0 ? Binary("Mul", Unary("TanH", Binary("Div", stages[0], cap)), cap)
                            : stages[0]);
  stages.push_back(mask != nullptr ? Binary("Add", stages[1], mask) : stages[1]);
  DraftBlob* const weights = Softmax("Softmax", stages[2], -1);
  stages.push_back(Where(Unary("IsNaN", weights), Number(q, 0), weights));
  return {Multiply(stages[3], for_each_head(qkv[2])),
          stages[std::clamp(node.Int("qk_matmul_output_mode", 0), 0, 3)]};
}

Operands ImportAttention(Node& node) {
  node.Ignore({"softmax_precision", "qk_matmul_output_mode"});
  const Index key_heads = node.Int("kv_num_heads", 0);
  Operands qkv = {ApartHeads(node.input(0), node.Int("q_num_heads", 0)),
                  ApartHeads(node.input(1), key_heads), ApartHeads(node.input(2), key_heads)};
  if (std::ranges::any_of(qkv, [](Operand x) { return x->rank() != 4; }))
    throw FileError("its inputs need 3 or 4 axes");
  Operand offset = nullptr;
  if (node.optional_input(4) != nullptr) {
    offset = ShapeOf(node.input(4), 2, 3);
    for (const size_t i : {1, 2}) qkv[i] = Concat({node.input(i + 3), qkv[i]}, 2);
  }
  Operand mask = node.optional_input(3) != nullptr ? AdditiveMask(node.input(3), qkv[1]) : nullptr;
  const auto restrict_to = [&](Operand sight) {
    DraftBlob* const more = AdditiveMask(sight, qkv[1]);
    mask = mask != nullptr ? Binary("Add", mask, more) : more;
  };
  if (node.optional_input(6) != nullptr) {
    DraftBlob* const lengths = Unsqueeze(node.input(6), {1, 2, 3});
    restrict_to(Binary("Less", Count(ShapeOf(qkv[1], 2, 3)), lengths));
    offset = Binary("Sub", lengths, ShapeOf(qkv[0], 2, 3));
  }
  const bool is_fused = node.Float("softcap", 0) == 0 && !node.wants_output(3);
  const bool is_causal = node.Flag("is_causal");
  const bool has_causal_mask = is_causal && (offset != nullptr || !is_fused);
  if (has_causal_mask)
    restrict_to(
        CausalSight(qkv[0], qkv[1], offset != nullptr ? offset : node.draft().Integers({0})));
  Operands results;
  if (is_fused) {
    Operands bottoms = qkv;
    if (mask != nullptr) bottoms.push_back(mask);
    results = {node.draft().Add("Attention", bottoms, [&](LayerParameter& layer) {
      if (node.Has("scale")) layer.mutable_attention_param()->set_scale(node.Float("scale", 0));
      layer.mutable_attention_param()->set_causal(is_causal && !has_causal_mask);
    })};
  } else {
    DraftBlob* const usual = Binary("Pow", Cast(ShapeOf(qkv[0], 3), ElementType::kReal), -0.5);
    results = AttendInPrimitives(node, qkv, mask,
                                 node.Has("scale") ? Number(usual, node.Float("scale", 0)) : usual);
  }
  return {node.input(0)->rank() == 3 ? JoinedHeads(results[0]) : results[0], qkv[1], qkv[2],
          results.back()};
}

Operands ImportRotaryEmbedding(Node& node) {
  DraftBlob* const x = ApartHeads(node.input(0), node.Int("num_heads", 0));
  if (x->rank() != 4 || !x->extents[3].is_fixed())
    throw Unsupported("the heads need a fixed width");
  const Index given = node.Int("rotary_embedding_dim", 0);
  const Index width = given > 0 ? given : x->shape()[3];
  const auto angles = [&](Operand cache) {
    return Unsqueeze(node.optional_input(3) != nullptr ? Gather(cache, node.input(3), 0) : cache,
                     {1});
  };
  DraftBlob* const cosines = angles(node.input(1));
  DraftBlob* const sines = angles(node.input(2));
  const bool interleaves = node.Flag("interleaved");
  DraftBlob* const a = interleaves ? Slice(x, 3, 0, width, 2) : Slice(x, 3, 0, width / 2);
  DraftBlob* const b = interleaves ? Slice(x, 3, 1, width, 2) : Slice(x, 3, width / 2, width);
  Operands parts = {Binary("Sub", Binary("Mul", a, cosines), Binary("Mul", b, sines)),
                    Binary("Add", Binary("Mul", a, sines), Binary("Mul", b, cosines))};
  if (interleaves)
    parts = {
        Reshape(Concat({Unsqueeze(parts[0], {4}), Unsqueeze(parts[1], {4})}, 4), {0, 0, 0, -1})};
  if (width < x->shape()[3]) parts.push_back(Slice(x, 3, width, kToTheEnd));
  DraftBlob* const y = Concat(parts, 3);
  return {node.input(0)->rank() == 3 ? JoinedHeads(y) : y};
}

[[maybe_unused]] const bool kProductsRegistered[] = {
    RegisterOperators({"Attention"}, ImportAttention), RegisterOperators({"Einsum"}, ImportEinsum),
    RegisterOperators({"Gemm"}, ImportGemm), RegisterOperators({"MatMul"}, ImportMatMul),
    RegisterOperators({"RotaryEmbedding"}, ImportRotaryEmbedding)};

}  // namespace
}  // namespace caffe::onnx
