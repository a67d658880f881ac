#include <glog/logging.h>

#include "caffe/io/picture_folder.hpp"
#include "caffe/layers/data/image_files.hpp"
#include "caffe/layers/data/prefetching_layer.hpp"

namespace caffe {
namespace {

/// Those of the layer's phase. A list gives no names.
io::ClassFolders LabelledImagesOf(const LayerParameter& layer) {
  const ImageDataParameter& given = layer.image_data_param();
  io::ClassFolders images;
  if (HasFolderSource(given)) {
    images =
        io::ListClasses(given.source(), {given.class_name().begin(), given.class_name().end()});
  } else {
    images.pictures = io::ReadImageList(given.source());
    if (given.class_name_size() > 0) {
      throw ConfigError("class_name is for a folder, and the source is a list. Remove it.");
    }
    for (io::LabelledPath& image : images.pictures) image.path.insert(0, given.root_folder());
  }
  images.pictures =
      io::ShareOf(layer.phase(), given.validation_share(), std::move(images.pictures));
  return images;
}

class LabelledImageSource final : public ImageFileSource {
 public:
  LabelledImageSource(const LayerParameter& layer, io::ClassFolders images)
      : ImageFileSource(
            layer, std::ssize(images.pictures),
            {.cache_mb = layer.image_data_param().cache_mb(), .classes = std::ssize(images.names)}),
        images_(std::move(images.pictures)) {
    const ImageDataParameter& given = layer.image_data_param();
    const bool is_folder = !images.names.empty();
    LOG_IF(INFO, is_folder) << fmt::format("{}: {} pictures of {} classes for phase {}",
                                           given.source(), images_.size(), images.names.size(),
                                           Phase_Name(layer.phase()));
    // As in Caffe, the files of a list need not all be there when the net is made.
    if (given.check_files() && (is_folder || given.has_check_files())) {
      CheckEach([&](Index number) { io::Picture::FromFile(images_[number].path); });
    }
  }

 private:
  Example ReadNumber(Index number) const override {
    return {io::Picture::FromFile(images_[number].path, format()), images_[number].label};
  }

  std::vector<io::LabelledPath> images_;
};

/// The image files of a list or of a folder of classes, transformed; and their labels. `shuffle`
/// gives each pass a new order.
class ImageDataLayer final : public PrefetchingLayer {
 public:
  explicit ImageDataLayer(LayerBase& owner)
      : PrefetchingLayer(owner, Arity::Exactly(2),
                         owner.layer_param().image_data_param().batch_size(),
                         owner.layer_param().image_data_param().rand_skip()) {}

 private:
  std::unique_ptr<BatchSource> OpenSource() const override {
    return std::make_unique<LabelledImageSource>(settings(), LabelledImagesOf(settings()));
  }
};

CAFFE_REGISTER_LAYER(ImageData, ImageDataLayer);

}  // namespace
}  // namespace caffe
