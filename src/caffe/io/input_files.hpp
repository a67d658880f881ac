// Keeps a program from writing over what it reads.
#pragma once

#include <string>

#include "caffe/proto/caffe.pb.h"

namespace caffe::io {

/// Throws FileError if `output` is the file `input` under any name, or a file of that database.
void RequireNotInput(const std::string& output, const std::string& input);

/// The same for all that the layers read: databases, means, lists, and the files in lists and
/// folders. A list that cannot be read is left for its layer to report.
void RequireNotInputOf(const std::string& output, const NetParameter& net);

}  // namespace caffe::io
