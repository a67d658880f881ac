#include "caffe/graph/passes/views.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "caffe/graph/ops/attention.hpp"
#include "caffe/graph/ops/parts.hpp"
#include "caffe/graph/ops/product.hpp"
#include "caffe/graph/ops/views.hpp"
#include "caffe/graph/values.hpp"

namespace caffe::graph {
namespace {

using ops::View;

/// Nothing unless the ranges all go forward.
std::optional<View> ViewOfRanges(const AxisRanges& ranges, const Shape& whole) {
  Shape shape;
  Shape strides = ops::StridesOf(whole);
  Index start = 0;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    if (ranges[axis].step < 1 || ranges[axis].count < 1) return std::nullopt;
    shape.push_back(ranges[axis].count);
    start += ranges[axis].start * strides[axis];
    strides[axis] *= ranges[axis].step;
  }
  return ops::StridedView(shape, strides, start);
}

View ViewOfPart(const Shape& part, const Shape& whole, int axis, Index first) {
  return ops::StridedView(part, ops::StridesOf(whole), first * whole.count(axis + 1));
}

View ViewOfOrder(const std::vector<int>& order, const Shape& permuted, const Shape& source) {
  Shape strides;
  for (const int axis : order) strides.push_back(source.count(axis + 1));
  return ops::StridedView(permuted, strides);
}

/// For a permutation into `shape`: whether `span` is one axis of the whole, with this stride.
bool SpansOneAxis(const View& view, const Shape& shape, AxisSpan span, Index stride) {
  const Index inner = shape.count(span.last);
  const View::Axis line{shape.count(span.first, span.last), inner};
  const View all{.axes = {{inner, 1}, line, {shape.count(0, span.first), shape.count(span.first)}}};
  return Composed(view, all) &&
         Composed(view, {.axes = {line}}) == View{.axes = {{line.extent, stride}}};
}

/// For a matrix whose rows are those of its whole with two axes exchanged, as from batch-first to
/// sequence-first: the same for rows of another length.
std::optional<View> ExchangeOfRows(const Viewing& matrix, Index columns, Index other_columns) {
  const std::vector<View::Axis>& axes = matrix.view.axes;
  if (!matrix.takes_all() || axes.size() != 3 || axes[0] != View::Axis{columns, 1}) {
    return std::nullopt;
  }
  return ops::StridedView({axes[2].extent, axes[1].extent, other_columns},
                          {other_columns, axes[2].extent * other_columns, 1});
}

class ViewComposer {
 public:
  explicit ViewComposer(const JointGraph& source) : source_(source) {}

  JointGraph Run() {
    Id first_backward = 0;
    for (Id id = 0; id < source_.graph.size(); ++id) {
      is_backward_ = id >= source_.first_backward;
      graph_.set_layer(source_.graph[id].layer);
      values_.push_back(Rewrite(id));
      if (!is_backward_) first_backward = graph_.size();
    }
    return {std::move(graph_), first_backward};
  }

 private:
  /// A value that is zero but for pieces of one whole.
  struct Collage {
    Value whole;
    std::vector<ops::MovedElements> pieces;
  };

  Value Rewrite(Id id) {
    Node node = source_.graph[id];
    Values x;
    x.reserve(node.inputs.size());
    for (Id& input : node.inputs) input = x.emplace_back(values_[input]).id();
    if (node.kind == Kind::kIdentity || node.kind == Kind::kDerivative) return x[0];
    const auto is_empty = [](const Value& value) { return value.shape().count() == 0; };
    const bool has_elements = node.shape.count() > 0 && std::ranges::none_of(x, is_empty);
    const Value known = has_elements ? RewriteAsView(id, node, x) : Value();
    const Value value = known ? known : graph_.Add(node);
    if (!known && has_elements && FollowsProduct(node, x)) fusible_.insert(value.id());
    return value;
  }

  /// Returns no value for a node that is to stay as it is.
  Value RewriteAsView(Id id, const Node& node, const Values& x) {
    if (node.kind == Kind::kReshape) return Reshaped(x[0], node.shape);
    if (node.kind == Kind::kSum) return SumOfWhole(x[0], node.span);
    if (node.Is(Primitive::kAdd) || node.Is(Primitive::kMultiply)) return Combine(node, x);
    if (node.kind != Kind::kCall && node.kind != Kind::kResult) return {};

    const Id call = node.kind == Kind::kCall ? id : source_.graph[id].inputs[0];
    if (IsAttention(node)) {
      results_[call] = AttendInPlace(node, {ViewingOf(x[0]), ViewingOf(x[1]), ViewingOf(x[2])});
    }
    if (results_.contains(call)) return Emit(results_[call][node.result], node.shape);
    if (AxisOfCut(source_.graph[call]) >= 0) return PartOfCut(call, node);
    if (const std::vector<int>* order = OrderOf(node)) {
      return Select(node, x[0], ViewOfOrder(*order, node.shape, x[0].shape()), true);
    }
    if (const AxisRanges* ranges = RangesOfSlice(node)) {
      const std::optional<View> view = ViewOfRanges(*ranges, x[0].shape());
      return view ? Select(node, x[0], *view, false) : Value();
    }
    if (const AxisRanges* ranges = RangesAmongZeros(node)) return AmongZeros(node, x[0], *ranges);
    if (AxisOfJoin(node) >= 0) return Joined(node, x);
    return IsMatrixProduct(node) ? ProductOfWhole(node, x) : Value();
  }

