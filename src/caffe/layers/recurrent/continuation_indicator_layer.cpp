#include "caffe/core/transfer.hpp"
#include "caffe/layers/gradientless_layer.hpp"

namespace caffe {
namespace {

/// A `cont` of `time_step` x `batch_size` for sequences that all start at the first step.
class ContinuationIndicatorLayer final : public GradientlessLayer {
 public:
  explicit ContinuationIndicatorLayer(LayerBase& owner)
      : GradientlessLayer(owner, {.bottoms = Arity::Exactly(0)}) {}

  void Reshape(Blobs /*bottom*/, Blobs top) override {
    const ContinuationIndicatorParameter& given = settings().continuation_indicator_param();
    if (given.time_step() == 0 || given.batch_size() == 0) {
      throw ConfigError("time_step is {} and batch_size is {}, but both must be positive",
                        given.time_step(), given.batch_size());
    }
    top[0].Reshape({given.time_step(), given.batch_size()});
  }

  void Forward(Context& ctx, Blobs /*bottom*/, Blobs top) override {
    const Tensor cont = top[0].data().Write(ctx);
    Fill(ctx, cont, 1);
    Fill(ctx, cont.Slice(0, 1), 0);
  }
};

CAFFE_REGISTER_LAYER(ContinuationIndicator, ContinuationIndicatorLayer);

}  // namespace
}  // namespace caffe
