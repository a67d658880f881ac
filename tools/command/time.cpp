// caffe time
#include "caffe/base/atomic_file.hpp"
#include "command.hpp"
#include "measurement.hpp"
#include "time_report.hpp"

DEFINE_string(json, "", "Writes the results to this file, as JSON.");
DEFINE_string(trace, "", "Writes a timeline of one pass to this file, for ui.perfetto.dev.");

namespace caffe::tools {
namespace {

void Time() {
  const NetParameter model = ReadResizedModel(NamedPhase().value_or(TRAIN));
  const int iterations = NamedIterations();
  for (const std::string& path : {FLAGS_json, FLAGS_trace}) {
    if (!path.empty()) CheckWritable(path);
  }
  ChooseDevice();
  const std::unique_ptr<Net<float>> net = BuildModelOnRandomValues(model);
  const NetGraph& graph = net->engine().graph();
  LOG_IF(WARNING, graph.phase == TRAIN && graph.loss_terms.empty() && !model.force_backward())
      << "The net has no loss, so its backward pass does nothing. -phase TEST times inference.";

  LOG(INFO) << "Testing for " << iterations << " iterations.";
  const Measurement measurement = Measure(net->engine(), iterations);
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
