// A batch's true boxes: rows of image, class, instance, left, top, right, bottom and difficult.
// A row whose image is -1 stands for none.
#pragma once

#include <vector>

#include "caffe/core/context.hpp"
#include "caffe/ops/detect/boxes.hpp"

namespace caffe::ops {

inline constexpr Index kTrueBoxColumns = 8;

struct TrueBox {
  Index image;
  Index label;
  Index instance;
  Box<double> box;
  bool is_difficult;
};

/// What a row must keep to, and the faults of one that does not.
struct TrueBoxLimits {
  TrueBoxLimits(const Context& ctx, Index images, Index classes, Index background);

  /// Kernels receive the three numbers and then the three faults.
  void Bind(Arguments& arguments) const;

  Index images;
  Index classes;
  Index background;
  Fault bad_image;
  Fault bad_class;
  Fault bad_corners;
};

/// These take host tensors of `real`s.
std::vector<TrueBox> ReadTrueBoxes(const Tensor& rows, const TrueBoxLimits& limits);
/// Rows beyond the boxes stand for none.
void WriteTrueBoxes(std::span<const TrueBox> boxes, const Tensor& rows);

}  // namespace caffe::ops
