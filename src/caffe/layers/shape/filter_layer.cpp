#include "caffe/layers/shape/row_picking_layer.hpp"

namespace caffe {
namespace {

/// Passes on, from each bottom but the last, the entries of axis 0 for which the last is not zero.
/// Between a Reshape and the next Forward, the tops have room for every entry.
class FilterLayer final : public RowPickingLayer {
 public:
  explicit FilterLayer(LayerBase& owner)
      : RowPickingLayer(owner, {.bottoms = Arity::AtLeast(2),
                                .tops = Arity::AtLeast(1),
                                .backward_reads_bottoms = false,
                                .backward_reads_tops = false,
                                .shapes_depend_on_data = true}) {}

  void Reshape(Blobs bottom, Blobs top) override {
    if (top.size() != bottom.size() - 1) {
      throw ConfigError(
          "there are {} tops, but one is needed for each of the {} bottoms before the selector",
          top.size(), bottom.size() - 1);
    }
    const Shape& selector = bottom[top.size()].shape();
    if (selector.rank() == 0 || selector.count(1) != 1) {
      throw ConfigError("the selector is {}, but must have one value for each entry of axis 0",
                        selector);
    }
    for (int i = 0; i < top.size(); ++i) {
      const Shape& shape = bottom[i].shape();
      if (shape.rank() > 0 && shape[0] == selector[0]) continue;
      throw ConfigError("bottom {} is {}, but the selector has {} values", i, shape, selector[0]);
    }
    ShapeTops(bottom, top, selector[0]);
  }

 private:
  std::vector<std::int32_t> ChooseRows(const std::vector<double>& selector,
                                       Index available) const override {
    std::vector<std::int32_t> rows;
    for (std::int32_t row = 0; row < available; ++row) {
      if (selector[row] != 0) rows.push_back(row);
    }
    return rows;
  }
};

CAFFE_REGISTER_LAYER(Filter, FilterLayer);

}  // namespace
}  // namespace caffe
