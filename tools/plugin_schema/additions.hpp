// What a fork's caffe.proto has beyond Doppio's.
#pragma once

#include <google/protobuf/descriptor.pb.h>

#include <string>
#include <vector>

namespace caffe::tools {

/// A field that the fork adds to one of Doppio's messages, or gives another type.
struct AddedField {
  std::string message;
  std::string name;
  /// The message that declares its extension.
  std::string scope;
  bool is_repeated;
  bool replaces_a_field;
};

/// A field of one of Doppio's messages that has another default in the fork.
struct OtherDefault {
  std::string message;
  std::string name;
  /// In C++, as the message's members would write it.
  std::string value;
};

struct SchemaAdditions {
  /// Imports caffe.proto, and has the fork's own types and an extension for each added field.
  google::protobuf::FileDescriptorProto file;
  std::vector<AddedField> fields;
  std::vector<OtherDefault> defaults;
  /// The blocks that both schemas have, but not alike. The plug-in gets the fork's.
  std::vector<std::string> replaced_messages;
};

/// Both schemas are as parsed, with their types' names unresolved. `fork` may be a part of one.
SchemaAdditions FindAdditions(const google::protobuf::FileDescriptorProto& base,
                              const google::protobuf::FileDescriptorProto& fork,
                              const std::string& plugin);

}  // namespace caffe::tools
