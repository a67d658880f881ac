#include "caffe/layers/builtin_adapter.hpp"

#include <algorithm>
#include <boost/make_shared.hpp>

#include "caffe/layers/lent_memory.hpp"

namespace caffe {
namespace {

template <typename Dtype>
class BuiltinAdapter final : public Layer<Dtype> {
 public:
  using TypedBlobs = const vector<Blob<Dtype>*>&;
  using BlobSpan = LayerBase::BlobSpan;

  BuiltinAdapter(const LayerParameter& param, BuiltinFactory factory)
      : Layer<Dtype>(param), layer_(factory(*this)) {
    // The parameters have these values now. Their number still says that they were given.
    for (BlobProto& given : *this->layer_param_.mutable_blobs()) BlobProto().Swap(&given);
  }

  const char* type() const override { return this->layer_param_.type().c_str(); }
  BuiltinLayer* builtin() override { return layer_.get(); }

  int ExactNumBottomBlobs() const override { return Exact(traits().bottoms); }
  int MinBottomBlobs() const override { return traits().bottoms.min; }
  int MaxBottomBlobs() const override { return Most(traits().bottoms); }
  int ExactNumTopBlobs() const override { return Exact(traits().tops); }
  int MinTopBlobs() const override { return traits().tops.min; }
  int MaxTopBlobs() const override { return Most(traits().tops); }
  bool EqualNumBottomTopBlobs() const override { return traits().one_top_per_bottom; }
  bool AutoTopBlobs() const override { return traits().is_loss; }
  bool AllowForceBackward(int bottom_index) const override {
    return bottom_index < traits().first_bottom_without_gradient;
  }

  void LayerSetUp(TypedBlobs bottom, TypedBlobs top) override {
    const bool in_place = std::ranges::find_first_of(top, bottom) != top.end();
    if (in_place && !traits().allows_in_place) {
      throw ConfigError("cannot work in place. Give its top a name of its own.");
    }
    if (traits().is_loss && this->layer_param_.loss_weight_size() == 0) {
      for (size_t i = 0; i < top.size(); ++i) this->layer_param_.add_loss_weight(i == 0 ? 1 : 0);
    }
    layer_->RunSetUp(BlobSpan(Untyped(bottom)), BlobSpan(Untyped(top)));
  }

  void Reshape(TypedBlobs bottom, TypedBlobs top) override {
    layer_->RunReshape(BlobSpan(Untyped(bottom)), BlobSpan(Untyped(top)));
  }

  void RunForward(Context& ctx, BlobSpan bottom, BlobSpan top) override {
    Context own = ForLayer(ctx);
    layer_->Forward(own, bottom, top);
  }

  void RunBackward(Context& ctx, BlobSpan top, Flags propagate_down, BlobSpan bottom) override {
    Context own = ForLayer(ctx);
    layer_->Backward(own, top, propagate_down, bottom);
  }

 protected:
  // These serve a layer that is used outside a net. It runs where the mode says, not on the CPU.
  void Forward_cpu(TypedBlobs bottom, TypedBlobs top) override {
    RunAlone(bottom, top, [&](Context& ctx) { RunForward(ctx, Untyped(bottom), Untyped(top)); });
  }

  void Backward_cpu(TypedBlobs top, Flags propagate_down, TypedBlobs bottom) override {
    RunAlone(bottom, top, [&](Context& ctx) {
      RunBackward(ctx, Untyped(top), propagate_down, Untyped(bottom));
    });
  }

 private:
  static int Exact(Arity arity) { return arity.min == arity.max ? arity.min : -1; }
  static int Most(Arity arity) { return arity.max == INT_MAX ? -1 : arity.max; }
  static vector<BlobBase*> Untyped(TypedBlobs blobs) { return {blobs.begin(), blobs.end()}; }

  const LayerTraits& traits() const { return layer_->traits(); }

  Context ForLayer(Context ctx) const {
    ctx.fast_host = ctx.fast_host && traits().honours_layouts;
    return ctx;
  }

  template <typename Pass>
  void RunAlone(TypedBlobs bottom, TypedBlobs top, const Pass& pass) {
    Context ctx = Context::Current(DataTypeOf<Dtype>());
    ctx.scope = this->layer_param_.name();
    RefreshLentMemory(ctx, Untyped(bottom), Untyped(top));
    for (int i = 0; ctx.fast_host && i < layer_->num_params(); ++i) {
      RefreshLentMemory(layer_->param(i));
    }
    pass(ctx);
    RefreshLentMemory(ctx, Untyped(bottom), Untyped(top));
  }

  std::unique_ptr<BuiltinLayer> layer_;
};

}  // namespace

template <typename Dtype>
shared_ptr<Layer<Dtype>> AdaptBuiltin(const LayerParameter& param, BuiltinFactory factory) {
  return boost::make_shared<BuiltinAdapter<Dtype>>(param, factory);
}

template shared_ptr<Layer<float>> AdaptBuiltin(const LayerParameter&, BuiltinFactory);
template shared_ptr<Layer<double>> AdaptBuiltin(const LayerParameter&, BuiltinFactory);

}  // namespace caffe
