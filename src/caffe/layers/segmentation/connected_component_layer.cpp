#include "caffe/layers/gradientless_layer.hpp"
#include "caffe/layers/vision/planes.hpp"
#include "caffe/ops/affinity/components.hpp"

namespace caffe {
namespace {

/// Gives each 4-connected region of one non-zero label a number of its own, plane by plane. Works
/// on the host in either mode, as does MalisLoss, which reads the result. The gradient is zero.
class ConnectedComponentLayer final : public GradientlessLayer {
 public:
  explicit ConnectedComponentLayer(LayerBase& owner) : GradientlessLayer(owner, {}) {}

  void Reshape(Blobs bottom, Blobs top) override {
    RequirePlanes(bottom[0].shape());
    top[0].Reshape(bottom[0].shape());
  }

  void Forward(Context& /*ctx*/, Blobs bottom, Blobs top) override {
    ops::NumberComponents(bottom[0].data().ReadHost(), top[0].data().WriteHost());
  }
};

CAFFE_REGISTER_LAYER(ConnectedComponent, ConnectedComponentLayer);

}  // namespace
}  // namespace caffe
