#include "caffe/layers/builtin_layer.hpp"
#include "caffe/ops/copy/view.hpp"

namespace caffe {
namespace {

/// Repeats the bottom `tiles` times along `axis`.
class TileLayer final : public BuiltinLayer {
 public:
  explicit TileLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.backward_reads_bottoms = false,
                             .backward_reads_tops = false,
                             .honours_layouts = true}) {
    const int tiles = settings().tile_param().tiles();
    if (tiles < 1) throw ConfigError("tile_param.tiles is {}, but must be at least 1", tiles);
  }

  void Reshape(Blobs bottom, Blobs top) override {
    Shape tiled = bottom[0].shape();
    axis_ = tiled.CanonicalAxis(settings().tile_param().axis());
    tiled[axis_] *= settings().tile_param().tiles();
    top[0].Reshape(tiled);
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const Tensor x = bottom[0].data().Read(ctx, bottom[0].data().format(ctx));
    ops::Tile(ctx, axis_, x, top[0].data().Write(ctx, x.format()));
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    if (!propagate_down[0]) return;
    const Tensor dy = top[0].diff().Read(ctx, top[0].diff().format(ctx));
    ops::SumTiles(ctx, axis_, dy, bottom[0].diff().Write(ctx, dy.format()));
  }

 private:
  int axis_ = 0;
};

CAFFE_REGISTER_LAYER(Tile, TileLayer);

}  // namespace
}  // namespace caffe
