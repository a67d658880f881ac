#include "caffe/layers/shape/row_picking_layer.hpp"

namespace caffe {
namespace {

/// y[i] = x[index[i]] along axis 0, where the second bottom holds the indices.
class BatchReindexLayer final : public RowPickingLayer {
 public:
  explicit BatchReindexLayer(LayerBase& owner)
      : RowPickingLayer(owner, {.bottoms = Arity::Exactly(2),
                                .first_bottom_without_gradient = 1,
                                .backward_reads_bottoms = false,
                                .backward_reads_tops = false}) {}

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& indices = bottom[1].shape();
    if (indices.rank() != 1) {
      throw ConfigError("the indices are {}, but must have one axis", indices);
    }
    ShapeTops(bottom, top, indices[0]);
  }

 private:
  std::vector<std::int32_t> ChooseRows(const std::vector<double>& indices,
                                       Index available) const override {
    std::vector<std::int32_t> rows;
    rows.reserve(indices.size());
    for (const double index : indices) {
      const bool is_valid = index >= 0 && index < static_cast<double>(available);
      if (!is_valid) throw ConfigError("index {} is not in [0, {})", index, available);
      rows.push_back(static_cast<std::int32_t>(index));
    }
    return rows;
  }
};

CAFFE_REGISTER_LAYER(BatchReindex, BatchReindexLayer);

}  // namespace
}  // namespace caffe
