#include "image_feeder.hpp"

#include <gflags/gflags.h>

#include <numeric>

#include "../number_list.hpp"
#include "caffe/base/error.hpp"
#include "caffe/io/datum.hpp"
#include "caffe/io/transformer.hpp"

DEFINE_bool(rgb, false, "Gives the net red first. Caffe's own nets take blue first.");
DEFINE_string(mean, "0", "Subtracted from pixels: a number, one for each channel, or a mean file.");
DEFINE_string(scale, "1", "Then multiplies them: a number, or one for each channel.");

namespace caffe::tools {
namespace {

std::vector<float> ChannelValues(std::string_view flag, const std::string& text, Index channels) {
  const std::optional<std::vector<float>> values = ParseNumbers<float>(text);
  if (!values || (values->size() != 1 && std::ssize(*values) != channels)) {
    throw ConfigError(R"(-{} is "{}", but takes one number, or one for each of the {} channels)",
                      flag, text, channels);
  }
  return *values;
}

/// The whole mean image if it has the input's size, and otherwise each channel's average.
std::vector<float> ReadMeanImage(const std::string& path, const Shape& input) {
  TransformationParameter settings;
  settings.set_mean_file(path);
  const io::Mean mean(settings);
  const Shape& shape = mean.shape();
  if (shape[0] != input[0]) {
    throw ConfigError("the mean in {} is {}, but the net's images are {}", path, shape, input);
  }
  std::vector<float> values;
  for (Index channel = 0; channel < shape[0]; ++channel) {
    std::vector<float> plane;
    for (Index y = 0; y < shape[1]; ++y) {
      plane.insert(plane.end(), mean.At(channel, y, 0), mean.At(channel, y, 0) + shape[2]);
    }
    if (shape != input) {
      const double sum = std::accumulate(plane.begin(), plane.end(), 0.0);
      plane = {static_cast<float>(sum / static_cast<double>(plane.size()))};
    }
    values.insert(values.end(), plane.begin(), plane.end());
  }
  return values;
}

}  // namespace

ImageFeeder::ImageFeeder(Blob<float>& input) : input_(input) {
  const Shape shape(input.shape().begin(), input.shape().end());
  if (shape.rank() != 4 || (shape[1] != 1 && shape[1] != 3) || shape.count(1) == 0) {
    throw ConfigError("the net's input is {}, not a batch of grey or colour images", shape);
  }
  input.Reshape(1, input.channels(), input.height(), input.width());
  means_ = ParseNumbers<float>(FLAGS_mean) || FLAGS_mean.empty()
               ? ChannelValues("mean", FLAGS_mean, shape[1])
               : ReadMeanImage(FLAGS_mean, shape.Axes(1, 4));
  scales_ = ChannelValues("scale", FLAGS_scale, shape[1]);
}

Shape ImageFeeder::Feed(const std::string& path) {
  const int channels = input_.channels();
  const Datum original =
      io::ReadImage(path, {channels == 1 ? io::Colour::kGrey : io::Colour::kBgr});
  const Datum image = io::ResizeRegion(original, {0, 0, original.width(), original.height()},
                                       input_.height(), input_.width());
  const Index count = input_.count();
  const Index plane = count / channels;
  float* const values = input_.mutable_cpu_data();
  for (Index i = 0; i < count; ++i) {
    const Index source = FLAGS_rgb ? (channels - 1 - i / plane) * plane + i % plane : i;
    const auto at = [&](const std::vector<float>& all) { return all[i * std::ssize(all) / count]; };
    values[i] = (io::PixelAt(image, source) - at(means_)) * at(scales_);
  }
  return io::ShapeOf(original);
}

}  // namespace caffe::tools
