#include <fmt/format.h>
#include <fmt/ranges.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <cmath>

#include "caffe/core/transfer.hpp"
#include "caffe/layers/builtin_layer.hpp"
#include "caffe/net.hpp"
#include "caffe/verify/cases.hpp"
#include "caffe/verify/net_run.hpp"

namespace caffe::verify {
namespace {

std::vector<std::string> WordsOfCase(std::string_view text, const char* separators = " ") {
  std::vector<std::string> words;
  boost::split(words, text, boost::is_any_of(separators));
  std::erase(words, "");
  return words;
}

size_t EndOfInputShape(const std::string& input) {
  return std::min(input.find_first_of("+<="), input.size());
}

NetParameter DefinitionOfCase(const NetCase& net_case) {
  NetParameter net;
  net.set_force_backward(net_case.phase == TRAIN);
  net.mutable_state()->set_phase(net_case.phase);
  LayerParameter& inputs = *net.add_layer();
  inputs.set_name("inputs");
  inputs.set_type("Input");
  for (const std::string& input : WordsOfCase(net_case.inputs)) {
    inputs.add_top(fmt::format("x{}", inputs.top_size()));
    BlobShape& shape = *inputs.mutable_input_param()->add_shape();
    for (const std::string& extent : WordsOfCase(input.substr(0, EndOfInputShape(input)), "x")) {
      shape.add_dim(std::stoi(extent));
    }
  }
  for (const auto& [type, settings, wiring] : net_case.layers) {
    LayerParameter& layer = *net.add_layer();
    if (!google::protobuf::TextFormat::ParseFromString(std::string(settings), &layer)) {
      throw ConfigError("the settings \"{}\" do not parse", settings);
    }
    layer.set_name(std::to_string(net.layer_size() - 1));
    layer.set_type(std::string(type));
    const size_t arrow = wiring.find('>');
    for (const std::string& name : WordsOfCase(wiring.substr(0, arrow))) layer.add_bottom(name);
    for (const std::string& name : WordsOfCase(wiring.substr(arrow + 1))) layer.add_top(name);
    if (layer.bottom().empty()) *layer.mutable_bottom() = inputs.top();
  }
  return net;
}

void FillCaseInput(const Context& ctx, const std::string& input, Array& array) {
  const std::string values = input.substr(EndOfInputShape(input));
  RandomSequence random(DrawRandomKey());
  if (values.starts_with('<')) {
    const int bound = std::stoi(values.substr(1));
    return FillOnHost(array, [&](Index /*i*/) { return random.Below(bound); });
  }
  if (values.starts_with('=')) {
    const std::vector<std::string> list = WordsOfCase(values, "=,");
    return FillOnHost(array, [&](Index i) { return std::stod(list[i % list.size()]); });
  }
  // Odd multiples of 1/256, which every type holds, and which lie on no activation's kink.
  Array staged(array.type());
  staged.Reshape(array.shape());
  FillOnHost(staged, [&](Index /*i*/) {
    const double magnitude = (2 * random.Below(128) + 1) / 256.0;
    return values == "+" || random.Below(2) == 0 ? magnitude : -magnitude;
  });
  Transfer(ctx, staged.ReadHost(), array.Write(ctx, ChannelsLast(ctx.activation_type())));
}

/// Matrices keep the size of what passes through them. Vectors may be variances, so are positive.
void FillCaseParameter(Variable& parameter) {
  RandomSequence random(DrawRandomKey());
  const Shape& shape = parameter.shape();
  const bool is_vector = shape.rank() < 2 || shape[0] == 1;
  FillOnHost(parameter.data(), [&](Index /*i*/) {
    if (is_vector) return 0.25 + 0.5 * random.Uniform();
    return (2 * random.Uniform() - 1) * std::sqrt(3 / static_cast<double>(shape.count(1)));
  });
}

}  // namespace

std::string NetCase::ToString() const {
  std::vector<std::string> parts;
  for (const CaseLayer& layer : layers) {
    const bool with_settings = layers.size() == 1 && !layer.settings.empty();
    parts.push_back(with_settings ? fmt::format("{} {}", layer.type, layer.settings)
                                  : std::string(layer.type));
  }
  return fmt::format("{} on {}", fmt::join(parts, ", "), inputs);
}

std::shared_ptr<NetImpl> MakeCaseNet(const NetCase& net_case, const Context& ctx) {
  std::shared_ptr<NetImpl> impl = WithRealType(ctx.real_type(), [&]<typename T>(T) {
    const auto net = std::make_shared<Net<T>>(DefinitionOfCase(net_case));
    return std::shared_ptr<NetImpl>(net, &net->impl());
  });
  const NetGraph& graph = impl->graph();
  const std::vector<std::string> inputs = WordsOfCase(net_case.inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    FillCaseInput(ctx, inputs[i], graph.blob(graph.inputs[i]).data());
  }
  for (Variable* parameter : graph.params.learnable) FillCaseParameter(*parameter);
  return impl;
}

}  // namespace caffe::verify
