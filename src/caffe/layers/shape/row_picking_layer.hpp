#pragma once

#include <cstdint>
#include <vector>

#include "caffe/layers/builtin_layer.hpp"

namespace caffe {

/// A layer whose last bottom chooses entries of axis 0, which it takes from each other bottom to a
/// top. The choice is read on the host and has no gradient.
class RowPickingLayer : public BuiltinLayer {
 public:
  using BuiltinLayer::BuiltinLayer;

  void Forward(Context& ctx, Blobs bottom, Blobs top) final;
  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) final;

 protected:
  /// Gives each top the shape of its bottom, but with `rows` entries on axis 0.
  static void ShapeTops(Blobs bottom, Blobs top, Index rows);

 private:
  /// The rows that the values of the last bottom choose, out of `available`.
  virtual std::vector<std::int32_t> ChooseRows(const std::vector<double>& choice,
                                               Index available) const = 0;

  // What the last Forward chose, and out of how many.
  std::vector<std::int32_t> rows_;
  Index available_ = 0;
};

}  // namespace caffe
