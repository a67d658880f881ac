#include "caffe/layers/data/image_mask_data_layer.hpp"

#include <algorithm>

#include "caffe/io/datum.hpp"
#include "caffe/io/picture_folder.hpp"
#include "caffe/layers/data/image_files.hpp"
#include "caffe/layers/data/prefetching_layer.hpp"

namespace caffe {
namespace {

struct MaskedImage {
  std::string path;
  std::string mask;  ///< If it is empty, every pixel has `label`.
  int label = 0;
};

std::vector<MaskedImage> ListMaskedImages(const ImageDataParameter& given) {
  const bool has_mask_files = given.label_type() == ImageDataParameter::PIXEL;
  const std::string& root = given.root_folder();
  std::vector<MaskedImage> images;
  if (!given.mask_folder().empty() || HasFolderSource(given)) {
    if (given.mask_folder().empty() || !has_mask_files) {
      throw ConfigError("a folder of pictures needs a mask_folder, and label_type: PIXEL");
    }
    for (const auto& [path, mask] :
         io::ListPicturesWithMasks(given.source(), given.mask_folder())) {
      images.push_back({path, mask});
    }
  } else if (has_mask_files) {
    for (const auto& [path, mask] : io::ReadAnnotatedList(given.source())) {
      images.push_back({root + path, root + mask});
    }
  } else {
    const bool has_labels = given.label_type() == ImageDataParameter::IMAGE;
    for (const auto& [path, label] : io::ReadImageList(given.source())) {
      images.push_back({root + path, "", has_labels ? label : given.ignore_label()});
    }
  }
  return images;
}

/// Those of the layer's phase.
std::vector<MaskedImage> MaskedImagesOf(const LayerParameter& layer) {
  const std::vector<MaskedImage> all = ListMaskedImages(layer.image_data_param());
  std::vector<io::LabelledPath> paths;
  paths.reserve(all.size());
  for (const MaskedImage& image : all) paths.push_back({image.path, image.label});
  std::vector<MaskedImage> images;
  for (const Index i :
       io::IndicesOfShare(layer.phase(), layer.image_data_param().validation_share(), paths)) {
    images.push_back(all[i]);
  }
  return images;
}

class MaskedImageSource final : public ImageFileSource {
 public:
  MaskedImageSource(const LayerParameter& layer, std::vector<MaskedImage> images)
      : ImageFileSource(layer, std::ssize(images),
                        {layer.image_data_param().cache_mb(), io::SmallPictures::kPadded}),
        given_(layer.image_data_param()),
        has_edge_maps_(layer.type() == "ImageLabelmapData"),
        images_(std::move(images)) {
    if (given_.label_divide_factor() == 0) {
      throw ConfigError("label_divide_factor is 0, but must be 1 or more");
    }
    if (!given_.check_files()) return;
    CheckEach([&](Index number) {
      const MaskedImage& image = images_[number];
      const io::Picture picture = io::Picture::FromFile(image.path);
      if (!image.mask.empty()) {
        RequireOneSize(image, picture.size(), io::Picture::FromFile(image.mask).size());
      }
    });
  }

 private:
  static void RequireOneSize(const MaskedImage& image, io::ImageSize picture, io::ImageSize mask) {
    if (picture == mask) return;
    throw FileError("{}: is {}x{}, but its picture {} is {}x{}", image.mask, mask.height,
                    mask.width, image.path, picture.height, picture.width);
  }

  Datum ReadMask(const MaskedImage& image, io::ImageSize size) const {
    if (image.mask.empty()) {
      Datum mask = io::BlankImage(1, size, /*of_floats=*/true);
      std::ranges::fill(*mask.mutable_float_data(), static_cast<float>(image.label));
      return mask;
    }
    if (!has_edge_maps_) {
      const std::string file = io::ReadImageFile(image.mask);
      return WithContext(image.mask, [&] { return io::DecodeLabels(file); });
    }
    const Datum greys = io::ReadImage(image.mask, {io::Colour::kGrey});
    Datum mask = io::BlankImage(1, io::SizeOfImage(greys), /*of_floats=*/true);
    const auto faint = static_cast<float>(given_.has_ignore_label() ? given_.ignore_label() : 0);
    for (int i = 0; i < mask.float_data_size(); ++i) {
      const float grey = io::PixelAt(greys, i);
      if (grey > 0) mask.set_float_data(i, grey > 127.5F ? 1 : faint);
    }
    return mask;
  }

