// The layers that sum, rank or otherwise combine the elements along axes.
#include <limits>

#include "caffe/graph/ops/broadcasting.hpp"
#include "caffe/graph/ops/folds.hpp"
#include "caffe/graph/ops/take.hpp"
#include "caffe/layers/lowering/traced_layer.hpp"
#include "caffe/layers/tensor/setting_lists.hpp"

namespace caffe {
namespace {

using ops::Fold;

/// The maximum where that is finite: subtracted first, it keeps exponentials in range.
Value ExponentShift(Value x, const std::vector<bool>& axes) {
  const Value largest = WithoutGradient(FoldAxes(Fold::kMax, x, axes));
  return Select(Abs(largest) < std::numeric_limits<double>::infinity(), largest, 0);
}

/// For shifted values. The 1 that the largest gives is kept out of the sum, which could not show
/// much smaller terms beside it.
Value LogOfSumOfExp(Value x, const std::vector<bool>& axes) {
  const Value is_largest = Equal(x, 0);
  const Value rest = FoldAxes(Fold::kSum, Select(is_largest, Expm1(x), Exp(x)), axes);
  return Log1p(rest + (FoldAxes(Fold::kSum, is_largest, axes) - 1));
}

class ReduceLayer final : public TracedLayer {
 public:
  explicit ReduceLayer(LayerBase& owner)
      : TracedLayer(owner, WithSettingBottoms(1, owner.layer_param().reduce_param().axis())),
        given_(settings().reduce_param()) {}

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    const Shape shape = bottom[0].shape();
    const std::vector<int> named =
        CanonicalAxes(SettingLists(*this).Integers(given_.axis()), shape.rank());
    std::vector<bool> axes(shape.rank(), named.empty());
    for (const int axis : named) axes[axis] = true;
    const Value y = gives_positions() ? Position(bottom[0], OnlyValue(named, "axis"))
                                      : Reduced(bottom[0], axes);
    Shape top;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (given_.keep_axes() || !axes[axis]) top.push_back(axes[axis] ? 1 : shape[axis]);
    }
    return {graph::Reshape(y, top)};
  }

 private:
  bool gives_positions() const { return given_.operation() >= ReduceParameter::ARG_MAX; }

  Value Position(Value x, int axis) const {
    const bool is_max = given_.operation() == ReduceParameter::ARG_MAX;
    return PositionsOfLargest(is_max ? x : -x, axis, 1, !given_.last_index());
  }

  Value Reduced(Value x, const std::vector<bool>& axes) const {
    const auto sum = [&](Value terms) { return FoldAxes(Fold::kSum, terms, axes); };
    switch (given_.operation()) {
      case ReduceParameter::MEAN: {
        Index terms = 1;
        for (int axis = 0; axis < std::ssize(axes); ++axis)
          terms *= axes[axis] ? x.shape()[axis] : 1;
        return sum(x) / static_cast<double>(terms);
      }
      case ReduceParameter::MAX:
        return Extreme(Fold::kMax, x, axes);
      case ReduceParameter::MIN:
        return Extreme(Fold::kMin, x, axes);
      case ReduceParameter::PROD:
        return FoldAxes(Fold::kProduct, x, axes);
      case ReduceParameter::L1:
        return sum(Abs(x));
      case ReduceParameter::L2: {
        const Value squares = sum(x * x);
        const Value root = Sqrt(squares);
        return WithDerivative(root, squares, Select(root > 0, 0.5 / root, 0));
      }
      case ReduceParameter::SUM_SQUARE:
        return sum(x * x);
      case ReduceParameter::LOG_SUM_EXP: {
        const Value shift = ExponentShift(x, axes);
        return LogOfSumOfExp(x - Expand(shift, x.shape()), axes) + shift;
      }
      default:
        return sum(x);
    }
  }

  /// That of no bools is false or true, rather than an infinity.
  Value Extreme(Fold fold, Value x, const std::vector<bool>& axes) const {
    const Value extreme = FoldAxes(fold, x, axes);
    return type_of_bottom(0) == ElementType::kBool ? extreme > 0 : extreme;
  }

  ElementType TypeOfTop(int /*index*/, Blobs bottom) const override {
    if (gives_positions()) return ElementType::kInt64;
    const bool chooses =
        given_.operation() == ReduceParameter::MAX || given_.operation() == ReduceParameter::MIN;
    const ElementType type = bottom[0].element_type();
    return type == ElementType::kBool && !chooses ? ElementType::kReal : type;
  }

  int ProvisionalRank(Blobs bottom) const override {
    const int rank = bottom[0].shape().rank();
    const auto named = static_cast<int>(bottom[1].count());
    return given_.keep_axes() ? rank : std::max(rank - (named > 0 ? named : rank), 0);
  }

  const ReduceParameter& given_;
};

class LogSoftmaxLayer final : public TracedLayer {
 public:
  explicit LogSoftmaxLayer(LayerBase& owner) : TracedLayer(owner, {}) {}

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    const Value x = InFullPrecision(bottom[0]);
    const Shape shape = x.shape();
    std::vector<bool> axes(shape.rank());
    axes[shape.CanonicalAxis(settings().softmax_param().axis())] = true;
    const Value shifted = x - Expand(ExponentShift(x, axes), shape);
    return {shifted - Expand(LogOfSumOfExp(shifted, axes), shape)};
  }
};

class CumSumLayer final : public TracedLayer {
 public:
  explicit CumSumLayer(LayerBase& owner)
      : TracedLayer(owner, WithSettingBottoms(1, owner.layer_param().cum_sum_param().axis())) {}

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    const CumSumParameter& given = settings().cum_sum_param();
    const std::vector<int> axes =
        CanonicalAxes(SettingLists(*this).Integers(given.axis()), bottom[0].shape().rank());
    return {SumRunning(bottom[0], OnlyValue(axes, "axis"), given.exclusive(), given.reverse())};
  }

 private:
  ElementType TypeOfTop(int /*index*/, Blobs bottom) const override {
    const ElementType type = bottom[0].element_type();
    return type == ElementType::kBool ? ElementType::kReal : type;
  }
};

/// The k largest or smallest elements in order, and their positions. Of equals the first wins.
class TopKLayer final : public TracedLayer {
 public:
  explicit TopKLayer(LayerBase& owner)
      : TracedLayer(owner, WithSettingBottoms(1, owner.layer_param().top_k_param().k())) {
    mutable_traits().tops = Arity::Exactly(2);
  }

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    const TopKParameter& given = settings().top_k_param();
    const Value x = bottom[0];
    const Shape shape = x.shape();
    const int axis = shape.CanonicalAxis(given.axis());
    const Index k = OnlyValue(SettingLists(*this).Integers(given.k()), "k");
    const Value positions = PositionsOfLargest(given.largest() ? x : -x, axis, k, true);
    const ops::Picks picks{shape.count(0, axis), shape[axis], k, shape.count(axis + 1), true, true};
    return {Take(picks, x, positions, positions.shape()), positions};
  }

 private:
  ElementType TypeOfTop(int index, Blobs bottom) const override {
    return index == 0 ? bottom[0].element_type() : ElementType::kInt64;
  }
};

CAFFE_REGISTER_LAYER(CumSum, CumSumLayer);
CAFFE_REGISTER_LAYER(LogSoftmax, LogSoftmaxLayer);
CAFFE_REGISTER_LAYER(Reduce, ReduceLayer);
CAFFE_REGISTER_LAYER(TopK, TopKLayer);

}  // namespace
}  // namespace caffe
