#pragma once

#include <pybind11/pybind11.h>

#include <memory>
#include <utility>
#include <vector>

#include "caffe/blob.hpp"
#include "gate.hpp"

namespace caffe::python {

/// caffe.Blob.
class BlobHandle {
 public:
  /// `gate` is that of the blob's net. A Python layer's own handles need none.
  BlobHandle(shared_ptr<Blob<float>> blob, std::shared_ptr<Gate> gate)
      : blob_(std::move(blob)), gate_(std::move(gate)) {}

  /// Throws Error after Expire.
  const shared_ptr<Blob<float>>& blob() const;
  /// For a handle that does not own its blob, when the blob goes.
  void Expire() { blob_.reset(); }

  /// Whether threads take turns on its net. For the thread whose turn it is.
  bool is_shared() const { return gate_ && gate_->is_shared(); }

  /// Returns `action(blob)`, run while no other thread computes with the blob.
  template <typename Action>
  auto Use(const Action& action) const {
    const auto lock = gate_ ? gate_->LockBlobs() : std::unique_lock<FairMutex>();
    return action(*blob());
  }

 private:
  shared_ptr<Blob<float>> blob_;
  std::shared_ptr<Gate> gate_;
};

std::vector<BlobHandle> HandlesOf(const std::vector<shared_ptr<Blob<float>>>& blobs,
                                  const std::shared_ptr<Gate>& gate);

void BindBlob(pybind11::module_& module);

}  // namespace caffe::python
