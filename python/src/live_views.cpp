#include "live_views.hpp"

#include <mutex>
#include <unordered_set>

#include "caffe/core/variable.hpp"

namespace caffe::python {
namespace {

/// The identity of the array behind each live view.
struct ViewedArrays {
  std::mutex mutex;
  std::unordered_multiset<const void*> identities;
};

ViewedArrays& Viewed() {
  static ViewedArrays viewed;
  return viewed;
}

bool IsViewed(const Array& array) {
  const std::scoped_lock lock(Viewed().mutex);
  return Viewed().identities.contains(array.identity());
}

}  // namespace

LiveView::LiveView(Array& array) : tensor_(array.ModifyHost()), identity_(array.identity()) {
  const std::scoped_lock lock(Viewed().mutex);
  Viewed().identities.insert(identity_);
}

LiveView::~LiveView() {
  const std::scoped_lock lock(Viewed().mutex);
  Viewed().identities.erase(Viewed().identities.find(identity_));
}

void RefreshLiveViews(const BlobBase& blob) {
  for (Array* array : {&blob.variable().data(), &blob.variable().diff()}) {
    if (IsViewed(*array) && !array->is_discarded()) array->ModifyHost();
  }
}

}  // namespace caffe::python
