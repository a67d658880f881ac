#include "caffe/layers/shape/row_picking_layer.hpp"

#include "caffe/ops/copy/rows.hpp"

namespace caffe {

void RowPickingLayer::ShapeTops(Blobs bottom, Blobs top, Index rows) {
  for (int i = 0; i < top.size(); ++i) {
    Shape shape = bottom[i].shape();
    shape[shape.CanonicalAxis(0)] = rows;
    top[i].Reshape(shape);
  }
}

void RowPickingLayer::Forward(Context& ctx, Blobs bottom, Blobs top) {
  const Tensor choice = bottom[top.size()].data().ReadHost();
  rows_ = WithRealType(choice.type(), [&]<typename T>(T) {
    const auto values = choice.host<const T>();
    return ChooseRows({values.begin(), values.end()}, bottom[0].shape()[0]);
  });
  available_ = bottom[0].shape()[0];
  ShapeTops(bottom, top, std::ssize(rows_));
  for (int i = 0; i < top.size(); ++i) {
    const Tensor x = bottom[i].data().Read(ctx, bottom[i].data().format(ctx));
    ops::PickRows(ctx, rows_, x, top[i].data().Write(ctx, x.format()));
  }
}

void RowPickingLayer::Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) {
  if (propagate_down[top.size()]) bottom[top.size()].diff().SetZero();
  for (int i = 0; i < top.size(); ++i) {
    if (!propagate_down[i]) continue;
    if (top[i].shape()[0] != std::ssize(rows_) || bottom[i].shape()[0] != available_) {
      throw ConfigError("the layer was reshaped since its last forward pass; run that first");
    }
    const Tensor dy = top[i].diff().Read(ctx, top[i].diff().format(ctx));
    ops::PickRowsGradient(ctx, rows_, dy, bottom[i].diff().Write(ctx, dy.format()));
  }
}

}  // namespace caffe
