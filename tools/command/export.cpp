// caffe export

#include "caffe/base/atomic_file.hpp"
#include "caffe/base/error.hpp"
#include "caffe/io/file_contents.hpp"
#include "caffe/net/net_impl.hpp"
#include "caffe/net/trained_weights.hpp"
#include "command.hpp"
#include "model_flags.hpp"
#include "outline.hpp"
#include "output_flags.hpp"
#include "python_process.hpp"

DEFINE_bool(decode, true, "Includes an SSD's DetectionOutput in ONNX; -nodecode ends before it.");

namespace caffe::tools {
namespace {

/// Python gets the whole net, with its parameters.
[[noreturn]] void ExportToOnnx(const NetGraph& graph, const NetState& state) {
  NetParameter net = SaveWeights(graph, false);
  *net.mutable_state() = state;
  if (net.ByteSizeLong() > io::kMaxFileBytes) {
    throw FileError("the parameters exceed the 2 GiB that an ONNX file holds");
  }
  SetStandardInput(net.SerializeAsString());
  BecomePython("export", {FLAGS_decode ? "true" : "false"});
}

void ExportNet() {
  const std::string& output = RequiredFlag("output", FLAGS_output);
  if (!output.ends_with(".onnx") && !output.ends_with(".safetensors") &&
      !output.ends_with(".caffemodel")) {
    throw ConfigError("{}: the name must end in one of .onnx, .safetensors, .caffemodel", output);
  }
  CheckWritable(output);
  TrainedModel model = ReadNamedModel();
  if (const std::optional<Shape> sample = NamedSampleShape()) ResizeFirstInput(*sample, model.net);
  const std::unique_ptr<Net<float>> net = BuildTrainedNet(model);
  DescribeByFlags(*net);
  if (output.ends_with(".onnx")) ExportToOnnx(net->impl().graph(), model.net.state());
  SaveWeightsFile(net->impl().graph(), output);
}

}  // namespace

Command ExportCommand() {
  return {"export",
          "Writes a trained net as .onnx, .safetensors or .caffemodel, with its description.",
          "-weights FILE [-model FILE] -output FILE [-shape C,H,W]",
          {"weights", "model", "output", "shape", "decode", "labels", "rgb", "mean", "scale", "std",
           "short_side", "level", "stage", "plugin"},
          ExportNet,
          "caffe export -weights tuned/best.caffemodel -output net.onnx"};
}

}  // namespace caffe::tools
