#include "net_flags.hpp"

#include <algorithm>
#include <set>

#include "caffe/base/comma_list.hpp"
#include "caffe/base/error.hpp"
#include "caffe/layers/memory_data_layer.hpp"
#include "caffe/layers/settings/check.hpp"
#include "caffe/model/trained_model.hpp"
#include "caffe/net/net_impl.hpp"
#include "caffe/net/state_filter.hpp"
#include "caffe/net/trained_weights.hpp"
#include "caffe/onnx/import.hpp"
#include "command.hpp"
#include "output_flags.hpp"
#include "random_fill.hpp"

DEFINE_string(model, "", "The net: a prototxt file, or an .onnx model.");
DEFINE_string(weights, "", ".caffemodel, HDF5 or .safetensors files, separated by commas.");
DEFINE_string(phase, "", "TRAIN runs the net forward and backward, and TEST as for inference.");
DEFINE_int32(batch, 0, "The batch size: the first axis of every input.");
DEFINE_int32(level, 0, "The level, for the layers' include and exclude rules.");
DEFINE_string(stage, "", "The stages for those rules, separated by commas.");

namespace caffe::tools {
namespace {

/// Nobody hands arrays to a net that a command runs, so its MemoryData layers become inputs.
void ReplaceMemoryData(NetParameter& model) {
  for (LayerParameter& layer : *model.mutable_layer()) {
    if (layer.type() != "MemoryData") continue;
    std::vector<int> shape = WithContext(fmt::format("layer \"{}\"", layer.name()),
                                         [&] { return MemoryDataLayer<float>(layer).shape(); });
    ConvertToInput(layer);
    for (int top = 0; top < layer.top_size(); ++top) {
      layer.mutable_input_param()->add_shape()->mutable_dim()->Add(shape.begin(), shape.end());
      std::fill(shape.begin() + 1, shape.end(), 1);  // That of the labels.
    }
  }
}

void SetBatch(int batch, NetParameter& model) {
  if (batch < 0) throw ConfigError("-batch is {}, but must be at least 1", batch);
  bool has_input = false;
  for (LayerParameter& layer : *model.mutable_layer()) {
    if (!layer.has_input_param()) continue;
    for (BlobShape& shape : *layer.mutable_input_param()->mutable_shape()) {
      if (shape.dim_size() > 0) shape.set_dim(0, batch);
      has_input = true;
    }
  }
  if (!has_input) {
    throw ConfigError("-batch resizes Input layers, but this net has none. Edit its batch_size");
  }
}

bool IsLossLayer(const LayerParameter& layer) {
  if (layer.loss_weight().empty()) return layer.type().ends_with("Loss");
  return std::ranges::any_of(layer.loss_weight(), [](float weight) { return weight != 0; });
}

/// A deploy net may keep its loss for phase TRAIN, with nothing left to supply the labels.
bool HasLossToTrainOn(const NetParameter& net) {
  std::set<std::string> made;
  const auto is_made = [&](const std::string& blob) { return made.contains(blob); };
  for (const LayerParameter& layer : net.layer()) {
    const bool has_rules = !layer.include().empty() || !layer.exclude().empty();
    if (has_rules && !std::ranges::all_of(layer.bottom(), is_made)) continue;
    if (IsLossLayer(layer)) return true;
    made.insert(layer.top().begin(), layer.top().end());
  }
  return false;
}

NetParameter InNamedState(NetParameter model, Phase phase) {
  RequireOutputsSpareDataOf(model);
  model.mutable_state()->set_phase(phase);
  SetLevelAndStages(*model.mutable_state());
  return model;
}

}  // namespace

bool HasWeights() { return !FLAGS_weights.empty() || onnx::IsOnnxPath(FLAGS_model); }

void SetLevelAndStages(NetState& state) {
  if (IsFlagGiven("level")) state.set_level(FLAGS_level);
  for (const std::string& stage : SplitList(FLAGS_stage)) state.add_stage(stage);
}

NetParameter ReadModel(Phase phase) {
  return InNamedState(onnx::ReadNetOrModel(RequiredFlag("model", FLAGS_model)), phase);
}

std::optional<Phase> NamedPhase() {
  if (FLAGS_phase.empty()) return std::nullopt;
  Phase phase = TRAIN;
  if (!Phase_Parse(FLAGS_phase, &phase)) {
    throw ConfigError("-phase is \"{}\", but must be TRAIN or TEST", FLAGS_phase);
  }
  return phase;
}

NetParameter ReadResizedModel(Phase phase) {
  NetParameter model = FLAGS_model.empty() && !FLAGS_weights.empty()
                           ? InNamedState(ReadTrainedModel("", SplitList(FLAGS_weights)).net, phase)
                           : ReadModel(phase);
  ReplaceMemoryData(model);
  if (FLAGS_batch != 0) SetBatch(FLAGS_batch, model);
  return model;
}

NetParameter ReadModelInItsPhase() {
  const std::optional<Phase> phase = NamedPhase();
  NetParameter model = ReadResizedModel(phase.value_or(TRAIN));
  if (phase || model.force_backward()) return model;
  NetParameter training = model;
  FilterLayers(training);
  if (!HasLossToTrainOn(training)) model.mutable_state()->set_phase(TEST);
  return model;
}

NetParameter WithoutOutputFiles(NetParameter model) {
  for (LayerParameter& layer : *model.mutable_layer()) {
    if (layer.type() != "HDF5Output") continue;
    layer.set_type("Silence");
    layer.clear_hdf5_output_param();
  }
  return model;
}

std::unique_ptr<Net<float>> BuildModel(const NetParameter& model, Unfilled unfilled) {
  auto net = std::make_unique<Net<float>>(model, FLAGS_model);
  net->KeepOnly({});
  if (!FLAGS_weights.empty()) {
    LoadWeightsFiles(SplitList(FLAGS_weights), net->impl().graph(), unfilled);
  }
  return net;
}

std::unique_ptr<Net<float>> BuildModelOnRandomValues(const NetParameter& model) {
  std::unique_ptr<Net<float>> net = BuildModel(WithoutOutputFiles(model), Unfilled::kWarn);
  FillInputs(net->impl().graph());
  if (!HasWeights()) FillUntrainedParameters(net->impl().graph());
  return net;
}

}  // namespace caffe::tools