  Viewing ViewingOf(Value x) const {
    const auto found = viewings_.find(x.id());
    return found != viewings_.end() ? found->second : Viewing::Of(x);
  }

  Value Note(Value value, Viewing viewing) {
    if (viewing.whole.id() != value.id()) viewings_[value.id()] = std::move(viewing);
    return value;
  }

  Value Emit(const Viewing& viewing, const Shape& shape) {
    return Note(viewing.is_plain() ? Reshape(viewing.whole, shape) : Viewed(viewing, shape),
                viewing);
  }

  Value Reshaped(Value x, const Shape& shape) {
    const Value value = Note(Reshape(x, shape), ViewingOf(x));
    if (collages_.contains(x.id())) collages_.emplace(value.id(), collages_.at(x.id()));
    return value;
  }

  static bool IsChannelsLast(const View& view, const Shape& shape) {
    return view == ops::LayoutView(shape, Layout::kChannelsLast);
  }

  /// For a node that takes `view` of x. One copy replaces a chain that `ends` here, unless it would
  /// gather single elements, which the links may do faster.
  Value Select(const Node& node, Value x, const View& view, bool ends) {
    const Viewing earlier = ViewingOf(x);
    const std::optional<View> both = Composed(earlier.view, view);
    if (!both) return Note(graph_.Add(node), {x, view});
    const bool is_cheap = both->axes[0].stride == 1 || IsChannelsLast(*both, node.shape);
    if (ends && is_cheap && !earlier.is_plain()) return Emit({earlier.whole, *both}, node.shape);
    return Note(graph_.Add(node), {earlier.whole, *both});
  }

  Value PartOfCut(Id call, const Node& node) {
    const int axis = AxisOfCut(source_.graph[call]);
    const Value whole = values_[source_.graph[call].inputs[0]];
    Index first = 0;
    for (int i = 0; i < node.result; ++i) first += source_.graph[call + i].shape[axis];
    return Select(node, whole, ViewOfPart(node.shape, whole.shape(), axis, first), false);
  }

  /// The gradients of slices that share out a whole add up to a view again.
  Value Assemble(const Node& node, Collage collage) {
    const std::optional<View> view = ops::Assembled(collage.pieces);
    if (view && CountOf(*view) == node.shape.count() && view->axes[0].stride == 1) {
      return Emit({collage.whole, *view}, node.shape);
    }
    const Value value = graph_.Add(node);
    if (node.inputs.size() == 1 || node.Is(Primitive::kAdd)) {
      collages_.emplace(value.id(), std::move(collage));
    }
    return value;
  }

  Value AmongZeros(const Node& node, Value x, const AxisRanges& ranges) {
    const std::optional<View> places = ViewOfRanges(ranges, node.shape);
    const Viewing part = ViewingOf(x);
    return places ? Assemble(node, {part.whole, {{part.view, *places}}}) : Value();
  }

  Value Joined(const Node& node, const Values& parts) {
    const int axis = AxisOfJoin(node);
    Collage collage{ViewingOf(parts[0]).whole, {}};
    Index first = 0;
    for (const Value& part : parts) {
      const Viewing viewing = ViewingOf(part);
      if (viewing.whole.id() != collage.whole.id()) return {};
      collage.pieces.push_back({viewing.view, ViewOfPart(part.shape(), node.shape, axis, first)});
      first += part.shape()[axis];
    }
    return Assemble(node, std::move(collage));
  }

  Value Combine(const Node& node, const Values& x) {
    const auto a = collages_.find(x[0].id());
    const auto b = collages_.find(x[1].id());
    if (node.Is(Primitive::kAdd) && a != collages_.end() && b != collages_.end() &&
        a->second.whole.id() == b->second.whole.id()) {
      Collage both = a->second;
      both.pieces.insert(both.pieces.end(), b->second.pieces.begin(), b->second.pieces.end());
      constexpr size_t kMostPieces = 8;
      return both.pieces.size() > kMostPieces ? Value() : Assemble(node, std::move(both));
    }
    const Value value = BeforePermutation(node, x[0], x[1]);
    return value ? value : BeforePermutation(node, x[1], x[0]);
  }

