// caffe import
#include "caffe/onnx/import.hpp"

#include <filesystem>

#include "caffe/base/atomic_file.hpp"
#include "caffe/base/error.hpp"
#include "caffe/io/file_contents.hpp"
#include "caffe/io/proto_files.hpp"
#include "caffe/net/net_impl.hpp"
#include "caffe/net/trained_weights.hpp"
#include "command.hpp"
#include "net_flags.hpp"
#include "output_flags.hpp"

namespace caffe::tools {
namespace {

void ImportModel() {
  if (!onnx::IsOnnxPath(RequiredFlag("model", FLAGS_model))) {
    onnx::RefusePickle(FLAGS_model);
    throw ConfigError("-model is {}, but this command takes a file named *.onnx", FLAGS_model);
  }
  std::filesystem::path weights = RequiredFlag("output", FLAGS_output);
  if (weights.extension() != ".prototxt") {
    throw ConfigError("-output is {}, but must end in .prototxt. The weights go beside it",
                      FLAGS_output);
  }
  CheckWritable(FLAGS_output);
  NetParameter model = ReadModel(TEST);
  // The saved net also has the Split layers that a net adds.
  constexpr size_t kRoomForSplits = size_t{1} << 24;
  weights.replace_extension(
      model.ByteSizeLong() + kRoomForSplits < io::kMaxFileBytes ? ".caffemodel" : ".safetensors");
  SaveWeightsFile(BuildModel(model)->impl().graph(), weights);
  model.clear_state();
  for (LayerParameter& layer : *model.mutable_layer()) layer.clear_blobs();
  io::WriteTextProto(model, FLAGS_output);
  LOG(INFO) << fmt::format("Wrote {} layers to {}, and their weights to {}.", model.layer_size(),
                           FLAGS_output, weights.string());
}

}  // namespace

Command ImportCommand() {
  return {"import",
          "Writes an ONNX model as a prototxt, with its weights beside it.",
          "-model FILE.onnx -output FILE.prototxt",
          {"model", "output"},
          ImportModel,
          "caffe import -model resnet18.onnx -output resnet18.prototxt"};
}

}  // namespace caffe::tools
