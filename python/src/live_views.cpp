#include "live_views.hpp"

#include <algorithm>
#include <map>
#include <vector>

#include "caffe/core/variable.hpp"
#include "caffe/layers/lent_memory.hpp"
#include "turns.hpp"

namespace caffe::python {
namespace {

bool IsResultOfAnotherThread(const Array& array) {
  return array.loans()->Any(Borrower::kView, [](const Loan& view) {
    return view.receiver != 0 && view.receiver != ThreadNumber();
  });
}

/// Gives arrays that share their values a copy of them to share, and their views no more updates.
void MoveToNewMemory(const std::vector<Array*>& sharing) {
  const Array& old = *sharing.front();
  const auto is_as_large = [&](const Array* array) { return array->count() == old.count(); };
  if (old.is_discarded() || !std::ranges::all_of(sharing, is_as_large)) return;
  Array copy(old.type());
  copy.Reshape(old.shape());
  copy.CopyFrom(Context::Host(old.type()), old);
  old.loans()->CloseAll(Borrower::kView);
  for (Array* array : sharing) array->Share(copy);
}

}  // namespace

LiveView::LiveView(Array& array, int receiver)
    : tensor_(array.ModifyHost()),
      loan_{.borrower = Borrower::kView, .may_write = true, .receiver = receiver},
      loans_(array.loans()) {
  array.loans()->Open(loan_);
}

LiveView::~LiveView() {
  if (const std::shared_ptr<Loans> loans = loans_.lock()) loans->Close(loan_);
}

void RefreshLiveViews(const BlobBase& blob) { RefreshLentMemory(blob.variable(), Borrower::kView); }

void RefreshLiveViews(const Net<float>& net) {
  if (!Loans::AnyInProcess(Borrower::kView)) return;
  for (const auto& blob : net.blobs()) RefreshLiveViews(*blob);
  for (const auto& param : net.params()) RefreshLiveViews(*param);
}

bool MustStayInPlace(const Array& array) {
  return array.loans()->Any(Borrower::kView, [](const Loan& view) { return view.receiver == 0; });
}

void LeaveResultsToOtherThreads(const Net<float>& net) {
  if (!Loans::AnyInProcess(Borrower::kView)) return;
  std::map<const void*, std::vector<Array*>> results;
  for (const auto& blob : net.blobs()) {
    for (Array* array : {&blob->variable().data(), &blob->variable().diff()}) {
      if (IsResultOfAnotherThread(*array) && !MustStayInPlace(*array)) {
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
