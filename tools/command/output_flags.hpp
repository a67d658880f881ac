// Keeps a command from writing over what it reads. Both functions throw FileError.
#pragma once

#include <gflags/gflags.h>

#include <string>
#include <vector>

#include "caffe/proto/caffe.pb.h"

DECLARE_string(output);

namespace caffe::tools {

/// For the files that the flags and the operands name.
void RequireOutputsSpareArguments(const std::vector<std::string>& plugins);

/// For the files that the layers read, listed ones too, or write.
void RequireOutputsSpareDataOf(const NetParameter& model);

}  // namespace caffe::tools
