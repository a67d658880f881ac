#include "caffe/model/describe.hpp"

#include <glog/logging.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/base/text_escapes.hpp"
#include "caffe/io/database.hpp"
#include "caffe/io/datum.hpp"
#include "caffe/io/description.hpp"
#include "caffe/io/list_files.hpp"
#include "caffe/io/picture_folder.hpp"
#include "caffe/io/preparer.hpp"
#include "caffe/io/proto_files.hpp"
#include "caffe/layers/data/image_mask_data_layer.hpp"
#include "caffe/model/deploy_net.hpp"
#include "caffe/model/preprocessing.hpp"

namespace caffe {
namespace {

/// How many pictures are looked at to tell whether all have one size.
constexpr size_t kSizesSampled = 16;

bool ReadsPictures(const LayerParameter& layer) {
  const std::string& type = layer.type();
  return type == "Data" || type == "AnnotatedData" || layer.has_image_data_param();
}

bool ReadsClassFolders(const LayerParameter& layer) {
  std::error_code absent;
  return layer.type() == "ImageData" &&
         std::filesystem::is_directory(layer.image_data_param().source(), absent);
}

/// Nothing if the records are not pictures.
std::optional<std::vector<Shape>> SampleRecordShapes(const DataParameter& settings) {
  std::vector<Shape> shapes;
  for (const auto cursor = io::ReadDatabase(settings.backend(), settings.source());
       cursor->valid() && shapes.size() < kSizesSampled; cursor->Next()) {
    const Datum record = io::ParseDatum(cursor->value(), io::Colour::kAsStored);
    if (record.data().empty()) return std::nullopt;
    shapes.push_back(io::ShapeOf(record).Axes(1, 3));
  }
  return shapes;
}

std::vector<Shape> SampleFileShapes(const LayerParameter& layer) {
  const ImageDataParameter& settings = layer.image_data_param();
  const std::vector<io::LabelledPath> files = ReadsClassFolders(layer)
                                                  ? io::ListClasses(settings.source()).pictures
                                                  : io::ReadImageList(settings.source());
  std::vector<Shape> shapes;
  for (size_t i = 0; i < files.size(); i += files.size() / kSizesSampled + 1) {
    const std::string path = settings.root_folder() + files[i].path;
    shapes.push_back(io::Picture::FromFile(path).shape().Axes(1, 3));
  }
  return shapes;
}

/// Where the layer does not resize, its pictures were resized beforehand, if they have one size.
/// Returns false if they are no pictures.
bool AddEarlierResizing(const LayerParameter& layer, const Shape& input, Preprocessing& result) {
  const TransformationParameter& transform = result.transform_param();
  std::optional<std::vector<Shape>> sizes = std::vector<Shape>();
  if (layer.type() == "Data") sizes = SampleRecordShapes(layer.data_param());
  if (!sizes) return false;
  if (result.new_height() > 0 || Resizes(transform)) return true;
  const bool crops = transform.crop_size() > 0 || transform.crop_h() > 0;
  if (crops && layer.type() == "ImageData") sizes = SampleFileShapes(layer);
  if (!crops && sizes->empty()) {
    const Index border = 2 * Index{transform.pad()};
    sizes = {{input[2] - border, input[3] - border}};
  }
  if (!sizes->empty() && std::ranges::count(*sizes, sizes->front()) == std::ssize(*sizes)) {
    result.set_new_height(sizes->front()[0]);
    result.set_new_width(sizes->front()[1]);
  }
  return true;
}

std::optional<Preprocessing> PreprocessingOf(const LayerParameter& layer, const Shape& input) {
  if (!ReadsPictures(layer) || !IsBatchOfPictures(input)) return std::nullopt;
  Preprocessing result;
  TransformationParameter& transform = *result.mutable_transform_param();
  transform = WithoutAugmentation(layer.transform_param());
  const ImageDataParameter& files = layer.image_data_param();
  if (files.short_side() > 0) transform.set_short_side(files.short_side());
  if (files.new_height() > 0) {
    result.set_new_height(files.new_height());
    result.set_new_width(files.new_width());
  }
  if (!transform.mean_file().empty()) {
    io::ReadBinaryProto(transform.mean_file(), *result.mutable_mean());
  }
  transform.clear_mean_file();
  if (!AddEarlierResizing(layer, input, result)) return std::nullopt;
  return result;
}

std::vector<std::string> ClassNamesOf(const LayerParameter& layer) {
  const ImageDataParameter& files = layer.image_data_param();
  if (!files.class_name().empty()) return {files.class_name().begin(), files.class_name().end()};
  if (ReadsClassFolders(layer)) return io::ListClassNames(files.source());
  const std::string& map = layer.annotated_data_param().label_map_file();
  std::error_code absent;
  if (!std::filesystem::is_regular_file(map, absent)) return {};
  return io::ReadClassNames(map).names;
}

void AddClassNames(const NetParameter& net, ModelDescription& description) {
  for (const LayerParameter& layer : net.layer()) {
    if (!description.class_name().empty()) return;
    for (const std::string& name : ClassNamesOf(layer)) description.add_class_name(AsUtf8(name));
  }
}

/// The deploy net must have one input, which is the first top of a layer of `graph`.
void AddPreprocessing(const NetGraph& graph, ModelDescription& description) {
  std::vector<std::string> inputs;
  for (const LayerParameter& layer : description.deploy().layer()) {
    if (IsDataSource(layer)) inputs.insert(inputs.end(), layer.top().begin(), layer.top().end());
  }
  for (const Node& node : graph.nodes) {
    const LayerParameter& layer = node.layer->layer_param();
    if (!IsDataSource(layer) || layer.top().empty() || inputs != std::vector{layer.top(0)})
      continue;
    const Shape& input = graph.blob(node.top_ids[0]).shape();
    if (auto found =
            PreprocessingOf(GivesMasks(layer.type()) ? PlainMaskSettings(layer) : layer, input)) {
      *description.mutable_preprocessing() = std::move(*found);
    }
  }
}

}  // namespace

ModelDescription DescribeTraining(const NetParameter& trained, const NetParameter& tested,
                                  const NetGraph& graph) {
  ModelDescription description = trained.description();
  io::Overlay(tested.description(), description);
  try {
    const NetParameter training = LayersInPhase(WithoutParameters(trained), TRAIN);
    AddClassNames(training, description);
    if (!description.has_deploy()) {
      NetParameter deploy =
          DeployNetOf(training, LayersInPhase(WithoutParameters(tested), TEST), ShapesOf(graph));
      if (!deploy.layer().empty()) *description.mutable_deploy() = std::move(deploy);
    }
    if (!description.has_preprocessing()) AddPreprocessing(graph, description);
  } catch (const Error& error) {
    LOG(WARNING) << "The weights will not describe their use in full: " << error.what();
  }
  return description;
}

}  // namespace caffe
