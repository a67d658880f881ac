// caffe time
#include "caffe/base/atomic_file.hpp"
#include "caffe/net/net_impl.hpp"
#include "command.hpp"
#include "device_flags.hpp"
#include "measurement.hpp"
#include "net_flags.hpp"
#include "output_flags.hpp"
#include "time_report.hpp"

namespace caffe::tools {
namespace {

/// On the first output that could be scores. Their classes are on axis 1 of images, and else last.
void AddCrossEntropy(const NetGraph& graph, NetParameter& model) {
  const auto scores = std::ranges::find_if(graph.outputs, [&](int blob) {
    return graph.blob(blob).has_gradient() && graph.blob(blob).shape().rank() > 1;
  });
  if (scores == graph.outputs.end()) return;
  Shape shape = graph.blob(*scores).shape();
  const int axis = shape.rank() > 3 ? 1 : shape.rank() - 1;
  shape[axis] = 1;
  const std::string& name = graph.blob_names[*scores];
  LOG(INFO) << "The net has no loss, so \"" << name << "\" gets a cross-entropy.";
  const auto add_layer = [&](const std::string& type, const std::string& top) -> LayerParameter& {
    LayerParameter& layer = *model.add_layer();
    layer.set_name(top);
    layer.set_type(type);
    layer.add_top(top);
    return layer;
  };
  add_layer("Input", name + "/labels")
      .mutable_input_param()
      ->add_shape()
      ->mutable_dim()
      ->Add(shape.begin(), shape.end());
  LayerParameter& loss = add_layer("SoftmaxWithLoss", name + "/loss");
  loss.add_bottom(name);
  loss.add_bottom(name + "/labels");
  loss.mutable_softmax_param()->set_axis(axis);
}

bool LearnsNothing(const NetGraph& graph, const NetParameter& model) {
  return graph.phase == TRAIN && graph.loss_terms.empty() && !model.force_backward();
}

void Time() {
  NetParameter model = ReadResizedModel(NamedPhase().value_or(TRAIN));
  const int iterations = NamedIterations();
  for (const std::string& path : {FLAGS_json, FLAGS_trace}) {
    if (!path.empty()) CheckWritable(path);
  }
  ChooseDevice();
  std::unique_ptr<Net<float>> net = BuildModelOnRandomValues(model);
  if (NamedPhase() && LearnsNothing(net->impl().graph(), model)) {
    AddCrossEntropy(net->impl().graph(), model);
    net.reset();
    net = BuildModelOnRandomValues(model);
  }
  LOG_IF(WARNING, LearnsNothing(net->impl().graph(), model))
      << "The net has no loss, so its backward pass does nothing. -phase TEST times inference, and "
         "-phase TRAIN adds a loss.";

  LOG(INFO) << "Testing for " << iterations << " iterations.";
  const Measurement measurement = Measure(net->impl(), iterations);
  PrintTables(measurement);
  LogSummary(measurement);
  if (!FLAGS_json.empty()) WriteFile(FLAGS_json, SummaryJson(measurement));
  if (!FLAGS_trace.empty()) WriteFile(FLAGS_trace, TimelineJson(measurement));
}

}  // namespace

Command TimeCommand() {
  return {"time",
          "Times a net's passes on random inputs, whole and layer by layer.",
          "-model FILE [-gpu N] [-phase TEST] [-iterations N]",
          {"model", "gpu", "precision", "engine", "threads", "phase", "iterations", "batch", "json",
           "trace", "weights", "level", "stage", "plugin"},
          Time,
          "caffe time -model deploy.prototxt -gpu 0 -precision bf16"};
}

}  // namespace caffe::tools
