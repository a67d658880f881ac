// The layers whose second bottom indexes the first. An index counts from the end if negative.
#include <cmath>
#include <optional>

#include "caffe/graph/ops/broadcasting.hpp"
#include "caffe/graph/ops/folds.hpp"
#include "caffe/graph/ops/table.hpp"
#include "caffe/graph/ops/take.hpp"
#include "caffe/graph/ops/views.hpp"
#include "caffe/layers/lowering/traced_layer.hpp"

namespace caffe {
namespace {

constexpr LayerTraits kGatherTraits{
    .bottoms = Arity::Exactly(2), .first_bottom_without_gradient = 1, .keeps_element_type = true};

/// For indices that have the data's rank, and each name one element along `axis`.
struct ElementPicks {
  ElementPicks(const Shape& data, const Shape& indices, int given_axis) {
    const int axis = data.CanonicalAxis(given_axis);
    bool fits = indices.rank() == data.rank();
    for (int i = 0; fits && i < data.rank(); ++i) {
      fits = i == axis || indices[i] <= data[i];
      reached.push_back({0, i == axis ? data[i] : indices[i]});
    }
    if (!fits) throw ConfigError("the indices ({}) do not fit the data ({})", indices, data);
    picks = {indices.count(0, axis),  data[axis], indices[axis],
             indices.count(axis + 1), true,       true};
  }

  /// The part of the data that the indices lie over.
  graph::AxisRanges reached;
  ops::Picks picks{};
};

/// For indices whose last axis holds coordinates in the data's axes from `batch_axes` on.
struct TuplePicks {
  TuplePicks(const Shape& data, Value tuples, int batch_axes) {
    const Shape shape = tuples.shape();
    const int last = shape.rank() - 1;
    if (batch_axes < 0 || last < batch_axes || shape[last] < 1 ||
        shape[last] > data.rank() - batch_axes ||
        shape.Axes(0, batch_axes) != data.Axes(0, batch_axes)) {
      throw ConfigError("the indices ({}) do not fit the data ({})", shape, data);
    }
    const int end = batch_axes + static_cast<int>(shape[last]);
    picks = {data.count(0, batch_axes), data.count(batch_axes, end), shape.count(batch_axes, last),
             data.count(end), true};
    part = shape.Axes(0, last).Append(data.Axes(end, data.rank()));
    rows = shape[last] == 1 ? tuples : Flattened(data.Axes(batch_axes, end), tuples);
  }

  /// A coordinate that is out of range gives a row that is, too.
  static Value Flattened(const Shape& extents, Value tuples) {
    const Shape matrix{tuples.shape().count() / extents.rank(), extents.rank()};
    const auto by_column = [&](const std::vector<double>& values) {
      return Expand(Table(tuples.graph(), values), matrix);
    };
    std::vector<double> strides(extents.rank());
    for (int i = 0; i < extents.rank(); ++i) strides[i] = static_cast<double>(extents.count(i + 1));
    const Value given = graph::Reshape(InFullPrecision(tuples), matrix);
    const Value limit = by_column({extents.begin(), extents.end()});
    const Value place = Select(given < 0, given + limit, given);
    const Value terms = Select((place > -1) * (place < limit), place * by_column(strides),
                               static_cast<double>(extents.count()));
    return FoldAxes(ops::Fold::kSum, terms, {false, true});
  }

