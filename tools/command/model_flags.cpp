#include "model_flags.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "../number_list.hpp"
#include "caffe/base/comma_list.hpp"
#include "caffe/base/error.hpp"
#include "caffe/io/description.hpp"
#include "caffe/io/proto_files.hpp"
#include "caffe/io/transformer.hpp"
#include "caffe/model/predictor.hpp"
#include "caffe/net/net_impl.hpp"
#include "command.hpp"
#include "net_flags.hpp"
#include "output_flags.hpp"

DEFINE_bool(rgb, false, "Gives the net red first, and -norgb blue first, as Caffe's nets expect.");
DEFINE_string(mean, "", "Subtracted from pixels: a number, one for each channel, or a mean file.");
DEFINE_string(scale, "", "Then multiplies them: a number, or one for each channel.");
DEFINE_string(std, "", "Or divides them.");
DEFINE_uint32(short_side, 0, "Scales pictures to this shorter side and crops them; 0 stretches.");
DEFINE_string(labels, "", "The classes' names: a file with one on each line, or a LabelMap.");

namespace caffe::tools {
namespace {

std::vector<float> ChannelValues(std::string_view flag, const std::string& text, Index channels) {
  const std::optional<std::vector<float>> values = ParseNumbers<float>(text);
  if (!values || (values->size() != 1 && std::ssize(*values) != channels) ||
      !std::ranges::all_of(*values, [](float value) { return std::isfinite(value); })) {
    throw ConfigError(R"(-{} is "{}", but takes one number, or one for each of the {} channels)",
                      flag, text, channels);
  }
  return *values;
}

void ApplyMeanFlag(Index channels, Preprocessing& settings) {
  settings.clear_mean();
  auto& values = *settings.mutable_transform_param()->mutable_mean_value();
  values.Clear();
  if (ParseNumbers<float>(FLAGS_mean) || FLAGS_mean.empty()) {
    for (const float value : ChannelValues("mean", FLAGS_mean, channels)) values.Add(value);
    return;
  }
  io::ReadBinaryProto(FLAGS_mean, *settings.mutable_mean());
  TransformationParameter named;
  named.set_mean_file(FLAGS_mean);
  const Shape shape = io::Mean(named, &settings.mean()).shape();
  if (shape[0] != channels) {
    throw ConfigError("the mean in {} is {}, but the net's images have {} channels", FLAGS_mean,
                      shape, channels);
  }
  if (!settings.transform_param().bgr2rgb() || channels != 3) return;
  // The flag's is in the net's order, and a transformation's in BGR.
  const auto swap_red_and_blue = [](auto& planes) {
    const int plane = planes.size() / 3;
    std::swap_ranges(planes.begin(), planes.begin() + plane, planes.end() - plane);
  };
  swap_red_and_blue(*settings.mutable_mean()->mutable_data());
  swap_red_and_blue(*settings.mutable_mean()->mutable_double_data());
}

/// Either flag replaces both of the settings, so that nothing is scaled twice.
void ApplyScaleFlags(Index channels, TransformationParameter& transform) {
  if (IsFlagGiven("scale") && IsFlagGiven("std"))
    throw ConfigError("give -scale or -std, not both");
  transform.clear_scale();
  transform.clear_std_value();
  if (IsFlagGiven("std")) {
    for (const float value : ChannelValues("std", FLAGS_std, channels)) {
      transform.add_std_value(value);
    }
    return;
  }
  const std::vector<float> factors = ChannelValues("scale", FLAGS_scale, channels);
  if (factors.size() == 1) return transform.set_scale(factors[0]);
  for (const float factor : factors) transform.add_std_value(1 / factor);
}

void ApplyLabelsFlag(const Net<float>& net, ModelDescription& description) {
  const std::vector<std::string> names = io::ReadClassNames(FLAGS_labels).names;
  const Blob<float>* const result =
      net.top_vecs().back().empty() ? nullptr : net.top_vecs().back()[0];
  const bool classifies = result != nullptr && result->num_axes() > 1 && result->count(2) == 1;
  if (classifies && std::ssize(names) != result->shape(1)) {
    throw ConfigError("{} names {} classes, but the net scores {}", FLAGS_labels, names.size(),
                      result->shape(1));
  }
  description.mutable_class_name()->Assign(names.begin(), names.end());
}

}  // namespace

TrainedModel ReadNamedModel() {
  if (!FLAGS_model.ends_with(".onnx")) RequiredFlag("weights", FLAGS_weights);
  TrainedModel model = ReadTrainedModel(FLAGS_model, SplitList(FLAGS_weights));
  RequireOutputsSpareDataOf(model.net);
  SetLevelAndStages(*model.net.mutable_state());
  return model;
}

Preprocessing CustomOfPyTorch(Index channels) {
  const bool is_grey = channels == 1;
  const auto means = is_grey ? std::vector{114.5F} : std::vector{123.675F, 116.28F, 103.53F};
  const auto deviations = is_grey ? std::vector{57.6F} : std::vector{58.395F, 57.12F, 57.375F};
  Preprocessing custom;
  TransformationParameter& transform = *custom.mutable_transform_param();
  if (channels == 3) transform.set_bgr2rgb(true);
  transform.mutable_mean_value()->Assign(means.begin(), means.end());
  transform.mutable_std_value()->Assign(deviations.begin(), deviations.end());
  return custom;
}

bool NamesPreprocessing() {
  return std::ranges::any_of(std::array{"rgb", "mean", "scale", "std", "short_side"}, IsFlagGiven);
}

void ApplyPreprocessingFlags(const Shape& input, Preprocessing& settings) {
  if (IsFlagGiven("rgb")) settings.mutable_transform_param()->set_bgr2rgb(FLAGS_rgb);
  if (IsFlagGiven("mean")) ApplyMeanFlag(input[1], settings);
  if (IsFlagGiven("scale") || IsFlagGiven("std")) {
    ApplyScaleFlags(input[1], *settings.mutable_transform_param());
  }
  if (FLAGS_short_side > 0) {
    WithContext("-short_side", [&] { CropCentreTo(input, FLAGS_short_side, settings); });
  } else if (IsFlagGiven("short_side")) {
    StretchTo(input, settings);
  }
  FitToInput(input, settings);
}

void DescribeByFlags(Net<float>& net) {
  ModelDescription description = net.impl().graph().description;
  if (!FLAGS_labels.empty()) ApplyLabelsFlag(net, description);
  if (description.has_preprocessing() || NamesPreprocessing()) {
    const Shape input = PictureInputOf(net);
    if (!description.has_preprocessing()) StretchTo(input, *description.mutable_preprocessing());
    ApplyPreprocessingFlags(input, *description.mutable_preprocessing());
  }
  net.impl().Describe(std::move(description));
}

}  // namespace caffe::tools
