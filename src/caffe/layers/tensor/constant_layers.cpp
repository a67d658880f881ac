// The layers that make values out of settings and shapes.
#include <algorithm>
#include <cmath>

#include "caffe/graph/ops/table.hpp"
#include "caffe/layers/lowering/exact_evaluation.hpp"
#include "caffe/layers/lowering/traced_layer.hpp"
#include "caffe/layers/tensor/element_types.hpp"
#include "caffe/layers/tensor/setting_lists.hpp"

namespace caffe {
namespace {

/// One whose Reshape writes its top.
class FoldedLayer : public BuiltinLayer {
 public:
  void Forward(Context& /*ctx*/, Blobs /*bottom*/, Blobs /*top*/) final {}

 protected:
  FoldedLayer(LayerBase& owner, int bottoms)
      : BuiltinLayer(owner, {.bottoms = Arity::Exactly(bottoms),
                             .first_bottom_without_gradient = 0,
                             .first_param_without_gradient = 0}) {}

 private:
  bool ChooseHowToRun(Blobs /*bottom*/, Blobs /*top*/) final { return true; }
};

class ConstantLayer final : public FoldedLayer {
 public:
  explicit ConstantLayer(LayerBase& owner)
      : FoldedLayer(owner, 0),
        given_(settings().constant_param()),
        shape_(given_.shape().dim().begin(), given_.shape().dim().end()),
        values_(given_.value().begin(), given_.value().end()) {
    if (given_.type() == Element::REAL ? !given_.int_value().empty() : !values_.empty()) {
      throw ConfigError("constant_param takes value for type: REAL, and int_value for the others");
    }
    for (const Index value : given_.int_value()) {
      values_.push_back(Narrowed(static_cast<double>(value), FromSchema(given_.type())));
    }
    if (values_.size() > 1 && std::ssize(values_) != shape_.count()) {
      throw ConfigError("constant_param has {} values for the shape {}", values_.size(), shape_);
    }
  }

 private:
  void SetUp(Blobs /*bottom*/, Blobs /*top*/) override {
    if (values_.empty() && shape_.count() > 0) DeclareParam(shape_, FillerParameter());
  }

  ElementType TypeOfTop(int /*index*/, Blobs /*bottom*/) const override {
    return FromSchema(given_.type());
  }

  void Reshape(Blobs /*bottom*/, Blobs top) override {
    top[0].Reshape(shape_);
    if (values_.empty() && shape_.count() > 0) return top[0].data().Share(param(0).data());
    values_.resize(shape_.count(), values_.empty() ? 0 : values_[0]);
    top[0].data().WriteExact(values_);
  }

  const ConstantParameter& given_;
  Shape shape_;
  std::vector<double> values_;
};

/// The bottom's extents.
class ShapeLayer final : public FoldedLayer {
 public:
  explicit ShapeLayer(LayerBase& owner) : FoldedLayer(owner, 1) {}

 private:
  ElementType TypeOfTop(int /*index*/, Blobs /*bottom*/) const override {
    return ElementType::kInt64;
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const ShapeParameter& given = settings().shape_param();
    const Shape& shape = bottom[0].shape();
    const auto within = [&](int axis) {
      return std::clamp(axis < 0 ? axis + shape.rank() : axis, 0, shape.rank());
    };
    const int first = within(given.start());
    const int last = std::max(first, given.has_end() ? within(given.end()) : shape.rank());
    top[0].Reshape({last - first});
    top[0].data().WriteExact(std::vector<double>(shape.begin() + first, shape.begin() + last));
  }
};

/// From the first bottom up to, but without, the second, in steps of the third.
class RangeLayer final : public TracedLayer {
 public:
  explicit RangeLayer(LayerBase& owner)
      : TracedLayer(owner, {.bottoms = Arity::Exactly(3),
                            .first_bottom_without_gradient = 0,
                            .keeps_element_type = true,
                            .first_setting_bottom = 0}) {}

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    const double start = OnlyValue(setting_bottoms()[0], "the start");
    const double limit = OnlyValue(setting_bottoms()[1], "the limit");
    const double step = OnlyValue(setting_bottoms()[2], "the step");
    const double count = std::ceil((limit - start) / step);
    if (!(count <= kMostExactElements)) {
      throw ConfigError("the range from {} to {} in steps of {} is too long", start, limit, step);
    }
    std::vector<double> values(static_cast<size_t>(std::max(count, 0.0)));
    for (size_t i = 0; i < values.size(); ++i) values[i] = start + static_cast<double>(i) * step;
    return {Table(bottom[0].graph(), values)};
  }

 private:
  int ProvisionalRank(Blobs /*bottom*/) const override { return 1; }
};

CAFFE_REGISTER_LAYER(Constant, ConstantLayer);
CAFFE_REGISTER_LAYER(Range, RangeLayer);
CAFFE_REGISTER_LAYER(Shape, ShapeLayer);

}  // namespace
}  // namespace caffe
