#include "caffe/layers/data/image_files.hpp"

#include <filesystem>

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

TransformationParameter TransformationOfImages(const LayerParameter& layer) {
  TransformationParameter settings = layer.transform_param();
  if (const std::uint32_t side = layer.image_data_param().short_side(); side > 0) {
    if (settings.short_side() > 0) throw ConfigError("short_side is given twice. Keep one.");
    settings.set_short_side(side);
  }
  return settings;
}

}  // namespace

bool HasFolderSource(const ImageDataParameter& settings) {
  std::error_code absent;
  return std::filesystem::is_directory(settings.source(), absent);
}

ImageFileSource::ImageFileSource(const LayerParameter& layer, Index count, const Options& options)
    : ImageSource(TransformationOfImages(layer), layer.phase(), options),
      format_(FormatOfImages(layer.image_data_param())),
      count_(count),
      shuffle_(layer.image_data_param().shuffle()) {
  if (!layer.image_data_param().root_folder().empty() &&
      HasFolderSource(layer.image_data_param())) {
    throw ConfigError("root_folder is for a list, and the source is a folder. Remove it.");
  }
}

void ImageFileSource::CheckEach(const std::function<void(Index)>& check) const {
  constexpr Index kFilesAtOnce = 4096;  // An error comes out only after so many.
  io::ParallelLoop loop;
  for (Index first = 0; first < count_; first += kFilesAtOnce) {
    loop.Run(std::min(kFilesAtOnce, count_ - first), [&](Index i) { check(first + i); });
  }
}

std::vector<Index> ImageFileSource::Locate(std::span<const Index> positions, RandomKey order_key) {
  located_.clear();
  for (const Index position : positions) {
    located_.push_back(shuffle_.OfStream(order_key, count_, position));
  }
  return located_;
}

}  // namespace caffe
