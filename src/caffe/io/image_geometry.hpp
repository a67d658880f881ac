// Resizes, cuts and turns images of bytes or floats, with any number of channels. A `fill` has a
// value for each channel, or one for all, or none for 0.
#pragma once

#include <span>

#include "caffe/io/image_size.hpp"
#include "caffe/ops/pixels/planes.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe::io {

using Interpolation = ResizeParameter::Interp_mode;

/// A part of `image` at another size, as Caffe and OpenCV make it: only AREA antialiases. LINEAR
/// and NEAREST give their very bytes, and the others are within 1.
Datum ResizeRegion(const Datum& image, const Region& region, int height, int width,
                   Interpolation interpolation = ResizeParameter::LINEAR);

/// One axis of a resize. Pixel i lies between the coordinates i and i + 1.
struct Stretch {
  double start;  ///< What lies from here to `end` is given `size` pixels.
  double end;
  int size;
  int first;  ///< Only `count` of those are wanted, from this one on.
  int count;
};

/// As Pillow resizes: a filter that shrinks is widened to match. It reads only pixels that lie at
/// least partly between the start and the end.
ops::Taps AntialiasingTaps(const Stretch& axis, Interpolation interpolation);
/// The pixels that two filters read.
Region ReachOf(const ops::Taps& down, const ops::Taps& across);
/// `image` holds the part `held` of what the taps count their pixels in, and covers their reach.
Datum Filter(const Datum& image, const Region& held, const ops::Taps& down,
             const ops::Taps& across);
/// A filter that centres `weights` on each of `size` pixels, and mirrors at the ends.
ops::Taps SlidingTaps(std::span<const double> weights, int size);

/// What `frame` shows of `image`.
Datum Reframe(const Datum& image, const Region& frame, std::span<const float> fill,
              ResizeParameter::Pad_mode padding = ResizeParameter::CONSTANT);
void FillRegion(const Region& region, std::span<const float> fill, Datum& image);
/// Copies the part `from` of `source` to (x, y) of an image with pixels of the same type.
void Paste(const Datum& source, const Region& from, int x, int y, Datum& image);

/// From left to right.
void Mirror(Datum& image);
/// An EXIF orientation as steps, in their order.
struct Turn {
  explicit Turn(int orientation)
      : transposes(orientation > 4),
        mirrors(orientation % 4 >= 2),
        flips((orientation - 1) % 4 >= 2) {}

  bool transposes;
  bool mirrors;
  bool flips;  ///< From top to bottom.
};
Datum TurnUpright(int orientation, Datum image);
/// Anticlockwise about the centre, at the same size. Bilinear, unless it is NEAREST.
Datum Rotate(const Datum& image, double degrees, std::span<const float> fill,
             Interpolation interpolation);

}  // namespace caffe::io
