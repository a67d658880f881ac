// The operators that make values out of numbers and shapes.
#include "caffe/onnx/operators.hpp"

namespace caffe::onnx {
namespace {

Operands ImportConstant(Node& node) {
  Draft& draft = node.draft();
  if (const schema::Attribute* value = node.Find("value")) return {node.TensorOf(*value)};
  if (node.Has("value_float")) return {draft.Constant({}, {node.Float("value_float", 0)})};
  if (node.Has("value_ints")) return {draft.Integers(node.Ints("value_ints"))};
  if (const schema::Attribute* value = node.Find("value_int")) {
    return {draft.Restated(draft.Integers({value->i()}), {})};
  }
  const schema::Attribute* const list = node.Find("value_floats");
  if (list == nullptr) throw Unsupported("no blob holds text or a sparse tensor");
  return {draft.Constant({list->floats_size()}, {list->floats().begin(), list->floats().end()})};
}

/// An exporter stores equal weights once, and gives them their other names through an Identity.
Operands ImportIdentity(Node& node) {
  DraftBlob* const x = node.input(0);
  if (!x->is_weight || x->maker != nullptr) return {x};
  DraftBlob* const copy = node.draft().Restated(x, x->shape());
  copy->name.clear();
  return {copy};
}

Operands ImportConstantOfShape(Node& node) {
  const schema::Attribute* const value = node.Find("value");
  Draft& draft = node.draft();
  return {
      Expand(value != nullptr ? draft.Restated(node.TensorOf(*value), {}) : draft.Constant({}, {0}),
             node.input(0))};
}

Operands ImportShape(Node& node) {
  return {ShapeOf(node.input(0), node.Int("start", 0), node.Int("end", INT32_MAX))};
}

Operands ImportSize(Node& node) {
  return {Reduce(ReduceParameter::PROD, ShapeOf(node.input(0)), {}, false)};
}

Operands ImportRange(Node& node) {
  node.Ignore({"stash_type"});
  return {node.draft().Add("Range", node.inputs())};
}

/// For each element of the last two axes, how far it lies above the diagonal.
Operand DiagonalsOf(Operand x) {
  return Binary("Sub", Count(ShapeOf(x, -1)), Unsqueeze(Count(ShapeOf(x, -2, -1)), {1}));
}

Operands ImportEyeLike(Node& node) {
  DraftBlob* const x = node.input(0);
  return {Cast(Binary("Equal", DiagonalsOf(x), node.Int("k", 0)),
               node.Has("dtype") ? ElementTypeOf(node.Int("dtype", 0)) : x->type())};
}

Operands ImportTrilu(Node& node) {
  DraftBlob* const x = node.input(0);
  DraftBlob* const diagonals = DiagonalsOf(x);
  DraftBlob* const edge = node.optional_input(1) != nullptr ? node.input(1) : Number(diagonals, 0);
  return {
      Where(Binary(node.Flag("upper", true) ? "GreaterOrEqual" : "LessOrEqual", diagonals, edge), x,
            Number(x, 0))};
}

/// True along the new `axis` at each index.
Operand OneHot(Operand indices, Operand depth, int axis) {
  const Shape result = indices->shape().Append({1});
  std::vector<Index> after(result.rank() - 1 - result.CanonicalAxis(axis));
  std::iota(after.begin(), after.end(), 1);
  return Binary("Equal", Unsqueeze(indices, {axis}), Unsqueeze(Count(depth), after));
}

Operands ImportOneHot(Node& node) {
  DraftBlob* const depth = Reshape(Cast(node.input(1), ElementType::kInt64), std::vector<Index>());
  Operand indices = Cast(node.input(0), ElementType::kInt64);
  if (node.opset() >= 11)
    indices = Where(Binary("Less", indices, 0.0), Binary("Add", indices, depth), indices);
  return {Where(OneHot(indices, depth, node.Int("axis", -1)), Slice(node.input(2), 0, 1, 2),
                Slice(node.input(2), 0, 0, 1))};
}

Operands ImportHardmax(Node& node) {
  DraftBlob* const x = node.input(0);
  const int axis = x->shape().CanonicalAxis(node.Int("axis", node.opset() < 13 ? 1 : -1));
  if (node.opset() < 13 && axis != x->rank() - 1)
    throw Unsupported("before opset 13, the axis must be the last");
  DraftBlob* const best = Reduce(ReduceParameter::ARG_MAX, x, {axis}, false);
  return {Cast(OneHot(best, ShapeOf(x, axis, axis + 1), axis), x->type())};
}

[[maybe_unused]] const bool kConstantsRegistered[] = {
    RegisterOperators({"Constant"}, ImportConstant),
    RegisterOperators({"ConstantOfShape"}, ImportConstantOfShape),
    RegisterOperators({"EyeLike"}, ImportEyeLike),
    RegisterOperators({"Hardmax"}, ImportHardmax),
    RegisterOperators({"Identity"}, ImportIdentity),
    RegisterOperators({"OneHot"}, ImportOneHot),
    RegisterOperators({"Range"}, ImportRange),
    RegisterOperators({"Shape"}, ImportShape),
    RegisterOperators({"Size"}, ImportSize),
    RegisterOperators({"Trilu"}, ImportTrilu)};

}  // namespace
}  // namespace caffe::onnx
