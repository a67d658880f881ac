#include "caffe/ops/conv/fast_host/cache.hpp"

#include <fmt/format.h>

#include "caffe/base/shared_by_key.hpp"

namespace caffe::ops {

Tensor ConvCache::Packed(const ConvCall& call, const void* form,
                         const std::function<Tensor()>& pack) {
  if (!KeepsWeights(call)) return pack();
  Entry& entry = call.cache->entries_[static_cast<int>(call.direction)];
  if (entry.weights == nullptr || entry.form != form) {
    ConvProblem of_any_size = call.problem;
    of_any_size.batch = 0;
    for (ConvAxis& axis : of_any_size.axes) axis.input = 0;
    entry.weights = nullptr;
    entry.weights = SharedByKey<Tensor>(
        fmt::format("{} {} {} {} {}", call.cache->version_, call.second.offset(), form,
                    static_cast<int>(call.direction), of_any_size.ToString()),
        pack);
    entry.form = form;
  }
  return *entry.weights;
}

}  // namespace caffe::ops
