#include "caffe/graph/ops/matmul.hpp"

#include "caffe/layers/lowering/traced_layer.hpp"

namespace caffe {
namespace {

/// As NumPy's matmul: a first bottom of one axis is a row, and a second is a column.
class MatMulLayer final : public TracedLayer {
 public:
  explicit MatMulLayer(LayerBase& owner)
      : TracedLayer(owner, {.bottoms = Arity::Exactly(2), .keeps_element_type = true}) {}

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    const MatMulParameter& given = settings().matmul_param();
    const Shape a = bottom[0].shape();
    const Shape b = bottom[1].shape();
    if (a.rank() < (given.transpose_a() ? 2 : 1) || b.rank() < (given.transpose_b() ? 2 : 1)) {
      throw ConfigError("the bottoms ({} and {}) have too few axes", a, b);
    }
    const Value y = MatMul(a.rank() == 1 ? graph::Reshape(bottom[0], {1, a[0]}) : bottom[0],
                           b.rank() == 1 ? graph::Reshape(bottom[1], {b[0], 1}) : bottom[1],
                           given.transpose_a(), given.transpose_b());
    const Shape product = y.shape();
    const int rows = product.rank() - 2;
    Shape top = product.Axes(0, rows);
    if (a.rank() > 1) top.push_back(product[rows]);
    if (b.rank() > 1) top.push_back(product[rows + 1]);
    return {graph::Reshape(y, top)};
  }
};

CAFFE_REGISTER_LAYER(MatMul, MatMulLayer);

}  // namespace
}  // namespace caffe
