#include "caffe/onnx/import.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <filesystem>

#include "caffe/io/file_contents.hpp"
#include "caffe/io/proto_files.hpp"
#include "caffe/onnx/example_inputs.hpp"
#include "caffe/onnx/graph_import.hpp"

namespace caffe::onnx {
namespace {

std::string LowerCaseExtension(const std::string& path) {
  return boost::to_lower_copy(std::filesystem::path(path).extension().string());
}

bool HasFreeExtents(const Draft& draft) {
  return std::ranges::any_of(draft.layers(), [&](const DraftLayer& layer) {
    const auto is_free = [&](const Extent& extent) {
      return !extent.is_fixed() && extent != draft.stated_batch();
    };
    return layer.settings.type() == "Input" && std::ranges::any_of(layer.tops[0]->extents, is_free);
  });
}

NetParameter ImportLayers(ModelFile& file) {
  std::string first_mismatch;
  for (int attempt = 0; attempt < kExampleAttempts; ++attempt) {
    Draft draft;
    const GraphImport graph = ImportGraph(file, draft, attempt);
    if (!graph.unsupported.empty()) {
      throw FileError("these parts cannot be imported:\n  {}",
                      fmt::join(graph.unsupported, "\n  "));
    }
    if (graph.mismatch.empty()) return WriteNet(draft, graph.outputs);
    if (!HasFreeExtents(draft)) throw FileError("{}", graph.mismatch);
    if (attempt == 0) first_mismatch = graph.mismatch;
  }
  throw FileError(
      "the model took none of the usual sizes for its free extents. Export it with fixed sizes. "
      "The first try ended at {}",
      first_mismatch);
}

}  // namespace

bool IsOnnxPath(const std::string& path) { return LowerCaseExtension(path) == ".onnx"; }

NetParameter Import(const std::string& path) {
  ModelFile file(path);
  NetParameter net = WithContext(path, [&] { return ImportLayers(file); });
  net.set_name(std::filesystem::path(path).stem().string());
  for (const schema::Entry& stated : file.model().metadata_props()) {
    MetadataEntry& entry = *net.add_metadata();
    entry.set_key(stated.key());
    entry.set_value(stated.value());
  }
  return net;
}

NetParameter ReadNetOrModel(const std::string& path) {
  RefusePickle(path);
  return IsOnnxPath(path) ? Import(path) : io::ReadNet(path);
}

void RefusePickle(const std::string& path) {
  const std::string extension = LowerCaseExtension(path);
  // Some prototxt files are named *.pt too.
  if (extension != ".pth" && extension != ".ckpt" &&
      (extension != ".pt" || !io::ReadFileStart(path, 2).starts_with("PK")))
    return;
  throw FileError(
      "{}: is a PyTorch file, which only PyTorch can read. There, load the model and call "
      "torch.onnx.export(model.eval(), (example_input,), \"model.onnx\"), and give that file",
      path);
}

}  // namespace caffe::onnx
