#include "caffe/onnx/extent_rules.hpp"

#include <algorithm>
#include <initializer_list>

#include "caffe/base/integers.hpp"

namespace caffe::onnx {
namespace {

constexpr Index kLongestShapeList = Variable::kMaxAxes;

class ExtentRules {
 public:
  ExtentRules(const DraftLayer& layer, const LayerTraits& traits)
      : layer_(layer), settings_(layer.settings), traits_(traits), draft_(*layer.tops[0]->draft) {
    for (size_t i = traits.first_setting_bottom; i < layer.bottoms.size(); ++i) {
      has_fixed_settings_ = has_fixed_settings_ && layer.bottoms[i]->is_constant;
    }
  }

  Extents ExtentsOf(const DraftBlob& top) const {
    const auto is_fixed = [](const DraftBlob* bottom) { return AreFixed(bottom->extents); };
    const bool follows_shapes = !traits_.shapes_depend_on_data && !Is({"NonZero"});
    if (Is({"Shape"}) ||
        (follows_shapes && has_fixed_settings_ && std::ranges::all_of(layer_.bottoms, is_fixed))) {
      return FixedExtents(top.shape());
    }
    Extents extents = follows_shapes ? ByRule(top.shape(), &top == layer_.tops[0]) : Extents();
    if (std::ssize(extents) != top.rank()) extents.assign(top.rank(), kOpen);
    for (int axis = 0; axis < top.rank(); ++axis) {
      const bool is_belied = extents[axis].is_fixed() && extents[axis].factor != top.shape()[axis];
      if (is_belied) extents[axis] = draft_.NewUnknown();
    }
    return extents;
  }

  std::optional<Extents> Contents(const DraftBlob& top) const {
    if (!top.example().is_folded() || !IsInteger(top.type()) || top.rank() > 1 ||
        top.count() > kLongestShapeList || !AreFixed(top.extents) ||
        std::ranges::all_of(layer_.bottoms, &DraftBlob::is_constant)) {
      return std::nullopt;
    }
    Extents contents = KnownContents(top);
    if (std::ssize(contents) != top.count()) contents.clear();
    while (std::ssize(contents) < top.count()) contents.push_back(draft_.NewUnknown());
    return contents;
  }

 private:
  /// No example has this extent, so it becomes an unknown.
  inline static const Extent kOpen{-1};

  bool Is(std::initializer_list<std::string_view> types) const {
    return std::ranges::count(types, settings_.type()) > 0;
  }
  const Extents& Bottom(size_t index = 0) const { return layer_.bottoms[index]->extents; }
  int Canonical(Index axis) const {
    return static_cast<int>(axis < 0 ? axis + layer_.bottoms[0]->rank() : axis);
  }
  template <typename Axes>
  bool Names(const Axes& axes, int axis) const {
    return std::ranges::any_of(axes, [&](Index named) { return Canonical(named) == axis; });
  }

  Extents ByRule(const Shape& top, bool is_first) const {
    // Such a layer keeps its bottom's shape.
    if (traits_.allows_in_place || Is({"Cast", "CumSum", "IsNaN", "LogSoftmax", "LRN", "Not",
                                       "ScatterElements", "ScatterND"})) {
      return Bottom();
    }
    if (Is({"Add", "And", "Div", "Equal", "FMod", "Greater", "GreaterOrEqual", "Less",
            "LessOrEqual", "Max", "Min", "Mod", "Mul", "Or", "Pow", "Sub", "Where", "Xor"})) {
      Extents common;
      for (const DraftBlob* bottom : layer_.bottoms) common = Broadcast(common, bottom->extents);
      return common;
    }
    if (Is({"Convolution", "Deconvolution", "Pad", "Pooling", "Resize", "Slice", "StridedSlice",
            "Tile", "TopK", "DepthToSpace", "SpaceToDepth"})) {
      return AxisByAxis(top);
    }
    if (Is({"Expand", "Reshape"})) return ToTarget();
    if (Is({"Concat"})) return Joined(top);
    if (settings_.has_recurrent_param())
      return {is_first ? Bottom()[0] : Extent{top[0]}, Bottom()[1], {top[2]}};
    if (Is({"Attention", "Embed", "Gather", "InnerProduct", "MatMul"})) return OfProduct(top);
    return layer_.bottoms.size() == 1 ? OfRearrangement(top) : Extents();
  }

  static Extents Broadcast(Extents a, Extents b) {
    if (a.size() < b.size()) std::swap(a, b);
    for (auto own = a.rbegin(), other = b.rbegin(); other != b.rend(); ++own, ++other) {
      if (*own == *other || *other == Extent{1} || (own->is_fixed() && own->factor > 1)) continue;
      *own = *own == Extent{1} || other->is_fixed() ? *other : kOpen;
    }
    return a;
  }

