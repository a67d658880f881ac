#include "caffe/formula_layer.hpp"

#include <algorithm>

#include "caffe/compat/value_in_graph.hpp"
#include "caffe/layers/builtin_adapter.hpp"
#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {
namespace {

class LoweredFormula final : public LoweredLayer {
 public:
  explicit LoweredFormula(LayerBase& owner)
      : LoweredLayer(owner, {.bottoms = Arity::AtLeast(1),
                             .tops = Arity::AtLeast(1),
                             .allows_in_place = true,
                             .is_plugin = true}) {}

  void set_formula(std::unique_ptr<FormulaLayer> formula) { formula_ = std::move(formula); }

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    if (bottom.size() != formula_->ExactNumBottomBlobs()) {
      throw ConfigError("takes exactly {} bottom blob(s), but has {}",
                        formula_->ExactNumBottomBlobs(), bottom.size());
    }
    std::vector<std::vector<int>> shapes;
    for (const BlobBase* blob : bottom.span()) shapes.push_back(blob->shape());
    for (const FormulaLayer::Parameter& parameter : formula_->Parameters(shapes)) {
      DeclareParam({parameter.shape.begin(), parameter.shape.end()}, parameter.filler);
    }
  }

  /// Tries the formula on a graph that never runs.
  void Reshape(Blobs bottom, Blobs top) override {
    graph::Graph trial;
    Values inputs;
    Values parameters;
    for (int i = 0; i < bottom.size(); ++i) inputs.push_back(Constant(trial, bottom[i].shape(), 0));
    for (int i = 0; i < num_params(); ++i)
      parameters.push_back(Constant(trial, param(i).shape(), 0));
    const Values results = Lower(inputs, parameters);
    if (std::ssize(results) != top.size()) {
      throw ConfigError("its formula gives {} top(s), but it has {}", results.size(), top.size());
    }
    for (int i = 0; i < top.size(); ++i) {
      const bool is_in_place = std::ranges::count(bottom.span(), top.span()[i]) > 0;
      if (is_in_place && results[i].shape() != top[i].shape()) {
        throw ConfigError("cannot work in place, as it makes {} of {}", results[i].shape(),
                          top[i].shape());
      }
      top[i].Reshape(results[i].shape());
    }
  }

  Values Lower(const Values& bottom, const Values& param) const override {
    Values tops;
    for (const formula::Value& top : formula_->Formula(Public(bottom), Public(param))) {
      tops.push_back(formula::ValueInGraph::TensorOf(top));
    }
    return tops;
  }

 private:
  static FormulaLayer::Values Public(const Values& values) {
    FormulaLayer::Values converted;
    std::ranges::transform(values, std::back_inserter(converted), formula::ValueInGraph::From);
    return converted;
  }

  std::unique_ptr<FormulaLayer> formula_;
};

}  // namespace

template <typename Dtype>
shared_ptr<Layer<Dtype>> internal::AdaptFormula(const LayerParameter& param,
                                                std::unique_ptr<FormulaLayer> formula) {
  shared_ptr<Layer<Dtype>> layer =
      AdaptBuiltin<Dtype>(param, [](LayerBase& owner) -> std::unique_ptr<BuiltinLayer> {
        return std::make_unique<LoweredFormula>(owner);
      });
  static_cast<LoweredFormula*>(layer->builtin())->set_formula(std::move(formula));
  return layer;
}

template shared_ptr<Layer<float>> internal::AdaptFormula(const LayerParameter&,
                                                         std::unique_ptr<FormulaLayer>);
template shared_ptr<Layer<double>> internal::AdaptFormula(const LayerParameter&,
                                                          std::unique_ptr<FormulaLayer>);

}  // namespace caffe
