#include "caffe/io/weights.hpp"

#include <algorithm>

#include "caffe/base/error.hpp"
#include "caffe/io/description.hpp"
#include "caffe/io/hdf5.hpp"
#include "caffe/io/packed_values.hpp"
#include "caffe/io/wire_format.hpp"

namespace caffe::io {
namespace {

/// Where each dialect's layer keeps what matters. Forks agree on these numbers, if on no others.
struct LayerFields {
  int name;
  int blobs;
  int older_layer = 0;  ///< V1 holds a V0 layer in this field.
};
constexpr LayerFields kV0Fields{V0LayerParameter::kNameFieldNumber,
                                V0LayerParameter::kBlobsFieldNumber};
constexpr LayerFields kV1Fields{V1LayerParameter::kNameFieldNumber,
                                V1LayerParameter::kBlobsFieldNumber,
                                V1LayerParameter::kLayerFieldNumber};
constexpr LayerFields kV2Fields{LayerParameter::kNameFieldNumber,
                                LayerParameter::kBlobsFieldNumber};

void ParseLayerWeights(std::string_view message, const LayerFields& fields, LayerParameter& layer) {
  ForEachField(message, [&](int number, std::string_view bytes) {
    if (number == fields.name) {
      layer.set_name(std::string(bytes));
    } else if (number == fields.older_layer) {
      ParseLayerWeights(bytes, kV0Fields, layer);
    } else if (number == fields.blobs) {
      BlobProto& blob = *layer.add_blobs();
      if (!blob.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
        throw FileError("is damaged");
      }
      WithContext(fmt::format("layer \"{}\"", layer.name()), [&] { UnpackValues(blob); });
    }
  });
}

NetParameter ReadBinaryWeights(const std::string& path) {
  const std::string contents = ReadMessageFile(path);
  NetParameter weights;
  try {
    ForEachField(contents, [&](int number, std::string_view bytes) {
      if (number == NetParameter::kLayerFieldNumber) {
        ParseLayerWeights(bytes, kV2Fields, *weights.add_layer());
      } else if (number == NetParameter::kLayersFieldNumber) {
        ParseLayerWeights(bytes, kV1Fields, *weights.add_layer());
      }
    });
  } catch (const FileError&) {
    throw FileError("{}: is damaged, or is not a .caffemodel (a .solverstate is not one)", path);
  } catch (const ConfigError& error) {
    throw FileError("{}: {}", path, error.what());
  }
  return weights;
}

// In HDF5 the slashes in a layer's name make nested groups. A part of the name that cannot be a
// group there (an empty one, ".", or a number below the top, where it could be a blob's) is
// written after a "%"; and so is such a part that starts with "%" already.

constexpr int kMaxNameParts = 64;
constexpr size_t kMaxBlobIndexDigits = 4;

bool IsAllDigits(std::string_view text) {
  return text.find_first_not_of("0123456789") == std::string_view::npos;
}

bool NeedsEscape(std::string_view part, int depth) {
  part.remove_prefix(std::min(part.find_first_not_of('%'), part.size()));
  return part.empty() || part == "." || (depth > 0 && IsAllDigits(part));
}

std::string GroupPathOf(std::string_view layer_name, int depth = 0) {
  const size_t slash = layer_name.find('/');
  const std::string_view part = layer_name.substr(0, slash);
  std::string path = (NeedsEscape(part, depth) ? "/%" : "/") + std::string(part);
  if (slash != std::string_view::npos) path += GroupPathOf(layer_name.substr(slash + 1), depth + 1);
  return path;
}

/// Reads the layers in the groups below `parent`, whose names all start with `prefix`.
void ReadLayerGroups(const Hdf5Group& parent, const std::string& prefix, int depth,
                     NetParameter& weights) {
  for (const std::string& part : parent.Names()) {
    if (!parent.IsGroup(part) || depth == kMaxNameParts) continue;
    const Hdf5Group group = parent.OpenGroup(part);
    const bool is_escaped = part.starts_with('%') && NeedsEscape(part, depth);
    LayerParameter layer;
    layer.set_name(prefix + part.substr(is_escaped ? 1 : 0));
    const std::vector<std::string> members = group.Names();
    for (const std::string& member : members) {
      if (!IsAllDigits(member) || member.size() > kMaxBlobIndexDigits) continue;
      const int index = std::stoi(member);
      while (layer.blobs_size() <= index) layer.add_blobs();
      *layer.mutable_blobs(index) = group.ReadBlob(member);
    }
    ReadLayerGroups(group, layer.name() + "/", depth + 1, weights);
    // A group of nothing but groups is only a part of other layers' names.
    if (members.empty() || !layer.blobs().empty()) *weights.add_layer() = std::move(layer);
  }
}

NetParameter ReadHdf5Weights(const std::string& path) {
  const Hdf5Group root = Hdf5Group::OpenFile(path);
  if (!root.IsGroup("data")) {
    throw FileError(R"({}: has no group "data", so it is not a file of Caffe weights)", path);
  }
  NetParameter weights;
  ReadLayerGroups(root.OpenGroup("data"), "", 0, weights);
  return weights;
}

void WriteLayerGroups(const NetParameter& weights, bool diff, Hdf5Group& root) {
  const std::string top = diff ? "diff" : "data";
  root.CreateGroup(top);
  for (const LayerParameter& layer : weights.layer()) {
    Hdf5Group group = root.CreateGroup(top + GroupPathOf(layer.name()));
    for (int i = 0; i < layer.blobs_size(); ++i) {
      if (!IsOmitted(layer.blobs(i))) group.WriteBlob(std::to_string(i), layer.blobs(i), diff);
    }
  }
}

}  // namespace

NetParameter ReadWeights(const std::string& path) {
  NetParameter weights = IsHdf5File(path) ? ReadHdf5Weights(path) : ReadBinaryWeights(path);
  if (weights.layer().empty()) {
    throw FileError("{}: holds no layers, so it is not a file of Caffe weights", path);
  }
  return weights;
}

void WriteWeightsHdf5(const NetParameter& weights, const std::string& path, bool with_diff) {
  Hdf5Group::WriteFile(path, [&](Hdf5Group& root) {
    WriteLayerGroups(weights, false, root);
    if (with_diff) WriteLayerGroups(weights, true, root);
    for (const auto& [key, text] : MetadataOf(weights.description())) root.WriteString(key, text);
  });
}

}  // namespace caffe::io
