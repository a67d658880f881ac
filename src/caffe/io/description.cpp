#include "caffe/io/description.hpp"

#include <fmt/ranges.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <sstream>

#include "caffe/base/error.hpp"
#include "caffe/base/text_escapes.hpp"
#include "caffe/io/file_contents.hpp"
#include "caffe/io/hdf5.hpp"
#include "caffe/io/parse_error.hpp"
#include "caffe/io/proto_files.hpp"
#include "caffe/io/safetensors.hpp"
#include "caffe/io/wire_format.hpp"

namespace caffe::io {
namespace {

constexpr const char* kDeployKey = "caffe.deploy";
constexpr const char* kPreprocessingKey = "caffe.preprocessing";
constexpr const char* kClassesKey = "caffe.classes";

void ParseMetadataText(const std::string& text, google::protobuf::Message& message) {
  FirstParseError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kMaxTextNesting);
  if (!parser.ParseFromString(text, &message)) throw FileError("{:.400}", error.message);
}

void ParseClassList(const std::string& json, ModelDescription& description) {
  google::protobuf::ListValue list;
  const auto is_name = [](const google::protobuf::Value& item) { return item.has_string_value(); };
  if (!google::protobuf::util::JsonStringToMessage(json, &list).ok() ||
      !std::ranges::all_of(list.values(), is_name)) {
    throw FileError("is not a JSON list of names");
  }
  for (const auto& item : list.values()) description.add_class_name(item.string_value());
}

Metadata ReadHdf5Metadata(const std::string& path) {
  const Hdf5Group root = Hdf5Group::OpenFile(path);
  Metadata metadata;
  for (const char* key : {kDeployKey, kPreprocessingKey, kClassesKey}) {
    if (root.Has(key)) metadata[key] = root.ReadString(key);
  }
  return metadata;
}

ModelDescription ReadBinaryDescription(const std::string& path) {
  const std::string contents = ReadMessageFile(path);
  ModelDescription description;
  ForEachField(contents, [&](int number, std::string_view bytes) {
    if (number == NetParameter::kDescriptionFieldNumber &&
        !description.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      throw FileError("{}: its description is damaged", path);
    }
  });
  return description;
}

std::vector<std::string> ReadLabelMapNames(const std::string& path) {
  constexpr int kMostLabels = 1 << 20;
  LabelMap map;
  ReadTextProto(path, map);
  std::vector<std::string> names;
  for (const LabelMapItem& item : map.item()) {
    if (item.label() < 0) continue;
    if (item.label() >= kMostLabels) {
      throw FileError("{}: has the label {}, and the limit is {}", path, item.label(),
                      kMostLabels - 1);
    }
    while (std::ssize(names) <= item.label()) names.push_back(std::to_string(names.size()));
    names[item.label()] = AsUtf8(item.has_display_name() ? item.display_name() : item.name());
  }
  return names;
}

}  // namespace

Metadata MetadataOf(const ModelDescription& description) {
  Metadata metadata;
  if (description.has_deploy()) metadata[kDeployKey] = AsUtf8(CompactText(description.deploy()));
  if (description.has_preprocessing()) {
    metadata[kPreprocessingKey] = CompactText(description.preprocessing());
  }
  std::vector<std::string> names;
  for (const std::string& name : description.class_name()) names.push_back(JsonString(name));
  if (!names.empty()) metadata[kClassesKey] = fmt::format("[{}]", fmt::join(names, ", "));
  return metadata;
}

ModelDescription DescriptionIn(const Metadata& metadata) {
  ModelDescription description;
  for (const auto& entry : metadata) {
    const std::string& text = entry.second;
    WithContext("its metadata " + entry.first, [&] {
      if (entry.first == kDeployKey) ParseMetadataText(text, *description.mutable_deploy());
      if (entry.first == kClassesKey) ParseClassList(text, description);
      if (entry.first == kPreprocessingKey) {
        ParseMetadataText(text, *description.mutable_preprocessing());
      }
    });
  }
  return description;
}

ModelDescription ReadDescription(const std::string& weights) {
  const bool is_safetensors = IsSafetensorsPath(weights);
  if (!is_safetensors && !IsHdf5File(weights)) return ReadBinaryDescription(weights);
  const Metadata metadata =
      is_safetensors ? SafetensorsReader(weights).metadata() : ReadHdf5Metadata(weights);
  return WithContext(weights, [&] { return DescriptionIn(metadata); });
}

void Overlay(const ModelDescription& stated, ModelDescription& description) {
  if (stated.has_deploy()) description.clear_deploy();
  if (stated.has_preprocessing()) description.clear_preprocessing();
  if (!stated.class_name().empty()) description.clear_class_name();
  description.MergeFrom(stated);
}

ClassNames ReadClassNames(const std::string& path) {
  const std::string text = ReadTextFile(path);
  if (text.find("item {") != std::string::npos || text.find("item{") != std::string::npos) {
    return {ReadLabelMapNames(path), true};
  }
  ClassNames classes;
  std::istringstream lines(text.substr(0, text.find_last_not_of(" \t\r\n") + 1));
  for (std::string line; std::getline(lines, line);) {
    classes.names.push_back(AsUtf8(line.substr(0, line.find_last_not_of('\r') + 1)));
  }
  return classes;
}

}  // namespace caffe::io