  static bool IsMatrixProduct(const Node& node) {
    const ProductOp* const product = ProductOf(node);
    return product != nullptr && product->settings().problem.axes.empty() &&
           product->settings().problem.groups == 1;
  }

  /// Whether a product's epilogue can take the node.
  bool FollowsProduct(const Node& node, const Values& x) const {
    if (IsMatrixProduct(node)) return !ProductOf(node)->gives_weights();
    if (!node.Is(Primitive::kAdd)) return false;
    const Viewing sums = ViewingOf(x[0]);
    return sums.is_plain() && fusible_.contains(sums.whole.id()) &&
           graph_[x[1].id()].kind == Kind::kBroadcast;
  }

  /// A product takes rows in any order.
  Value ProductOfWhole(Node node, const Values& x) {
    const auto unpermuted = [&](int input) {
      return Reshaped(ViewingOf(x[input]).whole, x[input].shape()).id();
    };
    const auto exchange = [&](int input, Index columns) {
      return ExchangeOfRows(ViewingOf(x[input]), x[input].shape()[1], columns);
    };
    if (ProductOf(node)->gives_weights()) {
      if (!exchange(0, 1) || exchange(0, 1) != exchange(1, 1)) return {};
      node.inputs = {unpermuted(0), unpermuted(1)};
      return graph_.Add(node);
    }
    const std::optional<View> view = exchange(0, node.shape[1]);
    if (!view) return {};
    node.inputs[0] = unpermuted(0);
    const Value product = graph_.Add(node);
    fusible_.insert(product.id());
    return Emit({product, *view}, node.shape);
  }

  /// Where x is a permuted product, has the product's epilogue combine it with `other`.
  Value BeforePermutation(const Node& node, Value x, Value other) {
    const Viewing sums = ViewingOf(x);
    if (sums.is_plain() || !sums.takes_all() || !fusible_.contains(sums.whole.id())) return {};
    const Shape shape = sums.whole.shape();
    const int last = shape.rank() - 1;
    const Node term = graph_[other.id()];
    Value operand;
    if (term.kind == Kind::kBroadcast && graph_[term.inputs[0]].shape == Shape{shape[last]} &&
        SpansOneAxis(sums.view, node.shape, term.span, 1)) {
      operand = Broadcast({graph_, term.inputs[0]}, shape, {last, last + 1});
    } else if (node.Is(Primitive::kAdd) && !IsInlinedOperand(term)) {
      operand = Unpermuted(other, sums);
    }
    if (!operand) return {};
    const Value value = Apply(node.primitive, {sums.whole, operand});
    fusible_.insert(value.id());
    return Emit({value, sums.view}, node.shape);
  }

  static bool IsInlinedOperand(const Node& node) {
    return node.kind == Kind::kBroadcast || node.kind == Kind::kConstant;
  }

  /// x in the order of the whole of `model`, if that takes no copy.
  Value Unpermuted(Value x, const Viewing& model) {
    const Shape shape = model.whole.shape();
    const Viewing own = ViewingOf(x);
    if (own.takes_all() && own.view == model.view) return Reshaped(own.whole, shape);
    // Images are channels-last already. In a backward pass, their own product takes the sum.
    if (is_backward_ || x.shape().rank() < 4 || !IsChannelsLast(model.view, x.shape())) return {};
    const View inverse = ops::Assembled({{ops::DenseView(shape.count()), model.view}}).value();
    return Viewed({x, inverse}, shape);
  }

  /// A sum takes its terms in any order.
  Value SumOfWhole(Value x, AxisSpan span) {
    const Viewing terms = ViewingOf(x);
    if (terms.is_plain() || !terms.takes_all()) return {};
    const Shape whole = terms.whole.shape();
    const Index columns = x.shape().count(span.first, span.last);
    if (SpansOneAxis(terms.view, x.shape(), span, 1)) {
      return Sum(Reshape(terms.whole, {whole.count() / columns, columns}), {1, 2});
    }
    const bool goes_by_channel = whole.rank() > 3 && whole[1] == columns &&
                                 SpansOneAxis(terms.view, x.shape(), span, whole.count(2));
    return goes_by_channel ? Sum(terms.whole, {1, 2}) : Value();
  }

  const JointGraph& source_;
  Graph graph_;
  bool is_backward_ = false;
  /// For each node of the source.
  Values values_;
  /// For the source's calls that have been made anew.
  std::map<Id, std::vector<Viewing>> results_;

  std::map<Id, Viewing> viewings_;
  std::map<Id, Collage> collages_;
  /// Matrix products, and what their epilogues can take.
  std::set<Id> fusible_;
};

}  // namespace

JointGraph ComposeViews(const JointGraph& source) { return ViewComposer(source).Run(); }

}  // namespace caffe::graph
