// Messages in text and binary files. Every function throws FileError, naming the file.
#pragma once

#include <string>

#include "caffe/proto/caffe.pb.h"

namespace caffe::io {

void ReadTextProto(const std::string& path, google::protobuf::Message& message);
void ReadBinaryProto(const std::string& path, google::protobuf::Message& message);

/// Prototxt with lists in brackets, and UTF-8 as it is.
std::string CompactText(const google::protobuf::Message& message);

/// The file appears whole and durably, or not at all.
void WriteTextProto(const google::protobuf::Message& message, const std::string& path);
void WriteBinaryProto(const google::protobuf::Message& message, const std::string& path);

/// Prototxt of any age, upgraded to today's form.
NetParameter ReadNet(const std::string& path);
SolverParameter ReadSolver(const std::string& path);

}  // namespace caffe::io
