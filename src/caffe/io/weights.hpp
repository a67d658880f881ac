// Trained parameters in files. Every function throws FileError, naming the file.
#pragma once

#include <string>

#include "caffe/proto/caffe.pb.h"

namespace caffe::io {

/// Reads a .caffemodel of any age, or an HDF5 file, whatever its name. The result has a `layer`
/// with `name` and `blobs` for each layer in the file, and nothing else, so a fork's fields do no
/// harm. Values that a fork has packed come as plain ones.
///
/// HDF5 files leave out a parameter that its layer shares with an earlier one. It is then missing
/// from the end of `blobs`, or is a blob for which `IsOmitted` holds.
NetParameter ReadWeights(const std::string& path);

inline bool IsOmitted(const BlobProto& blob) { return blob.ByteSizeLong() == 0; }

/// Writes blob i of layer L as the dataset /data/L/i, and with `with_diff` also /diff/L/i. Omitted
/// blobs are skipped. The description becomes a string at the top for each key of its Metadata.
/// The file appears whole and durably, or not at all.
void WriteWeightsHdf5(const NetParameter& weights, const std::string& path, bool with_diff = false);

}  // namespace caffe::io
