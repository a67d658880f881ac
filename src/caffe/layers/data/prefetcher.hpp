#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "caffe/core/context.hpp"
#include "caffe/layers/data/batch_source.hpp"

namespace caffe {

struct LoadedBatch {
  std::vector<Tensor> tops;
  std::optional<ops::ChannelScaling> scaling;  ///< If the first top is of bytes.
};

/// A thread that loads batches ahead of their use and, for a device, uploads them on a queue of its
/// own. It has the use of the source for as long as it lives.
class Prefetcher {
 public:
  /// Keeps up to `depth` batches ready for where `ctx` runs, from the batch `first` on.
  Prefetcher(const Context& ctx, BatchSource& source, const BatchRequest& first, int depth);
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher();

  Device* device() const;

  /// Waits for the next batch, never for the device, and lends it to `use`, which must have
  /// made or enqueued its reads when it returns. If loading the batch threw, so does this.
  void Take(const std::function<void(const LoadedBatch&)>& use);

 private:
  class Worker;
  std::shared_ptr<Worker> worker_;
};

}  // namespace caffe
