// Nets from files of either kind: prototxt, or ONNX.
#pragma once

#include <string>

#include "caffe/proto/caffe.pb.h"

namespace caffe::onnx {

bool IsOnnxPath(const std::string& path);

/// The model as layers that hold their parameters. Throws FileError, which lists all that cannot be
/// imported.
NetParameter Import(const std::string& path);

/// That for a file named *.onnx, and else io::ReadNet.
NetParameter ReadNetOrModel(const std::string& path);

/// Throws FileError, which says how to export it, for a file that is named like a PyTorch pickle.
void RefusePickle(const std::string& path);

}  // namespace caffe::onnx