  /// Whether the layer may give the axis another extent.
  bool Changes(int axis) const {
    const int rank = layer_.bottoms[0]->rank();
    if (Is({"StridedSlice"})) {
      const auto& axes = settings_.strided_slice_param().axis();
      return axes.empty() || Names(axes, axis);
    }
    if (Is({"Pad"})) {
      const PadParameter& given = settings_.pad_param();
      return given.pad_size() != 2 * rank || !given.axis().empty() || layer_.bottoms.size() > 2 ||
             given.pad(axis) + given.pad(rank + axis) != 0;
    }
    if (Is({"Resize"})) {
      const ResampleParameter& given = settings_.resize_param();
      if (!given.axis().empty()) return Names(given.axis(), axis);
      return !has_fixed_settings_ || axis >= rank - given.size_size() - given.scale_size();
    }
    if (Is({"Slice"})) return axis == Canonical(settings_.slice_param().axis());
    if (Is({"TopK"})) return axis == Canonical(settings_.top_k_param().axis());
    if (Is({"Tile"})) return layer_.bottoms.size() > 1 || axis == settings_.tile_param().axis();
    return axis > (Is({"Pooling"}) ? 1 : 0);
  }

  /// For a layer in which each extent follows from the same one of the bottom, and from settings.
  Extents AxisByAxis(const Shape& top) const {
    if (Is({"Resize"}) && layer_.bottoms.size() == 2 && settings_.resize_param().axis().empty() &&
        !settings_.resize_param().has_aspect()) {
      Extents extents = Bottom();
      const Extents sizes =
          ContentsOf(*layer_.bottoms[1]).value_or(Extents(layer_.bottoms[1]->count(), kOpen));
      std::ranges::copy_backward(sizes, extents.end());
      return extents;
    }
    const bool is_apart = has_fixed_settings_ && !settings_.resize_param().has_aspect();
    Extents extents = Bottom();
    for (int axis = 0; axis < top.rank(); ++axis) {
      const bool is_set = (axis == 1 && settings_.has_convolution_param()) ||
                          settings_.pooling_param().global_pooling();
      const bool is_fixed = is_set || (is_apart && extents[axis].is_fixed());
      if (Changes(axis)) extents[axis] = is_fixed ? Extent{top[axis]} : kOpen;
    }
    return extents;
  }

  Extents ToTarget() const {
    const auto& stated =
        Is({"Expand"}) ? settings_.expand_param().dim() : settings_.reshape_param().shape().dim();
    const std::optional<Extents> target = layer_.bottoms.size() == 2
                                              ? ContentsOf(*layer_.bottoms[1])
                                              : FixedExtents({stated.begin(), stated.end()});
    if (!target) return {};
    if (Is({"Expand"})) return Broadcast(Bottom(), *target);
    return ReshapedExtents(Bottom(), *target, !settings_.reshape_param().allow_zero());
  }

  Extents Joined(const Shape& top) const {
    const int along = Canonical(settings_.concat_param().axis());
    Extents extents = Bottom();
    for (const DraftBlob* bottom : layer_.bottoms) {
      for (int axis = 0; axis < top.rank(); ++axis) {
        const Extent& other = bottom->extents[axis];
        if (axis == along && !other.is_fixed()) extents[axis] = kOpen;
        if (axis != along && (other.is_fixed() || other == draft_.stated_batch()))
          extents[axis] = other;
      }
    }
    if (extents[along] != kOpen) extents[along] = {top[along]};
    return extents;
  }

  Extents OfProduct(const Shape& top) const {
    Extents extents = Bottom();
    if (Is({"Gather"})) {
      const auto axis = extents.begin() + Canonical(settings_.gather_param().axis());
      extents.insert(extents.erase(axis), Bottom(1).begin(), Bottom(1).end());
      return extents;
    }
    if (Is({"Embed", "InnerProduct"})) {
      extents.resize(top.rank() - 1);
      extents.push_back({top[top.rank() - 1]});
      return extents;
    }
    if (extents.size() < 2 || Bottom(1).size() < 2 || settings_.has_matmul_param()) return {};
    if (settings_.attention_param().has_num_heads()) return {extents[0], extents[1], kOpen};
    Extents columns = Bottom(Is({"Attention"}) ? 2 : 1);
    extents.back() = columns[columns.size() - 2] = {1};
    return Broadcast(extents, columns);
  }

