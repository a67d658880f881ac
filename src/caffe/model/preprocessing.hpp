// Brings pictures into a trained net as its validation did.
#pragma once

#include <optional>
#include <string>

#include "caffe/base/shape.hpp"
#include "caffe/io/preparer.hpp"
#include "caffe/ops/detect/boxes.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// The box that has those shares of `frame`: the reverse of ops::BoxWithin.
ops::Box<double> BoxInFrame(const ops::Box<double>& frame, ops::Box<double> shares);

/// Of grey or colour pictures.
bool IsBatchOfPictures(const Shape& shape);
bool Resizes(const TransformationParameter& settings);
/// Only the steps of a data layer's transformation that are not drawn at random.
TransformationParameter WithoutAugmentation(TransformationParameter settings);
/// Only the order of the channels, and the numbers that pixels are shifted and scaled by.
TransformationParameter ColoursOf(const TransformationParameter& settings);
/// To the size of `input`, a batch.
void SetCrop(const Shape& input, TransformationParameter& settings);

/// "shorter side to 256; the central 224x224; RGB; (x - 124,116,104) / 58 for x from 0 to 255".
std::string Summarize(const Preprocessing& settings, Index channels);

/// Replaces the resizing and the cropping by a stretch to the size of `input`, a batch.
void StretchTo(const Shape& input, Preprocessing& settings);
/// Replaces them by a central crop of that size, from pictures scaled to `short_side`.
void CropCentreTo(const Shape& input, Index short_side, Preprocessing& settings);
/// Replaces a mean image by the average of each channel.
void AverageMeanImage(Preprocessing& settings);
/// Makes `settings` suit `input`, a batch. A mean image that is not of the pictures' size is
/// averaged. If all pictures would get another size than the input's, they are stretched to that
/// instead, with a warning.
void FitToInput(const Shape& input, Preprocessing& settings);

/// An image file, on disk unless its `contents` are given.
struct PictureFile {
  std::string path;
  std::optional<std::string> contents;
};

/// Thread-safe. Every function throws Error.
class Preprocessor {
 public:
  struct Opened {
    io::Picture picture;
    /// Of the file's picture, upright.
    io::ImageSize size;
    /// Channels x height x width, as the net gets it.
    Shape result;
    /// What the net sees, as shares of the picture. Padding reaches beyond it.
    ops::Box<double> window;
  };

  Preprocessor(const Preprocessing& settings, Index channels);

  Opened Open(const PictureFile& file) const;
  /// One that has the net's channels.
  Opened Open(const io::Picture& own) const;
  /// `result` is a host tensor of floats whose last three axes are `picture.result`.
  void Apply(const Opened& picture, const Tensor& result) const;
  /// The shape that every picture gets, if they all get one.
  std::optional<Shape> FixedShape() const;

 private:
  io::ImageFormat format_;
  io::Preparer preparer_;
};

}  // namespace caffe
