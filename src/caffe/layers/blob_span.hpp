#pragma once

#include <span>

#include "caffe/layer.hpp"

namespace caffe {

/// A class of its own so that layer.hpp, which is C++11, can name it.
class LayerBase::BlobSpan : public std::span<BlobBase* const> {
 public:
  // NOLINTNEXTLINE(modernize-use-equals-default): the check mistakes inherited constructors.
  using std::span<BlobBase* const>::span;
};

}  // namespace caffe
