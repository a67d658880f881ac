// Fine-tuning an SSD on annotated pictures.
#include <gflags/gflags.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "../model_flags.hpp"
#include "annotated_folder.hpp"
#include "caffe/base/atomic_file.hpp"
#include "caffe/base/error.hpp"
#include "caffe/io/database.hpp"
#include "caffe/io/description.hpp"
#include "caffe/io/parallel_loop.hpp"
#include "caffe/io/picture_folder.hpp"
#include "caffe/io/proto_files.hpp"
#include "caffe/io/shuffle.hpp"
#include "plan.hpp"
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
DividedPictures DividePictures(const TuningData& data, AnnotatedFolder& set) {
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

/// Writes databases of AnnotatedDatums, in a random order that is always the same.
class AnnotatedSetWriter {
 public:
  AnnotatedSetWriter(io::AnnotationFormat format, const std::string& label_map)
      : format_(format), reader_(io::ClassMap(label_map)) {}

  /// A picture whose longer side exceeds `longest` is stored smaller.
  void Write(const AnnotatedPaths& pictures, Index longest, const std::string& path) {
    constexpr Index kGroupSize = 64;
    io::DatabaseWriter database(DataParameter::LMDB, path);
    io::Shuffle shuffle(true);
    const Index count = std::ssize(pictures);
    for (Index first = 0; first < count; first += kGroupSize) {
      std::vector<Index> group;
      for (Index i = first; i < std::min(first + kGroupSize, count); ++i) {
        group.push_back(shuffle.At(RandomKey::FromBits(1), count, i));
      }
      std::vector<std::string> records(group.size());
      loop_.Run(std::ssize(group),
                [&](Index i) { records[i] = Record(pictures[group[i]], longest); });
      for (std::string& record : records) {
        database.Put({fmt::format("{:08}", database.count()), std::move(record)});
      }
    }
    database.Finish();
  }

 private:
  std::string Record(const io::AnnotatedPath& picture, Index longest) {
    const Datum pixels = io::ReadImage(picture.image, {});
    const io::ImageSize size{pixels.height(), pixels.width()};
    AnnotatedDatum record = reader_.Read(format_, picture.annotation, picture.image, size);
    Datum& stored = *record.mutable_datum();
    stored.set_encoded(true);
    const double factor = static_cast<double>(longest) / std::max(size.height, size.width);
    if (factor >= 1) {
      stored.set_data(io::ReadImageFile(picture.image));
    } else {
      const auto scaled = [&](int side) { return static_cast<int>(std::ceil(side * factor)); };
      stored.set_data(io::EncodeImage(
          io::ResizeRegion(pixels, {0, 0, size.width, size.height}, scaled(size.height),
                           scaled(size.width), ResizeParameter::AREA),
          "jpg"));
    }
    return record.SerializeAsString();
  }

  io::AnnotationFormat format_;
  io::AnnotationReader reader_;
  io::ParallelLoop loop_;
};

LayerParameter AnnotatedLayer(const std::string& source, const std::string& label_map,
                              const TuningData& data, bool is_colour) {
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

TuningPlan PlanDetector(PretrainedNet pretrained, const TuningData& data,
                        const std::filesystem::path& output) {
  AnnotatedFolder set = FindPicturesIn(data.folder);
  const DividedPictures parts = DividePictures(data, set);
  const std::string label_map = output / "labelmap.prototxt";
  WriteFile(label_map, io::CompactText(LabelMapOf(set, FLAGS_labels)));

  TuningPlan plan;
  plan.classes = io::ReadClassNames(label_map).names;
  if (plan.classes.size() < 2) throw FileError("{}: no picture has an object", data.folder);
  plan.training_pictures = std::ssize(parts[TRAIN]);
  for (const io::AnnotatedPath& picture : parts[TEST]) {
    plan.validation_pictures.push_back({picture.image, 0});
  }
  const Shape input = pretrained.input_shape();
  ReplaceSsdHeads(std::move(pretrained), plan);

  plan.training_data = AnnotatedLayer(output / "train_lmdb", label_map, data, input[1] == 3);
  plan.validation_data = AnnotatedLayer(output / "val_lmdb", label_map, data, input[1] == 3);
  AddSsdAugmentation(plan.training_data);
  // Training decodes its pictures again and again, and no window needs more than this. Validation
  // gets the files as they are, as predictions will.
  const Index longest = 3 * std::max(input[2], input[3]);
  AnnotatedSetWriter writer(set.format, label_map);
  writer.Write(parts[TRAIN], longest, plan.training_data.data_param().source());
  writer.Write(parts[TEST], INT32_MAX, plan.validation_data.data_param().source());
  return plan;
}

}  // namespace caffe::tools
