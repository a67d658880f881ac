#include "live_views.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "caffe/core/variable.hpp"
#include "turns.hpp"

namespace caffe::python {
namespace {

/// The live views, by the identity of the array behind each.
struct ViewedArrays {
  std::mutex mutex;
  std::unordered_multimap<const void*, const LiveView*> views;
};

ViewedArrays& Viewed() {
  static ViewedArrays viewed;
  return viewed;
}

bool AnyViewLives() {
  const std::scoped_lock lock(Viewed().mutex);
  return !Viewed().views.empty();
}

template <typename Predicate>
bool HasView(const Array& array, const Predicate& matches) {
  const std::scoped_lock lock(Viewed().mutex);
  const auto [first, last] = Viewed().views.equal_range(array.identity());
  return std::any_of(first, last, [&](const auto& entry) { return matches(*entry.second); });
}

bool IsViewed(const Array& array) {
  return HasView(array, [](const LiveView& /*view*/) { return true; });
}

bool IsResultOfAnotherThread(const LiveView& view) {
  return view.receiver() != 0 && view.receiver() != ThreadNumber();
}

/// Gives arrays that share their values a copy of them to share, and their views no more updates.
void MoveToNewMemory(const std::vector<Array*>& sharing) {
  const Array& old = *sharing.front();
  const auto is_as_large = [&](const Array* array) { return array->count() == old.count(); };
  if (old.is_discarded() || !std::ranges::all_of(sharing, is_as_large)) return;
  Array copy(old.type());
  copy.Reshape(old.shape());
  copy.CopyFrom(Context::Host(old.type()), old);
  {
    const std::scoped_lock lock(Viewed().mutex);
    Viewed().views.erase(old.identity());
  }
  for (Array* array : sharing) array->Share(copy);
}

}  // namespace

LiveView::LiveView(Array& array, int receiver)
    : tensor_(array.ModifyHost()), identity_(array.identity()), receiver_(receiver) {
  const std::scoped_lock lock(Viewed().mutex);
  Viewed().views.emplace(identity_, this);
}

LiveView::~LiveView() {
  const std::scoped_lock lock(Viewed().mutex);
  const auto [first, last] = Viewed().views.equal_range(identity_);
  const auto own =
      std::find_if(first, last, [&](const auto& entry) { return entry.second == this; });
  if (own != last) Viewed().views.erase(own);
}

void RefreshLiveViews(const BlobBase& blob) {
  for (Array* array : {&blob.variable().data(), &blob.variable().diff()}) {
    if (IsViewed(*array) && !array->is_discarded()) array->ModifyHost();
  }
}

void RefreshLiveViews(const Net<float>& net) {
  if (!AnyViewLives()) return;
  for (const auto& blob : net.blobs()) RefreshLiveViews(*blob);
  for (const auto& param : net.params()) RefreshLiveViews(*param);
}

bool MustStayInPlace(const Array& array) {
  return HasView(array, [](const LiveView& view) { return view.receiver() == 0; });
}

void LeaveResultsToOtherThreads(const Net<float>& net) {
  if (!AnyViewLives()) return;
  std::map<const void*, std::vector<Array*>> results;
  for (const auto& blob : net.blobs()) {
    for (Array* array : {&blob->variable().data(), &blob->variable().diff()}) {
      if (HasView(*array, IsResultOfAnotherThread) && !MustStayInPlace(*array)) {
        results[array->identity()].push_back(array);
      }
    }
  }
  // A Parameter layer's top is its parameter, which other nets may share.
  for (const auto& param : net.params()) {
    results.erase(param->variable().data().identity());
    results.erase(param->variable().diff().identity());
  }
  for (const auto& [identity, sharing] : results) MoveToNewMemory(sharing);
}

}  // namespace caffe::python
