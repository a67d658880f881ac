#include "support/nets.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <sstream>

namespace caffe::testing {
namespace {

std::string RepeatedField(std::string_view field, std::string_view names) {
  std::istringstream words{std::string(names)};
  std::string text;
  for (std::string name; words >> name;) text += fmt::format("{}: '{}' ", field, name);
  return text;
}

}  // namespace

std::string LayerText(std::string_view name, std::string_view type, std::string_view bottoms,
                      std::string_view tops, std::string_view settings) {
  return fmt::format("layer {{ name: '{}' type: '{}' {}{}{} }}\n", name, type,
                     RepeatedField("bottom", bottoms), RepeatedField("top", tops), settings);
}

std::string InputText(std::string_view name, const Shape& shape) {
  return LayerText(name, "Input", "", name,
                   fmt::format("input_param {{ shape {{ dim: [{}] }} }}", fmt::join(shape, ", ")));
}

std::string DenseText(std::string_view name, std::string_view bottom, std::string_view settings) {
  return LayerText(name, "InnerProduct", bottom, name,
                   fmt::format("{} inner_product_param {{ num_output: 4 }}", settings));
}

std::unique_ptr<Net<float>> MakeNet(const std::string& text, Phase phase) {
  NetParameter definition;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &definition)) << text;
  definition.mutable_state()->set_phase(phase);
  auto net = std::make_unique<Net<float>>(definition, "test.prototxt");

  std::uint64_t seed = 1;
  for (Blob<float>* input : net->input_blobs()) FillRandomly(input->variable().data(), seed++);
  for (const auto& layer : net->layers()) {
    const std::string& type = layer->layer_param().type();
    const bool is_positive = type == "BatchNorm" || type == "BN" || type == "Scale";
    for (const auto& param : layer->blobs()) {
      FillRandomly(param->variable().data(), seed++, is_positive ? 0.25 : -0.5,
                   is_positive ? 1 : 0.5);
    }
  }
  return net;
}

Variable& BlobOf(const Net<float>& net, const std::string& name) {
  const NetGraph& graph = net.impl().graph();
  return graph.blob(graph.blob_index.at(name));
}

void FillRandomly(Array& array, std::uint64_t seed, double low, double high) {
  std::ranges::transform(RandomValues(array.count(), seed, low, high),
                         array.WriteHost().host<float>().begin(),
                         [](double value) { return static_cast<float>(value); });
}

}  // namespace caffe::testing
