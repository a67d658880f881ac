// Fine-tuning an SSD on annotated pictures.
#include <gflags/gflags.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "../model_flags.hpp"
#include "annotated_folder.hpp"
#include "annotated_set_writer.hpp"
#include "caffe/base/atomic_file.hpp"
#include "caffe/base/error.hpp"
#include "caffe/io/description.hpp"
#include "caffe/io/picture_folder.hpp"
#include "caffe/io/proto_files.hpp"
#include "run_folder.hpp"
#include "setup.hpp"
#include "ssd_head.hpp"

DEFINE_string(annotations, "",
              "For an SSD: a folder of annotations or a COCO file, if not in -data.");

namespace caffe::tools {
namespace {

using AnnotatedPaths = std::vector<io::AnnotatedPath>;

/// By phase.
using DividedPictures = std::array<AnnotatedPaths, 2>;

DividedPictures DivideByFolderNames(const AnnotatedPaths& pictures, const std::string& root) {
  DividedPictures parts;
  for (const io::AnnotatedPath& picture : pictures) {
    const std::filesystem::path inside = picture.image.substr(root.size());
    for (const Phase phase : {TRAIN, TEST}) {
      if (std::ranges::none_of(inside, [&](const auto& name) { return NamesSplit(name, phase); })) {
        continue;
      }
      parts[phase].push_back(picture);
      break;
    }
  }
  return parts;
}

DividedPictures DivideByShare(const AnnotatedPaths& pictures, float share) {
  std::vector<io::LabelledPath> paths;
  std::map<std::string, std::string> annotations;
  for (const auto& [image, annotation] : pictures) {
    paths.push_back({image, 0});
    annotations[image] = annotation;
  }
  DividedPictures parts;
  for (const Phase phase : {TRAIN, TEST}) {
    for (const io::LabelledPath& picture : io::ShareOf(phase, share, paths)) {
      parts[phase].push_back({picture.path, annotations[picture.path]});
    }
  }
  return parts;
}

AnnotatedFolder FindPicturesIn(const std::string& folder) {
  return FindAnnotatedPictures(folder, FLAGS_annotations.empty() ? folder : FLAGS_annotations);
}

/// Adds the pictures of a validation folder to `set`.
DividedPictures DividePictures(const FinetuneData& data, AnnotatedFolder& set) {
  if (data.validation_folder.empty()) {
    const DividedPictures named = DivideByFolderNames(set.pictures, data.folder);
    const bool is_divided = !named[TRAIN].empty() && !named[TEST].empty();
    return is_divided ? named : DivideByShare(set.pictures, data.share);
  }
  const AnnotatedFolder validation = FindPicturesIn(data.validation_folder);
  if (validation.format != set.format) {
    throw FileError("{}: its annotations have another format than those of {}",
                    data.validation_folder, data.folder);
  }
  DividedPictures parts = {set.pictures, validation.pictures};
  set.pictures.insert(set.pictures.end(), parts[TEST].begin(), parts[TEST].end());
  return parts;
}

LayerParameter AnnotatedLayer(const std::string& source, const std::string& label_map,
                              const FinetuneData& data, bool is_colour) {
  LayerParameter layer;
  layer.set_type("AnnotatedData");
  layer.mutable_data_param()->set_source(source);
  layer.mutable_data_param()->set_backend(DataParameter::LMDB);
  layer.mutable_annotated_data_param()->set_label_map_file(label_map);
  TransformationParameter& transform = *layer.mutable_transform_param();
  transform = AsTransformation(data.preprocessing);
  is_colour ? transform.set_force_color(true) : transform.set_force_gray(true);
  return layer;
}

/// Changes of light, and a view from further off or from nearer. Hues stay, as they may be what
/// tells the classes apart.
void AddSsdAugmentation(LayerParameter& layer) {
  TransformationParameter& transform = *layer.mutable_transform_param();
  DistortionParameter& light = *transform.mutable_distort_param();
  light.set_brightness_prob(0.5F);
  light.set_brightness_delta(24);
  light.set_contrast_prob(0.5F);
  light.set_contrast_lower(0.75F);
  light.set_contrast_upper(1.25F);
  transform.mutable_expand_param()->set_prob(0.3F);
  transform.mutable_expand_param()->set_max_expand_ratio(1.6F);
  transform.mutable_emit_constraint()->set_emit_type(EmitConstraint::CENTER);

  layer.mutable_annotated_data_param()->add_batch_sampler()->set_max_sample(1);
  BatchSampler& window = *layer.mutable_annotated_data_param()->add_batch_sampler();
  window.set_max_sample(1);
  window.mutable_sampler()->set_min_scale(0.6F);
  window.mutable_sampler()->set_min_aspect_ratio(0.75F);
  window.mutable_sampler()->set_max_aspect_ratio(1.33F);
  window.mutable_sample_constraint()->set_min_object_coverage(0.8F);
}

}  // namespace

FinetuneSetup SetUpDetector(PretrainedNet pretrained, const FinetuneData& data,
                            const std::filesystem::path& output) {
  AnnotatedFolder set = FindPicturesIn(data.folder);
  const DividedPictures parts = DividePictures(data, set);
  const std::string label_map = output / RunFolder::kLabelMap;
  WriteFile(label_map, io::CompactText(LabelMapOf(set, FLAGS_labels)));

  FinetuneSetup setup;
  setup.classes = io::ReadClassNames(label_map).names;
  if (setup.classes.size() < 2) throw FileError("{}: no picture has an object", data.folder);
  setup.training_pictures = std::ssize(parts[TRAIN]);
  for (const io::AnnotatedPath& picture : parts[TEST]) {
    setup.validation_pictures.push_back({picture.image, 0});
  }
  const Shape input = pretrained.input_shape();
  ReplaceSsdHeads(std::move(pretrained), setup);

  setup.training_data =
      AnnotatedLayer(output / RunFolder::kTrainingDatabase, label_map, data, input[1] == 3);
  setup.validation_data =
      AnnotatedLayer(output / RunFolder::kValidationDatabase, label_map, data, input[1] == 3);
  AddSsdAugmentation(setup.training_data);
  // Training decodes its pictures again and again, and no window needs more than this. Validation
  // gets the files as they are, as predictions will.
  const Index longest = 3 * std::max(input[2], input[3]);
  AnnotatedSetWriter writer(set.format, label_map);
  writer.Write(parts[TRAIN], longest, setup.training_data.data_param().source());
  writer.Write(parts[TEST], INT32_MAX, setup.validation_data.data_param().source());
  return setup;
}

}  // namespace caffe::tools
