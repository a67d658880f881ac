#include "caffe/ops/update/unseen_faults.hpp"

#include "caffe/core/transfer.hpp"

namespace caffe::ops {
namespace {

constexpr Kernel<Index, UnseenFaults, In, Out> kCopyUnlessFaulted{"ops/update/unseen_faults.cl",
                                                                  "copy_unless_faulted"};

}  // namespace

void CopyUnlessFaulted(const Context& ctx, bool heeds_faults, const Tensor& from,
                       const Tensor& to) {
  if (ctx.on_host()) return Transfer(ctx, from, to);
  ctx.Launch(kCopyUnlessFaulted, Specialization(to.type()), Grid::Items(to.count()), to.count(),
             {heeds_faults ? ctx.device() : nullptr}, from, to);
}

}  // namespace caffe::ops
