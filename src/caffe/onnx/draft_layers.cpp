#include "caffe/onnx/draft_layers.hpp"

#include <algorithm>
#include <numeric>

#include "caffe/base/error.hpp"
#include "caffe/core/transpose.hpp"
#include "caffe/layers/tensor/element_types.hpp"
#include "caffe/onnx/extent_rules.hpp"
#include "caffe/onnx/stated_batch.hpp"

namespace caffe::onnx {
namespace {

/// Whether `number` can go into the settings of a layer whose bottom is `other`.
bool IsPlainNumber(const DraftBlob& number, const DraftBlob& other) {
  return number.is_constant && !number.is_weight && number.count() == 1 &&
         number.rank() <= other.rank() && number.type() == other.type() &&
         number.type() != ElementType::kBool && HoldsOnlyFloats(number);
}

/// The target in the numbers that Reshape's settings take, if they can say it.
std::optional<std::vector<Index>> StatedTarget(const Extents& bottom, const Extents& target) {
  std::vector<Index> dims;
  for (size_t axis = 0; axis < target.size(); ++axis) {
    if (target[axis] == Extent{0}) return std::nullopt;
    const bool copies = axis < bottom.size() && target[axis] == bottom[axis];
    const Index otherwise = copies ? 0 : -1;
    dims.push_back(target[axis].is_fixed() ? target[axis].factor : otherwise);
  }
  if (std::ranges::count(dims, -1) > 1) return std::nullopt;
  return dims;
}

Operand SliceBy(Operand x, Index axis, Operand start, Operand end, Index step) {
  LayerParameter slice;
  StridedSliceParameter& given = *slice.mutable_strided_slice_param();
  Operands bottoms = {x};
  StateOrPass(start, *given.mutable_start(), bottoms);
  StateOrPass(end, *given.mutable_end(), bottoms);
  given.add_axis(axis);
  if (step != 1) given.add_step(step);
  return x->draft->Add("StridedSlice", bottoms, slice);
}

Operand OnAxes(const std::string& type, Operand x, const std::vector<Index>& axes) {
  if (axes.empty()) return x;
  return x->draft->Add(type, {x}, [&](LayerParameter& layer) {
    layer.mutable_squeeze_param()->mutable_axis()->Add(axes.begin(), axes.end());
  });
}

Operand Indexed(const std::string& type, Operand x, Operand indices, Index axis) {
  return x->draft->Add(type, {x, indices}, [&](LayerParameter& layer) {
    layer.mutable_gather_param()->set_axis(static_cast<int>(axis));
  });
}

}  // namespace

bool HoldsOnlyFloats(const DraftBlob& constant) {
  return std::ranges::all_of(constant.values(),
                             [](double x) { return static_cast<float>(x) == x; });
}

Operand Unary(const std::string& type, Operand x) { return x->draft->Add(type, {x}); }

Operand Binary(const std::string& type, Operand a, Operand b) {
  const bool states_second = IsPlainNumber(*b, *a);
  if (!states_second && !IsPlainNumber(*a, *b)) return a->draft->Add(type, {a, b});
  const auto number = static_cast<float>((states_second ? b : a)->values()[0]);
  if (type == "Mul" && number == 1) return states_second ? a : b;
  return a->draft->Add(type, {states_second ? a : b}, [&](LayerParameter& layer) {
    OperandParameter& numbers = *layer.mutable_operand_param();
    states_second ? numbers.set_second(number) : numbers.set_first(number);
  });
}

Operand Binary(const std::string& type, Operand a, double b) {
  return Binary(type, a, Number(a, b));
}

Operand Where(Operand condition, Operand a, Operand b) {
  return condition->draft->Add("Where", {condition, a, b});
}

Operand Cast(Operand x, ElementType type) {
  if (x->type() == type) return x;
  return x->draft->Add("Cast", {x}, [&](LayerParameter& layer) {
    layer.mutable_cast_param()->set_type(ToSchema(type));
  });
}

Operand Number(Operand model, double value) {
  return model->draft->Constant({}, {value}, model->type());
}

Operand Permute(Operand x, std::vector<Index> order) {
  std::vector<Index> axes(x->rank());
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::ranges::is_permutation(order, axes)) {
    throw ConfigError("the order is not one of the {} axes of {}", x->rank(), x->shape());
  }
  if (const DraftLayer* earlier = x->MadeBy("Permute")) {
    for (Index& axis : order)
      axis = earlier->settings.permute_param().order(static_cast<int>(axis));
    x = earlier->bottoms[0];
  }
  if (order == axes) return x;
  if (x->is_constant && x->maker == nullptr && x->is_real() && x->rank() == 2) return Transposed(x);
  return x->draft->Add("Permute", {x}, [&](LayerParameter& layer) {
    layer.mutable_permute_param()->mutable_order()->Add(order.begin(), order.end());
  });
}

Operand SwapLastAxes(Operand x) {
  std::vector<Index> order(std::max(x->rank(), 2));
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[order.size() - 2], order.back());
  return Permute(x, order);
}

