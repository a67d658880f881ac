#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "caffe/net/net_impl.hpp"
#include "caffe/solver/parallel/bucket_plan.hpp"
#include "caffe/solver/parallel/communicator.hpp"
#include "caffe/solver/parallel/pipeline.hpp"

namespace caffe {

/// Averages a net's gradients over the ranks, bucket by bucket, while backward is still running.
///
/// When a bucket's gradients are complete, kernels pack them into one buffer. Three threads then
/// bring it to page-locked memory, average it, and take it back, each working on another bucket.
/// In CPU mode only the averaging is left. Ranks may differ in their devices and layouts.
class GradientExchange {
 public:
  /// For a net that runs on `device`, or on the host for null. Gradients travel as `type`.
  GradientExchange(NetImpl& net, Communicator& ranks, Device* device, DataType type);

  Device* device() const { return device_; }

  /// Calls `backward`, which completes the gradients, and replaces them with their means. Without
  /// `backward` they are complete already. Waits for the device's pass, and for the other ranks.
  /// After an exception, abandon the communicator and then destroy this.
  void Run(const Context& ctx, const std::function<void()>& backward);

 private:
  struct Bucket {
    BucketPlan plan;
    /// Null in CPU mode.
    std::unique_ptr<Staging> staging;
    /// Where gradients are packed.
    std::shared_ptr<Memory> memory;
    Communicator::Bytes host;
  };

  Bucket MakeBucket(BucketPlan plan) const;
  std::vector<Pipeline::Stage> Stages(Communicator& ranks);
  /// Sends the buckets whose layers are finished, as far as they are next in order.
  void SendComplete(const Context& ctx, int first_finished_layer);
  void Pack(const Context& ctx, const Bucket& bucket) const;
  void Unpack(const Context& ctx, const Bucket& bucket) const;

  NetImpl& net_;
  Device* device_;
  DataType type_;
  std::vector<Bucket> buckets_;
  size_t sent_ = 0;
  Pipeline pipeline_;
};

}  // namespace caffe
