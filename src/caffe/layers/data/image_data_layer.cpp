#include "caffe/io/list_files.hpp"
#include "caffe/io/shuffle.hpp"
#include "caffe/layers/data/image_source.hpp"
#include "caffe/layers/data/prefetching_layer.hpp"

namespace caffe {
namespace {

io::ImageFormat FormatOfImages(const ImageDataParameter& settings) {
  const auto height = static_cast<int>(settings.new_height());
  const auto width = static_cast<int>(settings.new_width());
  if ((height == 0) != (width == 0) || height < 0 || width < 0) {
    throw ConfigError("new_height is {} and new_width is {}. Give both a size, or neither.",
                      settings.new_height(), settings.new_width());
  }
  return {settings.is_color() ? io::Colour::kBgr : io::Colour::kGrey, height, width};
}

class ImageListSource final : public ImageSource {
 public:
  explicit ImageListSource(const LayerParameter& settings)
      : ImageSource(settings),
        format_(FormatOfImages(settings.image_data_param())),
        root_folder_(settings.image_data_param().root_folder()),
        images_(io::ReadImageList(settings.image_data_param().source())),
        shuffle_(settings.image_data_param().shuffle()) {}

  std::optional<Index> CountSamples() override { return std::ssize(images_); }

 private:
  void Locate(const BatchPlan& plan) override {
    const auto count = static_cast<Index>(images_.size());
    batch_.resize(plan.size);
    for (Index sample = 0; sample < plan.size; ++sample) {
      const Index position = plan.PositionOf(sample);
      batch_[sample] =
          shuffle_.At(plan.order_key.Derive(position / count), count, position % count);
    }
  }

  Datum Read(Index sample) const override {
    Datum image = io::ReadImage(NameOf(sample), format_);
    image.set_label(images_[batch_[sample]].label);
    return image;
  }

  std::string NameOf(Index sample) const override {
    return root_folder_ + images_[batch_[sample]].path;
  }

  io::ImageFormat format_;
  std::string root_folder_;
  std::vector<io::LabelledPath> images_;
  io::Shuffle shuffle_;
  std::vector<Index> batch_;
};

/// The image files of a list, transformed; and their labels. `shuffle` gives each pass a new order.
class ImageDataLayer final : public PrefetchingLayer {
 public:
  explicit ImageDataLayer(LayerBase& owner)
      : PrefetchingLayer(owner, Arity::Exactly(2),
                         owner.layer_param().image_data_param().batch_size(),
                         owner.layer_param().image_data_param().rand_skip()) {}

 private:
  std::unique_ptr<BatchSource> OpenSource() const override {
    return std::make_unique<ImageListSource>(settings());
  }
};

CAFFE_REGISTER_LAYER(ImageData, ImageDataLayer);

}  // namespace
}  // namespace caffe
