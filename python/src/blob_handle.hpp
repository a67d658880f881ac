#pragma once

#include <pybind11/pybind11.h>

#include <memory>
#include <utility>
#include <vector>

#include "caffe/blob.hpp"
#include "net_lock.hpp"

namespace caffe::python {

/// caffe.Blob.
class BlobHandle {
 public:
  /// `net_lock` is that of the blob's net. A Python layer's own handles need none.
  BlobHandle(shared_ptr<Blob<float>> blob, std::shared_ptr<NetLock> net_lock)
      : blob_(std::move(blob)), net_lock_(std::move(net_lock)) {}

  /// Throws Error after Expire.
  const shared_ptr<Blob<float>>& blob() const;
  /// For a handle that does not own its blob, when the blob goes.
  void Expire() { blob_.reset(); }

  /// Whether threads take turns on its net. For the thread whose turn it is.
  bool is_shared() const { return net_lock_ && net_lock_->is_shared(); }

  /// Returns `action(blob)`, run while no other thread computes with the blob.
  template <typename Action>
  auto Use(const Action& action) const {
    const auto lock = net_lock_ ? net_lock_->LockBlobs() : std::unique_lock<FairMutex>();
    return action(*blob());
  }

 private:
  shared_ptr<Blob<float>> blob_;
  std::shared_ptr<NetLock> net_lock_;
};

std::vector<BlobHandle> HandlesOf(const std::vector<shared_ptr<Blob<float>>>& blobs,
                                  const std::shared_ptr<NetLock>& net_lock);

void BindBlob(pybind11::module_& module);

}  // namespace caffe::python
