// Numpy views, as loans of an array's home (core/loans.hpp).
//
// Python reads and writes a view without telling anyone. So whenever Python code is about to run,
// each array that has a live view is brought to the host and marked as changed there: the view then
// shows the latest results, and whatever is written through it is uploaded by the next pass.
#pragma once

#include <memory>

#include "caffe/blob.hpp"
#include "caffe/core/array.hpp"
#include "caffe/core/loans.hpp"
#include "caffe/core/tensor.hpp"
#include "caffe/net.hpp"

namespace caffe::python {

/// An array's host memory, lent to Python. It stays valid when the array grows or is gone.
class LiveView {
 public:
  /// For the result of a pass, `receiver` is the ThreadNumber of the caller; otherwise it is 0.
  LiveView(Array& array, int receiver);
  LiveView(const LiveView&) = delete;
  LiveView& operator=(const LiveView&) = delete;
  ~LiveView();

  const Tensor& tensor() const { return tensor_; }

 private:
  Tensor tensor_;
  Loan loan_;
  /// A view holds the host memory alone, and none of a device.
  std::weak_ptr<Loans> loans_;
};

/// Makes the live views of a blob's data and diff true, whichever blob they were taken through.
void RefreshLiveViews(const BlobBase& blob);
/// The same for all the blobs and parameters of a net.
void RefreshLiveViews(const Net<float>& net);

/// Whether the array has a live view that is not the result of a pass.
bool MustStayInPlace(const Array& array);

/// Before this thread uses the net: the blobs whose views other threads got as results move to new
/// memory, unless they must stay in place, so that those threads keep the values that they got.
void LeaveResultsToOtherThreads(const Net<float>& net);

}  // namespace caffe::python