Operand Reshape(Operand x, Operand target, bool allows_zero) {
  std::optional<Extents> wanted = ContentsOf(*target);
  std::optional<std::vector<Index>> dims;
  if (wanted) {
    FreeBatch(*x, *wanted);
    wanted = ReshapedExtents(x->extents, *wanted, !allows_zero);
    if (*wanted == x->extents) return x;
    dims = StatedTarget(x->extents, *wanted);
  }
  const bool is_simplified = dims.has_value();
  if (!dims && target->is_constant) dims = target->integers();
  DraftBlob* const y = x->draft->Add(
      "Reshape", dims ? Operands{x} : Operands{x, target}, [&](LayerParameter& layer) {
        ReshapeParameter& given = *layer.mutable_reshape_param();
        if (dims) given.mutable_shape()->mutable_dim()->Add(dims->begin(), dims->end());
        given.set_allow_zero(allows_zero && !is_simplified);
      });
  // The -1 that stands for an unknown in the settings is still that unknown.
  for (int axis = 0; is_simplified && axis < y->rank(); ++axis) {
    if (!(*wanted)[axis].is_fixed() && !y->extents[axis].is_fixed())
      y->extents[axis] = (*wanted)[axis];
  }
  return y;
}

Operand Reshape(Operand x, const std::vector<Index>& target) {
  return Reshape(x, x->draft->Integers(target));
}

Operand Unsqueeze(Operand x, const std::vector<Index>& axes) {
  return OnAxes("Unsqueeze", x, axes);
}
Operand Squeeze(Operand x, const std::vector<Index>& axes) { return OnAxes("Squeeze", x, axes); }

Operand Expand(Operand x, Operand shape) {
  Operands bottoms = {x};
  ExpandParameter given;
  StateOrPass(shape, *given.mutable_dim(), bottoms);
  DraftBlob* const y = x->draft->Add(
      "Expand", bottoms, [&](LayerParameter& layer) { *layer.mutable_expand_param() = given; });
  return y->extents == x->extents ? x : y;
}

Operand Concat(Operands parts, Index axis) {
  if (parts.size() == 1) return parts[0];
  Draft& draft = *parts[0]->draft;
  const auto batched = std::ranges::find_if(parts, [&](const DraftBlob* part) {
    return part->rank() > 1 && part->extents[0] == draft.stated_batch();
  });
  if (batched != parts.end() && axis != 0 && axis != -(*batched)->rank()) {
    // Such as a class token, which the exporter has expanded to the one batch size that it knew.
    const std::vector<Index> ones((*batched)->rank() - 1, 1);
    DraftBlob* const shape = Concat({ShapeOf(*batched, 0, 1), draft.Integers(ones)}, 0);
    for (Operand& part : parts) {
      if (part->rank() > 1 && part->extents[0] == Extent{1}) part = Expand(part, shape);
    }
  }
  return draft.Add("Concat", parts, [&](LayerParameter& layer) {
    layer.mutable_concat_param()->set_axis(static_cast<int>(axis));
  });
}

Operand Slice(Operand x, Index axis, Operand start, Operand end) {
  return SliceBy(x, axis, start, end, 1);
}

Operand Slice(Operand x, Index axis, Index start, Index end, Index step) {
  return SliceBy(x, axis, x->draft->Integers({start}), x->draft->Integers({end}), step);
}

Operand Gather(Operand x, Operand indices, Index axis) {
  return Indexed("Gather", x, indices, axis);
}

Operand GatherElements(Operand x, Operand indices, Index axis) {
  return Indexed("GatherElements", x, indices, axis);
}

Operand ShapeOf(Operand x, Index first, Index last) {
  const auto narrow = [](Index axis) {
    return static_cast<int>(std::clamp<Index>(axis, INT32_MIN, INT32_MAX));
  };
  return x->draft->Add("Shape", {x}, [&](LayerParameter& layer) {
    layer.mutable_shape_param()->set_start(narrow(first));
    if (last < x->rank()) layer.mutable_shape_param()->set_end(narrow(last));
  });
}

Operand Count(Operand end) {
  return end->draft->Add("Range", {Number(end, 0), end, Number(end, 1)});
}

Operand Reduce(ReduceParameter::Operation operation, Operand x, const std::vector<Index>& axes,
               bool keeps_axes) {
  return x->draft->Add("Reduce", {x}, [&](LayerParameter& layer) {
    ReduceParameter& given = *layer.mutable_reduce_param();
    given.set_operation(operation);
    given.mutable_axis()->Add(axes.begin(), axes.end());
    given.set_keep_axes(keeps_axes);
  });
}

Operand Softmax(const std::string& type, Operand x, Index axis) {
  return x->draft->Add(type, {x}, [&](LayerParameter& layer) {
    layer.mutable_softmax_param()->set_axis(x->shape().CanonicalAxis(static_cast<int>(axis)));
  });
}

Operand AlongChannels(Operand values, int rank) {
  std::vector<Index> pixels(std::max(rank - 2, 0));
  std::iota(pixels.begin(), pixels.end(), 1);
  return Unsqueeze(values, pixels);
}

Operand Transposed(Operand matrix) {
  if (matrix->transpose != nullptr) return matrix->transpose;
  const Index rows = matrix->shape()[0];
  const Index columns = matrix->shape()[1];
  DraftBlob* const result = matrix->draft->Constant({columns, rows}, {});
  TransposeMatrix(rows, columns, matrix->blob->cpu_data(), columns,
                  result->blob->mutable_cpu_data(), rows);
  result->is_weight = matrix->is_weight;
  result->name = matrix->name;
  result->scales = matrix->scales;
  result->transpose = matrix;
  return matrix->transpose = result;
}

}  // namespace caffe::onnx