  ops::Picks picks{};
  Shape part;
  Value rows;
};

/// Nothing unless the indices are all in range, and equally far apart.
std::optional<graph::AxisRange> EvenlySpaced(const std::vector<double>& indices, Index extent) {
  graph::AxisRange range{0, 0, 0};
  for (const double index : indices) {
    const double place = index < 0 ? index + static_cast<double>(extent) : index;
    if (place != std::floor(place) || place < 0 || place >= static_cast<double>(extent)) {
      return std::nullopt;
    }
    const auto entry = static_cast<Index>(place);
    if (range.count == 0) range.start = entry;
    if (range.count == 1) range.step = entry - range.start;
    if (entry != range.start + range.count++ * range.step) return std::nullopt;
  }
  return indices.empty() ? std::nullopt : std::optional(range);
}

/// The indices' axes replace `axis`. Constant ones may be a slice, or one entry over and over.
class GatherLayer final : public TracedLayer {
 public:
  explicit GatherLayer(LayerBase& owner) : TracedLayer(owner, kGatherTraits) {}

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    const Shape data = bottom[0].shape();
    const Shape indices = bottom[1].shape();
    const int axis = data.CanonicalAxis(settings().gather_param().axis());
    const auto with_indices = [&](const Shape& middle) {
      return data.Axes(0, axis).Append(middle).Append(data.Axes(axis + 1, data.rank()));
    };
    const Shape top = with_indices(indices);
    const std::optional<graph::AxisRange> range =
        setting_bottoms().empty() ? std::nullopt : EvenlySpaced(setting_bottoms()[0], data[axis]);
    if (!range) {
      return {Take({data.count(0, axis), data[axis], indices.count(), data.count(axis + 1)},
                   bottom[0], bottom[1], top)};
    }
    const bool repeats = range->step == 0;
    graph::AxisRanges ranges = graph::AllOf(data);
    ranges[axis] = repeats ? graph::AxisRange{range->start, 1} : *range;
    const Shape sliced = repeats ? with_indices(graph::WithLeadingOnes({}, indices.rank())) : top;
    return {Expand(graph::Reshape(Slice(bottom[0], ranges), sliced), top)};
  }

 private:
  void SetUp(Blobs bottom, Blobs /*top*/) override {
    if (bottom[1].is_folded()) mutable_traits().first_setting_bottom = 1;
  }
};

class GatherElementsLayer final : public TracedLayer {
 public:
  explicit GatherElementsLayer(LayerBase& owner) : TracedLayer(owner, kGatherTraits) {}

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    const ElementPicks by(bottom[0].shape(), bottom[1].shape(), settings().gather_param().axis());
    return {Take(by.picks, Slice(bottom[0], by.reached), bottom[1], bottom[1].shape())};
  }
};

class GatherNDLayer final : public TracedLayer {
 public:
  explicit GatherNDLayer(LayerBase& owner) : TracedLayer(owner, kGatherTraits) {}

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    const TuplePicks by(bottom[0].shape(), bottom[1],
                        static_cast<int>(settings().gather_param().batch_axes()));
    return {Take(by.picks, bottom[0], by.rows, by.part)};
  }
};

/// The first bottom, with the third merged in where the matching Gather would read.
class ScatterLayer : public TracedLayer {
 public:
  explicit ScatterLayer(LayerBase& owner) : TracedLayer(owner, {.bottoms = Arity::Exactly(3)}) {}

 protected:
  Value Merged(const ops::Picks& picks, Value data, Value indices, Value updates,
               const Shape& expected) const {
    if (updates.shape() != expected) {
      throw ConfigError("the updates are {}, but must be {}", updates.shape(), expected);
    }
    // The schema numbers the reductions as Merge does.
    const auto merge = static_cast<ops::Merge>(settings().scatter_param().reduction());
    return Scatter(picks, merge, data, indices, updates);
  }

 private:
  ElementType TypeOfTop(int /*index*/, Blobs bottom) const override {
    const ElementType type = bottom[0].element_type();
    return type == bottom[2].element_type() ? type : ElementType::kReal;
  }
};

class ScatterElementsLayer final : public ScatterLayer {
 public:
  using ScatterLayer::ScatterLayer;

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    const Shape shape = bottom[0].shape();
    const ElementPicks by(shape, bottom[1].shape(), settings().scatter_param().axis());
    const Value merged =
        Merged(by.picks, Slice(bottom[0], by.reached), bottom[1], bottom[2], bottom[1].shape());
    if (merged.shape() == shape) return {merged};
    const Value is_reached =
        Unslice(Constant(merged.graph(), merged.shape(), 1), shape, by.reached, 0);
    return {Select(is_reached, Unslice(merged, shape, by.reached, 0), bottom[0])};
  }
};

class ScatterNDLayer final : public ScatterLayer {
 public:
  using ScatterLayer::ScatterLayer;

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    const TuplePicks by(bottom[0].shape(), bottom[1], 0);
    return {Merged(by.picks, bottom[0], by.rows, bottom[2], by.part)};
  }
};

CAFFE_REGISTER_LAYER(Gather, GatherLayer);
CAFFE_REGISTER_LAYER(GatherElements, GatherElementsLayer);
CAFFE_REGISTER_LAYER(GatherND, GatherNDLayer);
CAFFE_REGISTER_LAYER(ScatterElements, ScatterElementsLayer);
CAFFE_REGISTER_LAYER(ScatterND, ScatterNDLayer);

}  // namespace
}  // namespace caffe
