#pragma once

#include <memory>
#include <vector>

#include "caffe/formula.hpp"
#include "caffe/layer_factory.hpp"

namespace caffe {

/// A layer that only says what it computes. From that it has its tops' shapes and its gradient,
/// fuses with its neighbours, and runs on the CPU and on devices in every precision, as the
/// built-in activations do. It may work in place if a top has its bottom's shape.
///
/// Give the subclass a constructor from `const LayerParameter&`, and register it with
/// REGISTER_FORMULA_LAYER. Any of its functions may throw Error, or fail a CHECK.
class FormulaLayer {
 public:
  using Value = formula::Value;
  using Values = std::vector<Value>;

  struct Parameter {
    std::vector<int> shape;
    FillerParameter filler;
  };

  virtual ~FormulaLayer() = default;

  virtual int ExactNumBottomBlobs() const { return 1; }
  /// The learned parameters, for bottoms of these shapes. Called once.
  virtual std::vector<Parameter> Parameters(
      const std::vector<std::vector<int>>& /*bottom_shapes*/) const {
    return {};
  }
  /// The tops. Called when shapes change, and not on every pass: it must depend on nothing but the
  /// settings and its arguments.
  virtual Values Formula(const Values& bottom, const Values& parameters) const = 0;
};

namespace internal {
template <typename Dtype>
shared_ptr<Layer<Dtype>> AdaptFormula(const LayerParameter& param,
                                      std::unique_ptr<FormulaLayer> formula);
}  // namespace internal

}  // namespace caffe

/// Registers the class `typeLayer`, a FormulaLayer, for layers of type "type".
#define REGISTER_FORMULA_LAYER(type)                                            \
  template <typename Dtype>                                                     \
  ::boost::shared_ptr<::caffe::Layer<Dtype>> Create##type##Layer(               \
      const ::caffe::LayerParameter& param) {                                   \
    return ::caffe::internal::AdaptFormula<Dtype>(                              \
        param, std::unique_ptr<::caffe::FormulaLayer>(new type##Layer(param))); \
  }                                                                             \
  REGISTER_LAYER_CREATOR(type, Create##type##Layer)
