// Reads and writes messages and images. Nothing here ends the process: functions that return bool
// log why they failed, and the others, `OrDie` included, throw Error.
#pragma once

#include <boost/filesystem.hpp>  // Programs for Caffe rely on it.
#include <iomanip>
#include <string>

#include "caffe/common.hpp"
#include "caffe/proto/caffe.pb.h"
#include "caffe/util/format.hpp"

namespace caffe {

using ::google::protobuf::Message;

/// Makes a new folder among the system's temporary files. The caller removes it.
void MakeTempDir(string* temp_dirname);
/// A new name in a folder of that kind, which is the same for the whole process.
void MakeTempFilename(string* temp_filename);

bool ReadProtoFromTextFile(const string& filename, Message* proto);
void ReadProtoFromTextFileOrDie(const string& filename, Message* proto);
void WriteProtoToTextFile(const Message& proto, const string& filename);

bool ReadProtoFromBinaryFile(const string& filename, Message* proto);
void ReadProtoFromBinaryFileOrDie(const string& filename, Message* proto);
void WriteProtoToBinaryFile(const Message& proto, const string& filename);

/// An encoded datum of the file's bytes.
bool ReadFileToDatum(const string& filename, int label, Datum* datum);
inline bool ReadFileToDatum(const string& filename, Datum* datum) {
  return ReadFileToDatum(filename, -1, datum);
}

/// A height and width of 0 keep the image's size. An `encoding`, such as "png", makes an encoded
/// datum; an empty one, a datum of BGR or grey planes.
bool ReadImageToDatum(const string& filename, int label, int height, int width, bool is_color,
                      const string& encoding, Datum* datum);
inline bool ReadImageToDatum(const string& filename, int label, int height, int width,
                             bool is_color, Datum* datum) {
  return ReadImageToDatum(filename, label, height, width, is_color, "", datum);
}
inline bool ReadImageToDatum(const string& filename, int label, int height, int width,
                             Datum* datum) {
  return ReadImageToDatum(filename, label, height, width, true, datum);
}
inline bool ReadImageToDatum(const string& filename, int label, bool is_color, Datum* datum) {
  return ReadImageToDatum(filename, label, 0, 0, is_color, datum);
}
inline bool ReadImageToDatum(const string& filename, int label, Datum* datum) {
  return ReadImageToDatum(filename, label, true, datum);
}
inline bool ReadImageToDatum(const string& filename, int label, const string& encoding,
                             Datum* datum) {
  return ReadImageToDatum(filename, label, 0, 0, true, encoding, datum);
}

/// These decode an encoded datum in place, and return false for one that was not encoded.
bool DecodeDatumNative(Datum* datum);
bool DecodeDatum(Datum* datum, bool is_color);

/// Takes an image of bytes or floats, and keeps the datum's label.
void CVMatToDatum(const cv::Mat& cv_img, Datum* datum);

// The rest exist only in a library built with OpenCV.

/// These log a failure and return an empty image.
cv::Mat ReadImageToCVMat(const string& filename, int height, int width, bool is_color = true);
cv::Mat ReadImageToCVMat(const string& filename, bool is_color = true);
cv::Mat DecodeDatumToCVMatNative(const Datum& datum);
cv::Mat DecodeDatumToCVMat(const Datum& datum, bool is_color);

}  // namespace caffe
