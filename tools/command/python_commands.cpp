// caffe plot and caffe draw: each reads its flags, and then becomes the function of that name in
// python/caffe/_commands.py.
#include "caffe/base/atomic_file.hpp"
#include "caffe/base/error.hpp"
#include "caffe/net/net_impl.hpp"
#include "command.hpp"
#include "outline.hpp"
#include "output_flags.hpp"
#include "python_process.hpp"

namespace caffe::tools {
namespace {

void PlotRuns() {
  CheckWritable(RequiredFlag("output", FLAGS_output));
  if (Operands().empty()) throw ConfigError("no log or metrics file was given. Add -help for more");
  BecomePython("plot", Operands());
}

/// Python reads the net, whose `input` and `input_shape` list every blob.
void DrawNet() {
  CheckWritable(RequiredFlag("output", FLAGS_output));
  NetParameter model = ReadOutline();
  const std::unique_ptr<Net<float>> net = BuildOutline(model);
  const NetGraph& graph = net->impl().graph();
  for (int blob = 0; blob < graph.num_blobs(); ++blob) {
    const Shape& shape = graph.blob(blob).shape();
    model.add_input(graph.blob_names[blob]);
    model.add_input_shape()->mutable_dim()->Add(shape.begin(), shape.end());
  }
  SetStandardInput(model.SerializeAsString());
  BecomePython("draw", {});
}

}  // namespace

Command PlotCommand() {
  return {"plot",
          "Draws loss and accuracy from Caffe logs or -metrics files.",
          "-output PICTURE FILE...",
          {"output"},
          PlotRuns,
          "caffe plot -output curves.png train.log",
          true};
}

Command DrawCommand() {
  return {"draw",
          "Draws a net's layers, with the shapes between them.",
          "-model FILE -output PICTURE [-phase TEST] [-shape C,H,W]",
          {"model", "output", "phase", "shape", "batch", "level", "stage", "plugin"},
          DrawNet,
          "caffe draw -model models/resnet50/deploy.prototxt -output resnet50.svg"};
}

}  // namespace caffe::tools
