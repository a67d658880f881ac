#include "caffe/net/unfilled_layers.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <glog/logging.h>

#include <algorithm>

#include "caffe/base/error.hpp"

namespace caffe {
namespace {

/// The fillers that a layer's settings write out. Null where they leave the default.
struct WrittenFillers {
  const FillerParameter* weights = nullptr;
  const FillerParameter* bias = nullptr;
};

void FindFillers(const google::protobuf::Message& settings, WrittenFillers& found) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  settings.GetReflection()->ListFields(settings, &fields);
  for (const google::protobuf::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr || field->is_repeated()) continue;
    const auto& value = settings.GetReflection()->GetMessage(settings, field);
    if (field->message_type() != FillerParameter::descriptor()) {
      FindFillers(value, found);
      continue;
    }
    const bool is_bias = field->name() == "bias_filler" || field->name() == "shift_filler";
    (is_bias ? found.bias : found.weights) = static_cast<const FillerParameter*>(&value);
  }
}

bool DrawsNothing(const FillerParameter* filler) {
  return filler != nullptr && (filler->type() == "constant" || filler->type() == "bilinear");
}

bool IsDeterminedBySettings(const Node& node, int index) {
  const LayerParameter& settings = node.layer->layer_param();
  if (index < settings.blobs_size()) return true;
  // Statistics come from data alone.
  if (settings.type() == "BatchNorm" || (settings.type() == "BN" && index >= 2)) return false;
  WrittenFillers fillers;
  FindFillers(settings, fillers);
  const bool is_bias = index == 1 || (settings.type() == "Scale" && node.bottoms.size() == 2);
  // Beside fixed weights, the default bias of 0 is what was meant.
  return DrawsNothing(is_bias && fillers.bias != nullptr ? fillers.bias : fillers.weights);
}

}  // namespace

std::vector<std::string> FilledParams::UndeterminedLayers() const {
  const ParamTable& params = graph_->params;
  std::vector<bool> has_values = is_filled_;
  for (const Node& node : graph_->nodes) {
    for (int index = 0; index < node.layer->num_params(); ++index) {
      const int position = node.first_param + index;
      if (params.owners[position] < 0 && IsDeterminedBySettings(node, index)) {
        has_values[params.learnable_ids[position]] = true;
      }
    }
  }
  return LayersLacking(has_values);
}

void FilledParams::Judge(std::string_view origin, Unfilled response) const {
  const std::vector<std::string> undetermined = UndeterminedLayers();
  if (response == Unfilled::kRefuse && !undetermined.empty()) {
    throw ConfigError(
        "{}{}there are no weights in {} for {}, so the results would mean nothing. Weights are "
        "matched by layer name. Give a file that has these too; for values that are meant to be "
        "fixed, write out a constant or bilinear filler.",
        graph_->source, graph_->source.empty() ? "" : ": ", origin, QuoteSome(undetermined));
  }
  // Without a file, as for an ONNX model, the net's own values are the ones that are meant.
  if (origin.empty() && undetermined.empty()) return;
  const std::vector<std::string> unfilled = UnfilledLayers();
  LOG_IF(WARNING, !unfilled.empty()) << "No weights in " << origin << " for " << QuoteSome(unfilled)
                                     << "; their values stay as they are.";
}

std::vector<std::string> FilledParams::LayersLacking(const std::vector<bool>& has_values) const {
  std::vector<std::string> names;
  for (int i = 0; i < graph_->num_layers(); ++i) {
    const Node& node = graph_->nodes[i];
    const auto ids = graph_->params.learnable_ids.begin() + node.first_param;
    if (!std::all_of(ids, ids + node.layer->num_params(), [&](int id) { return has_values[id]; })) {
      names.push_back(graph_->layer_names[i]);
    }
  }
  return names;
}

std::string QuoteSome(const std::vector<std::string>& names) {
  constexpr std::ptrdiff_t kMostListed = 8;
  const std::ptrdiff_t listed = std::min(std::ssize(names), kMostListed);
  std::string text =
      fmt::format("\"{}\"", fmt::join(names.begin(), names.begin() + listed, "\", \""));
  if (listed < std::ssize(names)) text += fmt::format(" and {} more", std::ssize(names) - listed);
  return text;
}

}  // namespace caffe