  Example ReadNumber(Index number) const override {
    const MaskedImage& image = images_[number];
    const io::Picture stored = io::Picture::FromFile(image.path, {format().colour});
    Datum mask = ReadMask(image, stored.size());
    RequireOneSize(image, stored.size(), io::SizeOfImage(mask));
    const io::Picture picture = stored.Stretched(format().height, format().width);
    if (picture.size() != stored.size()) mask = io::ResizeMask(mask, picture.size());
    return {picture, 0, std::make_shared<const Datum>(std::move(mask))};
  }

  io::ImageSize SizeOfMask(const Sample& sample) const {
    const double factor = given_.label_divide_factor();
    const io::Region& crop = sample.rendering.view.crop;
    return io::CheckedSize(crop.height / factor, crop.width / factor);
  }

  std::vector<Shape> LabelShapes(const Sample& first) const override {
    const io::ImageSize size = SizeOfMask(first);
    return {{1, size.height, size.width}, {1, 1, 2}};
  }

  void LoadLabels(const Sample& sample, RandomKey key, std::span<const Tensor> tops,
                  Index row) const override {
    const io::Placement placement = preparer().Place(sample.original_shape, key);
    Datum mask = io::PlaceMask(*sample.mask, placement, static_cast<float>(given_.ignore_label()));
    if (given_.label_divide_factor() > 1) mask = io::ResizeMask(mask, SizeOfMask(sample));
    WithRealType(tops[0].type(), [&]<typename T>(T) {
      std::ranges::copy(mask.float_data(), tops[0].Slice(row, 1).host<T>().begin());
    });
    const io::Region shown = placement.window.Within(io::Region::Of(placement.resized));
    SetLabel(tops[1], 2 * row, std::max(shown.height, 0));
    SetLabel(tops[1], 2 * row + 1, std::max(shown.width, 0));
  }

  ImageDataParameter given_;
  /// Black is 0, and the brighter half of the greys 1. The others are 0, as in HED, or a stated
  /// `ignore_label`, as in RCF.
  bool has_edge_maps_;
  std::vector<MaskedImage> images_;
};

/// Image files, transformed; their masks, batch x 1 x height x width, with the same geometry; and
/// optionally the height and width of what is not padding, batch x 1 x 1 x 2.
class ImageMaskDataLayer final : public PrefetchingLayer {
 public:
  explicit ImageMaskDataLayer(LayerBase& owner)
      : ImageMaskDataLayer(owner, PlainMaskSettings(owner.layer_param()).image_data_param()) {}

 private:
  ImageMaskDataLayer(LayerBase& owner, const ImageDataParameter& given)
      : PrefetchingLayer(owner, {2, 3}, given.batch_size(), given.rand_skip()) {}

  std::unique_ptr<BatchSource> OpenSource() const override {
    const LayerParameter layer = PlainMaskSettings(settings());
    return std::make_unique<MaskedImageSource>(layer, MaskedImagesOf(layer));
  }
};

CAFFE_REGISTER_LAYER(ImageMaskData, ImageMaskDataLayer);
CAFFE_REGISTER_LAYER(DenseImageData, ImageMaskDataLayer);
CAFFE_REGISTER_LAYER(ImageLabelmapData, ImageMaskDataLayer);
CAFFE_REGISTER_LAYER(ImageSegData, ImageMaskDataLayer);

}  // namespace

bool GivesMasks(std::string_view type) {
  return type == "ImageMaskData" || type == "DenseImageData" || type == "ImageLabelmapData" ||
         type == "ImageSegData";
}

LayerParameter PlainMaskSettings(LayerParameter layer) {
  ImageDataParameter& images = *layer.mutable_image_data_param();
  if (layer.type() == "ImageSegData" && !images.has_label_type()) {
    images.set_label_type(ImageDataParameter::IMAGE);
  }
  if (layer.type() != "DenseImageData") return layer;
  const DenseImageDataParameter& dense = layer.dense_image_data_param();
  images.set_source(dense.source());
  images.set_batch_size(dense.batch_size());
  images.set_rand_skip(dense.rand_skip());
  images.set_shuffle(dense.shuffle());
  images.set_new_height(dense.new_height());
  images.set_new_width(dense.new_width());
  images.set_is_color(dense.is_color());
  images.set_root_folder(dense.root_folder());
  images.set_label_divide_factor(dense.label_divide_factor());
  TransformationParameter& transform = *layer.mutable_transform_param();
  if (dense.mirror()) transform.set_mirror(true);
  if (dense.crop_height() > 0) transform.set_crop_h(dense.crop_height());
  if (dense.crop_width() > 0) transform.set_crop_w(dense.crop_width());
  layer.clear_dense_image_data_param();
  layer.set_type("ImageMaskData");
  return layer;
}

}  // namespace caffe
