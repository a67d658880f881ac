// What ImageData and ImageMaskData share: a source whose examples are files.
#pragma once

#include <functional>

#include "caffe/io/shuffle.hpp"
#include "caffe/layers/data/image_source.hpp"

namespace caffe {

/// Whether `source` names a folder, and not a list.
bool HasFolderSource(const ImageDataParameter& settings);

class ImageFileSource : public ImageSource {
 public:
  std::optional<Index> CountSamples() final { return count_; }

 protected:
  /// `layer` is in the terms of `image_data_param`, and has so many examples.
  ImageFileSource(const LayerParameter& layer, Index count, const Options& options);

  /// Called on several threads at once.
  virtual Example ReadNumber(Index number) const = 0;

  const io::ImageFormat& format() const { return format_; }
  /// Calls `check` for each example's number, on several threads. The first error comes out.
  void CheckEach(const std::function<void(Index)>& check) const;

 private:
  std::vector<Index> Locate(std::span<const Index> positions, RandomKey order_key) final;
  Example Read(Index located) const final { return ReadNumber(located_[located]); }

  io::ImageFormat format_;
  Index count_;
  io::Shuffle shuffle_;
  std::vector<Index> located_;
};

}  // namespace caffe
