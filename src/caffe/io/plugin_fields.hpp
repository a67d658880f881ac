// The fields that plug-ins add to the schema. They are extensions, which protobuf's text format
// names in brackets, and a fork's prototxt like any field. Thread-safe.
#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/text_format.h>

#include <string>
#include <vector>

namespace caffe::io {

/// Those that the plug-ins loaded so far read.
std::vector<const google::protobuf::FieldDescriptor*> PluginFields();

/// `prototxt`, a message of type `root`, with plug-ins' fields named as the parser wants them.
/// Lines keep their numbers. Throws ConfigError if it names a field that two plug-ins have.
std::string BracketPluginFields(std::string prototxt, const google::protobuf::Descriptor& root);

/// Has `printer` write them without brackets.
void PrintPluginFieldsPlainly(google::protobuf::TextFormat::Printer& printer);

}  // namespace caffe::io
