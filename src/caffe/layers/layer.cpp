#include "caffe/layer.hpp"

#include <boost/make_shared.hpp>
#include <numeric>

#include "caffe/base/error.hpp"
#include "caffe/core/context.hpp"
#include "caffe/launcher.hpp"
#include "caffe/layers/lent_memory.hpp"

namespace caffe {
namespace {

void CheckBlobCount(std::string_view kind, int count, int exact, int min, int max) {
  const auto fail = [&](std::string_view bound, int limit) {
    throw ConfigError("takes {} {} {} blob{}, but has {}", bound, limit, kind,
                      limit == 1 ? "" : "s", count);
  };
  if (exact >= 0 && count != exact) fail("exactly", exact);
  if (min >= 0 && count < min) fail("at least", min);
  if (max >= 0 && count > max) fail("at most", max);
}

template <typename Dtype>
vector<Blob<Dtype>*> TypedBlobs(LayerBase::BlobSpan blobs) {
  vector<Blob<Dtype>*> typed;
  typed.reserve(blobs.size());
  for (BlobBase* blob : blobs) typed.push_back(static_cast<Blob<Dtype>*>(blob));
  return typed;
}

}  // namespace

void LayerBase::ToProto(LayerParameter* param, bool write_diff) {
  *param = layer_param_;
  param->clear_blobs();
  for (int i = 0; i < num_params(); ++i) this->param(i).ToProto(param->add_blobs(), write_diff);
}

bool LayerBase::param_propagate_down(int param_id) const {
  return param_id < std::ssize(param_propagate_down_) && param_propagate_down_[param_id];
}

void LayerBase::set_param_propagate_down(int param_id, bool value) {
  if (param_id >= std::ssize(param_propagate_down_)) {
    param_propagate_down_.resize(param_id + 1, true);
  }
  param_propagate_down_[param_id] = value;
}

std::size_t LayerBase::ForwardFlops() {
  if (num_params() == 0 || param(0).count() == 0) return 0;
  const std::string_view name = type();
  const auto weights = static_cast<std::size_t>(param(0).count());
  if (name == "InnerProduct") {
    return 2 * top_count_ * (weights / layer_param_.inner_product_param().num_output());
  }
  if (name != "Deconvolution" && name.find("Convolution") == std::string_view::npos) return 0;
  // Each element on one side meets one filter.
  return 2 * (name == "Deconvolution" ? bottom_count_ : top_count_) * (weights / param(0).shape(0));
}

void LayerBase::CheckBlobCounts(int bottoms, int tops) const {
  CheckBlobCount("bottom", bottoms, ExactNumBottomBlobs(), MinBottomBlobs(), MaxBottomBlobs());
  CheckBlobCount("top", tops, ExactNumTopBlobs(), MinTopBlobs(), MaxTopBlobs());
  if (EqualNumBottomTopBlobs() && bottoms != tops) {
    throw ConfigError("takes one top for each bottom, but has {} bottoms and {} tops", bottoms,
                      tops);
  }
}

template <typename Dtype>
Layer<Dtype>::Layer(const LayerParameter& param) : LayerBase(param) {
  for (const BlobProto& stored : param.blobs()) AddParam().FromProto(stored);
}

template <typename Dtype>
void Layer<Dtype>::SetUp(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) {
  const int tops = static_cast<int>(top.size());
  CheckBlobCounts(static_cast<int>(bottom.size()), tops);
  LayerSetUp(bottom, top);
  ReshapeAndCount(bottom, top);
  const int weights = layer_param_.loss_weight_size();
  if (weights != 0 && weights != tops) {
    throw ConfigError("has {} loss_weight values for {} tops. Give one for each, or none.", weights,
                      tops);
  }
  for (int i = 0; i < weights; ++i) {
    const Dtype weight = layer_param_.loss_weight(i);
    if (weight == 0) continue;
    set_loss(i, weight);
    std::fill_n(top[i]->mutable_cpu_diff(), top[i]->count(), weight);
  }
}

template <typename Dtype>
Dtype Layer<Dtype>::Forward(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) {
  ReshapeAndCount(bottom, top);
  ForwardIn(Context::Current(DataTypeOf<Dtype>()), bottom, top);
  double total = 0;
  for (int i = 0; i < std::ssize(top); ++i) {
    if (loss(i) == 0) continue;
    const Dtype* data = top[i]->cpu_data();
    total = std::inner_product(data, data + top[i]->count(), top[i]->cpu_diff(), total);
  }
  return static_cast<Dtype>(total);
}

template <typename Dtype>
void Layer<Dtype>::Backward(const vector<Blob<Dtype>*>& top, const vector<bool>& propagate_down,
                            const vector<Blob<Dtype>*>& bottom) {
  BackwardIn(Context::Current(DataTypeOf<Dtype>()), top, propagate_down, bottom);
}

template <typename Dtype>
void Layer<Dtype>::ForwardIn(Context ctx, const vector<Blob<Dtype>*>& bottom,
                             const vector<Blob<Dtype>*>& top) {
  if (ctx.on_host()) return Forward_cpu(bottom, top);
  ctx.scope = layer_param_.name();
  Launcher launcher(ctx);
  Forward_device(launcher, bottom, top);
}

template <typename Dtype>
void Layer<Dtype>::BackwardIn(Context ctx, const vector<Blob<Dtype>*>& top,
                              const vector<bool>& propagate_down,
                              const vector<Blob<Dtype>*>& bottom) {
  if (ctx.on_host()) return Backward_cpu(top, propagate_down, bottom);
  ctx.scope = layer_param_.name();
  Launcher launcher(ctx);
  Backward_device(launcher, top, propagate_down, bottom);
}

template <typename Dtype>
Dtype Layer<Dtype>::loss(int top_index) const {
  return top_index < std::ssize(loss_) ? loss_[top_index] : 0;
}

template <typename Dtype>
void Layer<Dtype>::set_loss(int top_index, Dtype value) {
  if (top_index >= std::ssize(loss_)) loss_.resize(top_index + 1);
  loss_[top_index] = value;
}

template <typename Dtype>
BlobBase& Layer<Dtype>::AddParam() {
  return *blobs_.emplace_back(boost::make_shared<Blob<Dtype>>());
}

template <typename Dtype>
void Layer<Dtype>::RunSetUp(BlobSpan bottom, BlobSpan top) {
  SetUp(TypedBlobs<Dtype>(bottom), TypedBlobs<Dtype>(top));
}

template <typename Dtype>
void Layer<Dtype>::RunReshape(BlobSpan bottom, BlobSpan top) {
  ReshapeAndCount(TypedBlobs<Dtype>(bottom), TypedBlobs<Dtype>(top));
}

template <typename Dtype>
void Layer<Dtype>::ReshapeAndCount(const vector<Blob<Dtype>*>& bottom,
                                   const vector<Blob<Dtype>*>& top) {
  Reshape(bottom, top);
  bottom_count_ = top_count_ = 0;
  for (const Blob<Dtype>* blob : bottom) bottom_count_ += blob->count();
  for (const Blob<Dtype>* blob : top) top_count_ += blob->count();
}

template <typename Dtype>
void Layer<Dtype>::RunForward(Context& ctx, BlobSpan bottom, BlobSpan top) {
  RefreshLentMemory(ctx, bottom, top);
  ForwardIn(ctx, TypedBlobs<Dtype>(bottom), TypedBlobs<Dtype>(top));
}

template <typename Dtype>
void Layer<Dtype>::RunBackward(Context& ctx, BlobSpan top, const vector<bool>& propagate_down,
                               BlobSpan bottom) {
  RefreshLentMemory(ctx, bottom, top);
  BackwardIn(ctx, TypedBlobs<Dtype>(top), propagate_down, TypedBlobs<Dtype>(bottom));
}

INSTANTIATE_CLASS(Layer);

}  // namespace caffe