  Extents OfRearrangement(const Shape& top) const {
    const Extents& bottom = Bottom();
    Extents extents;
    if (Is({"Permute"})) {
      for (const Index axis : settings_.permute_param().order()) extents.push_back(bottom[axis]);
    } else if (Is({"Flatten"})) {
      const auto first = bottom.begin() + Canonical(settings_.flatten_param().axis());
      const auto last = bottom.begin() + Canonical(settings_.flatten_param().end_axis()) + 1;
      extents.assign(bottom.begin(), first);
      extents.push_back(ProductOf({first, last}));
      extents.insert(extents.end(), last, bottom.end());
    } else if (Is({"Unsqueeze"})) {
      const auto& axes = settings_.squeeze_param().axis();
      for (auto next = bottom.begin(); std::ssize(extents) < top.rank();) {
        const Index axis = std::ssize(extents);
        const bool is_new =
            std::ranges::count(axes, axis) + std::ranges::count(axes, axis - top.rank()) > 0;
        extents.push_back(is_new ? Extent{1} : *next++);
      }
    } else if (Is({"Reduce", "Squeeze"})) {
      return WithoutAxes(
          Is({"Reduce"}) ? settings_.reduce_param().axis() : settings_.squeeze_param().axis(),
          Is({"Reduce"}) && settings_.reduce_param().keep_axes());
    }
    return extents;
  }

  Extents WithoutAxes(const google::protobuf::RepeatedField<Index>& axes, bool leaves_ones) const {
    Extents extents;
    for (int axis = 0; !axes.empty() && axis < std::ssize(Bottom()); ++axis) {
      if (!Names(axes, axis) || leaves_ones)
        extents.push_back(Names(axes, axis) ? Extent{1} : Bottom()[axis]);
    }
    return extents;
  }

  Extents KnownContents(const DraftBlob& top) const {
    if (Is({"Shape"})) {
      const int first =
          std::clamp(Canonical(settings_.shape_param().start()), 0, layer_.bottoms[0]->rank());
      return {Bottom().begin() + first, Bottom().begin() + first + top.count()};
    }
    std::vector<Extents> lists;
    for (const DraftBlob* bottom : layer_.bottoms) {
      const std::optional<Extents> contents = ContentsOf(*bottom);
      if (!contents) return {};
      lists.push_back(*contents);
    }
    if (Is({"Cast", "Reshape", "Squeeze", "Unsqueeze"}) && top.type() != ElementType::kUint8)
      return lists[0];
    if (Is({"Mul", "Div"})) return top.count() == 1 ? ProductOrQuotient(lists) : Extents();
    Extents contents;
    if (Is({"Concat"})) {
      for (const Extents& list : lists) contents.insert(contents.end(), list.begin(), list.end());
    }
    for (const Index position : ChosenPositions()) contents.push_back(lists[0][position]);
    return contents;
  }

  Extents ProductOrQuotient(std::vector<Extents> lists) const {
    const OperandParameter& numbers = settings_.operand_param();
    if (numbers.has_first()) lists.insert(lists.begin(), Extents{{ToInt64(numbers.first())}});
    if (numbers.has_second()) lists.push_back({{ToInt64(numbers.second())}});
    const std::optional<Extent> result =
        Is({"Mul"}) ? lists[0][0] * lists[1][0] : lists[0][0] / lists[1][0];
    return result ? Extents{*result} : Extents();
  }

  /// For a layer that picks from a list: found by having it pick from the list's positions.
  std::vector<Index> ChosenPositions() const {
    Operands bottoms = layer_.bottoms;
    if (!Is({"Gather", "StridedSlice"}) ||
        !std::all_of(bottoms.begin() + 1, bottoms.end(), std::mem_fn(&DraftBlob::is_constant))) {
      return {};
    }
    std::vector<Index> positions(bottoms[0]->count());
    std::iota(positions.begin(), positions.end(), 0);
    bottoms[0] = draft_.Restated(draft_.Integers(positions), bottoms[0]->shape());
    return draft_.Add(settings_.type(), bottoms, settings_)->integers();
  }

  const DraftLayer& layer_;
  const LayerParameter& settings_;
  const LayerTraits& traits_;
  Draft& draft_;
  bool has_fixed_settings_ = true;
};

}  // namespace

void InferExtents(const DraftLayer& layer, const LayerTraits& traits) {
  for (DraftBlob* top : layer.tops) {
    const ExtentRules rules(layer, traits);
    top->extents = rules.ExtentsOf(*top);
    top->contents = rules.Contents(*top);
  }
}

std::optional<Extents> ContentsOf(const DraftBlob& blob) {
  if (!blob.is_constant) return blob.contents;
  if (!IsInteger(blob.type()) || blob.rank() > 1 || blob.count() > kLongestShapeList)
    return std::nullopt;
  const std::vector<Index> values = blob.integers();
  return FixedExtents({values.begin(), values.end()});
}

Extents ReshapedExtents(const Extents& bottom, Extents target, bool zero_copies) {
  for (size_t axis = 0; zero_copies && axis < std::min(target.size(), bottom.size()); ++axis) {
    if (target[axis] == Extent{0}) target[axis] = bottom[axis];
  }
  const auto open = std::ranges::find(target, Extent{-1});
  if (open != target.end()) {
    *open = {1};
    *open = (ProductOf(bottom) / ProductOf(target)).value_or(Extent{-1});
  }
  return target;
}

}  // namespace caffe::onnx
