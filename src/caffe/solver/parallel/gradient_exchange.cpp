#include "caffe/solver/parallel/gradient_exchange.hpp"

#include <omp.h>

#include <algorithm>
#include <climits>
#include <thread>

#include "caffe/core/transfer.hpp"
#include "caffe/layers/lowering/stage.hpp"
#include "caffe/ops/update/mean_of_arrays.hpp"
#include "caffe/settings.hpp"

namespace caffe {
namespace {

/// Enough to keep up with a device's link.
constexpr int kMostAveragingThreads = 4;

class ScopedGradientWatch {
 public:
  ScopedGradientWatch(NetImpl& net, GradientWatch watch) : net_(net), watch_(std::move(watch)) {
    net_.set_gradient_watch(&watch_);
  }
  ScopedGradientWatch(const ScopedGradientWatch&) = delete;
  ScopedGradientWatch& operator=(const ScopedGradientWatch&) = delete;
  ~ScopedGradientWatch() { net_.set_gradient_watch(nullptr); }

 private:
  NetImpl& net_;
  GradientWatch watch_;
};

/// The layer that finishes the bucket's gradients, as a backward pass comes to it last.
int FirstLayerOf(const BucketPlan& plan) {
  return plan.layers.empty() ? INT_MAX : std::ranges::min(plan.layers);
}

/// Like Transfer, which has no 16-bit types on the host.
void CopyGradient(const Context& ctx, const Tensor& from, const Tensor& to) {
  if (!ctx.on_host()) return Transfer(ctx, from, to);
  const auto address = [](const Tensor& tensor) {
    return static_cast<std::byte*>(tensor.memory()->handle()) +
           tensor.offset() * SizeOf(tensor.type());
  };
  std::byte* const source = address(from);
  std::byte* const target = address(to);
  ops::MeanOfArrays(from.count(), {{&source, 1}, from.type()}, {{&target, 1}, to.type()});
}

}  // namespace

GradientExchange::GradientExchange(NetImpl& net, Communicator& ranks, Device* device, DataType type)
    : net_(net), device_(device), type_(type), pipeline_(Stages(ranks)) {
  for (BucketPlan& plan : PlanBuckets(net.graph())) buckets_.push_back(MakeBucket(std::move(plan)));
}

GradientExchange::Bucket GradientExchange::MakeBucket(BucketPlan plan) const {
  const Index bytes = plan.size * SizeOf(type_);
  Bucket bucket{std::move(plan)};
  if (device_ == nullptr) {
    bucket.memory = AllocateHost(bytes);
    bucket.host = {static_cast<std::byte*>(bucket.memory->handle()), static_cast<size_t>(bytes)};
    return bucket;
  }
  bucket.staging = device_->CreateExchangeStaging(bytes);
  bucket.memory = bucket.staging->buffer();
  bucket.host = bucket.staging->host();
  // The gaps are averaged too.
  std::ranges::fill(bucket.host, std::byte{0});
  bucket.staging->Upload();
  return bucket;
}

std::vector<Pipeline::Stage> GradientExchange::Stages(Communicator& ranks) {
  const auto bucket = [this](Index item) -> Bucket& { return buckets_[item % buckets_.size()]; };
  // In CPU mode the cores are busy. Otherwise half of them are left for loading data.
  const int spare = static_cast<int>(std::thread::hardware_concurrency()) / ranks.local_size() / 2;
  const int threads = device_ == nullptr
                          ? 1
                          : std::clamp(spare, 1, std::min(kMostAveragingThreads, Caffe::threads()));
  const auto average = [this, bucket, threads, &ranks](Index item) {
    omp_set_num_threads(threads);
    ranks.Average(bucket(item).host, type_);
  };
  if (device_ == nullptr) return {average};
  return {[bucket](Index item) { bucket(item).staging->Download(); }, average,
          [bucket](Index item) { bucket(item).staging->Upload(); }};
}

void GradientExchange::Run(const Context& ctx, const std::function<void()>& backward) {
  Context scoped = ctx;
  scoped.scope = "exchange";
  sent_ = 0;
  if (backward) {
    GradientWatch watch{{}, [&](int layer) { SendComplete(scoped, layer); }};
    for (const Bucket& bucket : buckets_) watch.layers.push_back(FirstLayerOf(bucket.plan));
    const ScopedGradientWatch watching(net_, std::move(watch));
    backward();
  }
  SendComplete(scoped, 0);
  for (const Bucket& bucket : buckets_) {
    pipeline_.Pop();
    Unpack(scoped, bucket);
  }
}

void GradientExchange::SendComplete(const Context& ctx, int first_finished_layer) {
  while (sent_ < buckets_.size() && FirstLayerOf(buckets_[sent_].plan) >= first_finished_layer) {
    Pack(ctx, buckets_[sent_++]);
    pipeline_.Push();
  }
}

void GradientExchange::Pack(const Context& ctx, const Bucket& bucket) const {
  for (const auto& [parameter, offset] : bucket.plan.entries) {
    const Array& diff = parameter->diff();
    CopyGradient(ctx, ctx.on_host() ? diff.ReadHost() : diff.Read(ctx, diff.format(ctx)),
                 {bucket.memory, offset, diff.shape(), RowMajor(type_)});
  }
  if (bucket.staging) bucket.staging->Recycle();
}

void GradientExchange::Unpack(const Context& ctx, const Bucket& bucket) const {
  for (const auto& [parameter, offset] : bucket.plan.entries) {
    Array& diff = parameter->diff();
    CopyGradient(ctx, {bucket.memory, offset, diff.shape(), RowMajor(type_)},
                 ctx.on_host() ? diff.WriteHost() : diff.Write(ctx, diff.format(ctx)));
  }
}

}  // namespace caffe
