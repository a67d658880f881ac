#include "caffe/io/input_files.hpp"

#include <filesystem>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/io/database.hpp"
#include "caffe/io/list_files.hpp"
#include "caffe/io/picture_folder.hpp"

namespace caffe::io {
namespace {

bool CanBeOverwritten(const std::string& output) {
  std::error_code absent;
  return std::filesystem::is_regular_file(output, absent);
}

void RequireOtherFile(const std::string& output, const std::string& file,
                      const std::string& input) {
  std::error_code absent;
  if (!std::filesystem::equivalent(output, file, absent)) return;
  throw FileError("{}: writing it would overwrite the input {}. Choose another name", output,
                  input);
}

/// The files of a list with a picture and its mask on each line.
std::vector<std::string> PicturesAndMasksOf(const auto& given) {
  std::vector<std::string> files;
  for (const auto& [picture, mask] : ReadAnnotatedList(given.source())) {
    files.insert(files.end(), {given.root_folder() + picture, given.root_folder() + mask});
  }
  return files;
}

std::vector<std::string> PicturesListedFor(const LayerParameter& layer) {
  const ImageDataParameter& given = layer.image_data_param();
  std::vector<std::string> files;
  std::error_code absent;
  if (std::filesystem::is_directory(given.source(), absent)) {
    files = ListPictures(given.source());
    if (!given.has_mask_folder()) return files;
    for (const std::string& mask : ListPictures(given.mask_folder())) files.push_back(mask);
    return files;
  }
  const bool has_masks = given.has_label_type()
                             ? given.label_type() == ImageDataParameter::PIXEL
                             : layer.type() != "ImageData" && layer.type() != "ImageSegData";
  if (has_masks) return PicturesAndMasksOf(given);
  for (const LabelledPath& image : ReadImageList(given.source())) {
    files.push_back(given.root_folder() + image.path);
  }
  return files;
}

std::vector<std::string> FilesListedFor(const LayerParameter& layer) {
  try {
    if (layer.has_hdf5_data_param()) return ReadPathList(layer.hdf5_data_param().source());
    if (layer.has_image_data_param()) return PicturesListedFor(layer);
    if (layer.has_dense_image_data_param())
      return PicturesAndMasksOf(layer.dense_image_data_param());
    if (!layer.has_window_data_param()) return {};
    std::vector<std::string> files;
    for (const WindowedImage& image : ReadWindowList(layer.window_data_param().source())) {
      files.push_back(layer.window_data_param().root_folder() + image.path);
    }
    return files;
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

void RequireNotInput(const std::string& output, const std::string& input) {
  if (input.empty() || !CanBeOverwritten(output)) return;
  RequireOtherFile(output, input, input);
  for (const std::string& file : FilesOfDatabase(input)) RequireOtherFile(output, file, input);
}

void RequireNotInputOf(const std::string& output, const NetParameter& net) {
  if (!CanBeOverwritten(output)) return;
  for (const LayerParameter& layer : net.layer()) {
    for (const std::string& path :
         {layer.data_param().source(), layer.image_data_param().source(),
          layer.dense_image_data_param().source(), layer.window_data_param().source(),
          layer.hdf5_data_param().source(), layer.infogain_loss_param().source(),
          layer.transform_param().mean_file(), layer.annotated_data_param().label_map_file(),
          layer.detection_evaluate_param().name_size_file()}) {
      RequireNotInput(output, path);
    }
    for (const std::string& file : FilesListedFor(layer)) RequireOtherFile(output, file, file);
  }
}

}  // namespace caffe::io
