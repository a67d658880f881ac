#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// What the fast host keeps between the calls of one layer. One thread uses it at a time.
class ConvCache {
 public:
  /// Lets packed weights be kept, for as long as the calls' weights have this Array::version.
  void KeepWeights(std::uint64_t version) {
    if (version == version_) return;
    version_ = version;
    for (Entry& entry : entries_) entry.weights = {};
  }

  static bool KeepsWeights(const ConvCall& call) {
    return call.cache != nullptr && call.cache->version_ != 0;
  }

  /// What `pack` makes of the call's weights, now or earlier, for this layer or for another that
  /// shares them. `form` is any address that stands for the packing, which must not depend
  /// on the batch or the images' size.
  static Tensor Packed(const ConvCall& call, const void* form, const std::function<Tensor()>& pack);

 private:
  struct Entry {
    std::shared_ptr<Tensor> weights;
    const void* form = nullptr;
  };

  std::uint64_t version_ = 0;
  std::array<Entry, 3> entries_;
};

}  // namespace caffe::ops
