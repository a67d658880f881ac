#include "caffe/ops/detect/true_boxes.hpp"

#include <fmt/format.h>

namespace caffe::ops {

TrueBoxLimits::TrueBoxLimits(const Context& ctx, Index images, Index classes, Index background)
    : images(images),
      classes(classes),
      background(background),
      bad_image(ctx.DeclareFault("a true box is in image {}, which the batch does not have")),
      bad_class(ctx.DeclareFault(fmt::format(
          "a true box has the class {{}}, but must have one below {} that is not the background, "
          "{}. Check the label map, and that num_classes counts the background.",
          classes, background))),
      bad_corners(ctx.DeclareFault(
          "a true box of image {} ends before it begins, or has a corner that is not finite")) {}

void TrueBoxLimits::Bind(Arguments& arguments) const {
  for (const Index number : {images, classes, background}) arguments.AddIndex(number);
  for (const Fault* fault : {&bad_image, &bad_class, &bad_corners}) fault->Bind(arguments);
}

std::vector<TrueBox> ReadTrueBoxes(const Tensor& rows, const TrueBoxLimits& limits) {
  const auto is_below = [](double value, Index bound) {
    return value >= 0 && value < static_cast<double>(bound);
  };
  std::vector<TrueBox> boxes;
  WithRealType(rows.type(), [&]<typename T>(T) {
    for (Index first = 0; first < rows.count(); first += kTrueBoxColumns) {
      const T* row = rows.host<const T>().data() + first;
      if (row[0] == -1) continue;
      if (!is_below(row[0], limits.images)) limits.bad_image.Raise(row[0]);
      if (!is_below(row[1], limits.classes) || static_cast<Index>(row[1]) == limits.background) {
        limits.bad_class.Raise(row[1]);
      }
      const Box<double> box{row[3], row[4], row[5], row[6]};
      if (!IsSound(box)) limits.bad_corners.Raise(row[0]);
      boxes.push_back({.image = static_cast<Index>(row[0]),
                       .label = static_cast<Index>(row[1]),
                       .instance = is_below(row[2], INT32_MAX) ? static_cast<Index>(row[2]) : 0,
                       .box = box,
                       .is_difficult = row[7] != 0});
    }
  });
  return boxes;
}

void WriteTrueBoxes(std::span<const TrueBox> boxes, const Tensor& rows) {
  WithRealType(rows.type(), [&]<typename T>(T) {
    std::ranges::fill(rows.host<T>(), T{-1});
    T* out = rows.host<T>().data();
    for (const TrueBox& truth : boxes) {
      for (const Index number : {truth.image, truth.label, truth.instance}) {
        *out++ = static_cast<T>(number);
      }
      out = std::ranges::copy(truth.box, out).out;
      *out++ = truth.is_difficult ? 1 : 0;
    }
  });
}

}  // namespace caffe::ops
