// The flags that name what a command writes, and the checks that it does not write over what it
// reads. Both throw FileError.
#pragma once

#include <gflags/gflags.h>

#include <string>
#include <vector>

#include "caffe/proto/caffe.pb.h"

DECLARE_string(output);
DECLARE_string(json);
DECLARE_string(trace);

namespace caffe::tools {

/// For the files that the flags and the operands name.
void RequireOutputsSpareArguments(const std::vector<std::string>& plugins);

/// For the files that the layers read, listed ones too, or write.
void RequireOutputsSpareDataOf(const NetParameter& model);

}  // namespace caffe::tools
