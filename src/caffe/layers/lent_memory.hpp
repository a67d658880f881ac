// In CPU mode a C++ program may keep the pointers that cpu_data() and its relatives gave it, as in
// Caffe. The fast host works on replicas, and so meets those pointers before and after each pass.
#pragma once

#include "caffe/core/loans.hpp"
#include "caffe/core/variable.hpp"
#include "caffe/layers/blob_span.hpp"

namespace caffe {

inline void RefreshLentMemory(Variable& variable, Borrower borrower = Borrower::kPointer) {
  variable.data().RefreshLent(borrower);
  variable.diff().RefreshLent(borrower);
}

inline void RefreshLentMemory(const Context& ctx, LayerBase::BlobSpan bottom,
                              LayerBase::BlobSpan top) {
  if (!ctx.fast_host) return;
  for (BlobBase* blob : bottom) RefreshLentMemory(blob->variable());
  for (BlobBase* blob : top) RefreshLentMemory(blob->variable());
}

}  // namespace caffe
