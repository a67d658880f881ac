// What keeps numpy views true while a device holds the same values.
//
// Python reads and writes a view without telling anyone. So whenever Python code is about to run,
// each array that has a live view is brought to the host and marked as changed there: the view then
// shows the latest results, and whatever is written through it is uploaded by the next pass.
#pragma once

#include "caffe/blob.hpp"
#include "caffe/core/array.hpp"
#include "caffe/core/tensor.hpp"

namespace caffe::python {

/// An array's host memory, lent to Python. It stays valid when the array grows or is gone.
class LiveView {
 public:
  explicit LiveView(Array& array);
  LiveView(const LiveView&) = delete;
  LiveView& operator=(const LiveView&) = delete;
  ~LiveView();

  const Tensor& tensor() const { return tensor_; }

 private:
  Tensor tensor_;
  const void* identity_;
};

/// Makes the live views of a blob's data and diff true, whichever blob they were taken through.
void RefreshLiveViews(const BlobBase& blob);

}  // namespace caffe::python
