#include "outline.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "../number_list.hpp"
#include "caffe/base/error.hpp"
#include "caffe/io/transformer.hpp"
#include "caffe/layers/data/image_mask_data_layer.hpp"
#include "caffe/layers/settings/check.hpp"
#include "caffe/net/state_filter.hpp"
#include "caffe/ops/detect/true_boxes.hpp"
#include "net_flags.hpp"

DEFINE_string(shape, "", "The shape of one sample of the first input or data layer, as 3,224,224.");

namespace caffe::tools {
namespace {

struct DataSource {
  std::string path;
  Index batch_size;
};

/// From the settings: a data layer itself can tell its shapes only by opening its source, which may
/// be absent here.
std::optional<DataSource> SourceOf(const LayerParameter& layer) {
  const auto from = [](const auto& settings) {
    return DataSource{std::string(settings.source()), settings.batch_size()};
  };
  if (layer.type() == "Data" || layer.type() == "AnnotatedData") return from(layer.data_param());
  if (layer.type() == "ImageData" || GivesMasks(layer.type()))
    return from(layer.image_data_param());
  if (layer.type() == "WindowData") return from(layer.window_data_param());
  if (layer.type() == "HDF5Data") return from(layer.hdf5_data_param());
  return std::nullopt;
}

/// The shape of a data layer's images, as far as its settings tell. Colour is the default.
std::optional<Shape> StatedImageShape(const LayerParameter& layer) {
  const TransformationParameter& transform = layer.transform_param();
  const ImageDataParameter& images = layer.image_data_param();
  const bool is_grey = transform.force_gray() || !images.is_color();
  const Index channels = transform.mean_value_size() > 1 ? transform.mean_value_size() : 3;
  Shape shape{is_grey ? 1 : channels, images.new_height(), images.new_width()};
  if (transform.has_mean_file()) shape = io::Mean(transform).shape();
  if (transform.has_resize_param()) {
    shape[1] = transform.resize_param().height();
    shape[2] = transform.resize_param().width();
  }
  if (transform.crop_h() > 0) shape = {shape[0], transform.crop_h(), transform.crop_w()};
  if (transform.crop_size() > 0) shape[1] = shape[2] = transform.crop_size();
  if (shape.count() == 0) return std::nullopt;
  return shape;
}

void SetInputShape(Index batch_size, const Shape& sample, BlobShape& shape) {
  shape.clear_dim();
  shape.add_dim(batch_size);
  shape.mutable_dim()->Add(sample.begin(), sample.end());
}

/// Of one sample, in a top after the first.
Shape LabelShapeOf(const LayerParameter& layer, int top, const Shape& sample) {
  if (GivesMasks(layer.type()) && sample.rank() == 3) {
    const Index factor = std::max(layer.image_data_param().label_divide_factor(), 1U);
    return top == 1 ? Shape{1, sample[1] / factor, sample[2] / factor} : Shape{1, 1, 2};
  }
  if (!layer.transform_param().has_mix_param()) return {};
  return {std::max<Index>(layer.transform_param().mix_param().num_classes(),
                          layer.image_data_param().class_name_size())};
}

/// The tops after the first become labels.
void TurnIntoInput(LayerParameter& layer, Index batch_size, const Shape& sample) {
  const LayerParameter given = layer;
  ConvertToInput(layer);
  for (int top = 0; top < layer.top_size(); ++top) {
    BlobShape& shape = *layer.mutable_input_param()->add_shape();
    if (top > 0 && given.type() == "AnnotatedData") {
      SetInputShape(1, {1, batch_size, ops::kTrueBoxColumns}, shape);
    } else {
      SetInputShape(batch_size, top == 0 ? sample : LabelShapeOf(given, top, sample), shape);
    }
  }
}

void StandInIfAbsent(LayerParameter& layer, const DataSource& source) {
  if (std::filesystem::exists(source.path)) return;
  const std::optional<Shape> sample = StatedImageShape(layer);
  if (!sample) {
    throw ConfigError(
        R"({}: layer "{}" does not say how large its samples are, and its source "{}" is absent. )"
        "Give their shape, as in -shape 1,28,28",
        FLAGS_model, layer.name(), source.path);
  }
  LOG(WARNING) << fmt::format(R"("{}" is absent. Its images are taken to be {}.)", source.path,
                              *sample);
  TurnIntoInput(layer, source.batch_size, *sample);
}

void ReplaceData(NetParameter& model) {
  std::optional<Shape> named = NamedSampleShape();
  for (LayerParameter& layer : *model.mutable_layer()) {
    if (layer.transform_param().has_mean_file() &&
        !std::filesystem::exists(layer.transform_param().mean_file())) {
      layer.mutable_transform_param()->clear_mean_file();
    }
    // No pass will write there, so the folder may be absent or read-only.
    if (layer.has_hdf5_output_param())
      layer.mutable_hdf5_output_param()->set_file_name("/dev/null");
    if (GivesMasks(layer.type())) layer = PlainMaskSettings(layer);
    const std::optional<DataSource> source = SourceOf(layer);
    if (named && source) {
      TurnIntoInput(layer, source->batch_size, *std::exchange(named, std::nullopt));
    } else if (named && layer.type() == "Input") {
      ResizeFirstInput(*std::exchange(named, std::nullopt), model);
    } else if (source) {
      StandInIfAbsent(layer, *source);
    }
  }
  if (named) throw ConfigError("-shape needs an Input layer or one that reads data from files");
}

/// Drawing the weights of a large net takes seconds.
void DropWeightFillers(LayerParameter& layer) {
  if (layer.has_convolution_param()) layer.mutable_convolution_param()->clear_weight_filler();
  if (layer.has_inner_product_param()) layer.mutable_inner_product_param()->clear_weight_filler();
}

}  // namespace

std::optional<Shape> NamedSampleShape() {
  if (FLAGS_shape.empty()) return std::nullopt;
  const std::optional<std::vector<int>> extents = ParseNumbers<int>(FLAGS_shape);
  if (!extents || std::ranges::min(*extents) < 1) {
    throw ConfigError(R"(-shape is "{}", but takes positive whole numbers, as 3,224,224)",
                      FLAGS_shape);
  }
  return Shape(extents->begin(), extents->end());
}

void ResizeFirstInput(const Shape& sample, NetParameter& model) {
  for (LayerParameter& layer : *model.mutable_layer()) {
    if (layer.type() != "Input") continue;
    auto& shapes = *layer.mutable_input_param()->mutable_shape();
    BlobShape& shape = shapes.empty() ? *shapes.Add() : shapes[0];
    return SetInputShape(shape.dim().empty() ? 1 : shape.dim(0), sample, shape);
  }
  throw ConfigError("-shape needs an Input layer: edit the size of a MemoryData layer");
}

NetParameter ReadOutline() {
  NetParameter model = ReadModelInItsPhase();
  FilterLayers(model);
  return model;
}

std::unique_ptr<Net<float>> BuildOutline(NetParameter model) {
  ReplaceData(model);
  std::ranges::for_each(*model.mutable_layer(), DropWeightFillers);
  return std::make_unique<Net<float>>(model, FLAGS_model);
}

}  // namespace caffe::tools
