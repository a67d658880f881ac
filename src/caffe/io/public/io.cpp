#include "caffe/util/io.hpp"

#include "caffe/config.hpp"
#include "caffe/io/datum.hpp"
#include "caffe/io/file_contents.hpp"
#include "caffe/io/proto_files.hpp"

#if CAFFE_HAS_OPENCV
#include <opencv2/core/mat.hpp>
#endif

namespace caffe {
namespace {

template <typename Action>
bool SucceedsOrLogs(const Action& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    LOG(ERROR) << error.what();
    return false;
  }
}

io::Colour ColourFor(bool is_color) { return is_color ? io::Colour::kBgr : io::Colour::kGrey; }

}  // namespace

bool ReadProtoFromTextFile(const string& filename, Message* proto) {
  return SucceedsOrLogs([&] { io::ReadTextProto(filename, *proto); });
}

void ReadProtoFromTextFileOrDie(const string& filename, Message* proto) {
  io::ReadTextProto(filename, *proto);
}

void WriteProtoToTextFile(const Message& proto, const string& filename) {
  io::WriteTextProto(proto, filename);
}

bool ReadProtoFromBinaryFile(const string& filename, Message* proto) {
  return SucceedsOrLogs([&] { io::ReadBinaryProto(filename, *proto); });
}

void ReadProtoFromBinaryFileOrDie(const string& filename, Message* proto) {
  io::ReadBinaryProto(filename, *proto);
}

void WriteProtoToBinaryFile(const Message& proto, const string& filename) {
  io::WriteBinaryProto(proto, filename);
}

bool ReadFileToDatum(const string& filename, int label, Datum* datum) {
  return SucceedsOrLogs([&] {
    datum->set_data(io::ReadFile(filename));
    datum->set_label(label);
    datum->set_encoded(true);
  });
}

bool ReadImageToDatum(const string& filename, int label, int height, int width, bool is_color,
                      const string& encoding, Datum* datum) {
  const io::ImageFormat format{ColourFor(is_color), height, width};
  return SucceedsOrLogs([&] {
    *datum = encoding.empty() ? io::ReadImage(filename, format)
                              : io::ReadEncodedImage(filename, format, encoding);
    datum->set_label(label);
  });
}

bool DecodeDatumNative(Datum* datum) { return io::DecodeDatum(*datum, io::Colour::kAsStored); }

bool DecodeDatum(Datum* datum, bool is_color) {
  return io::DecodeDatum(*datum, ColourFor(is_color));
}

void CVMatToDatum(const cv::Mat& cv_img, Datum* datum) {
  Datum image = io::DatumOf(cv_img);
  if (datum->has_label()) image.set_label(datum->label());
  *datum = std::move(image);
}

#if CAFFE_HAS_OPENCV

cv::Mat ReadImageToCVMat(const string& filename, int height, int width, bool is_color) {
  cv::Mat image;
  SucceedsOrLogs([&] {
    io::CopyToMat(io::ReadImage(filename, {ColourFor(is_color), height, width}), image);
  });
  return image;
}

cv::Mat ReadImageToCVMat(const string& filename, bool is_color) {
  return ReadImageToCVMat(filename, 0, 0, is_color);
}

cv::Mat DecodeDatumToCVMatNative(const Datum& datum) {
  cv::Mat image;
  SucceedsOrLogs(
      [&] { io::CopyToMat(io::DecodeImage(datum.data(), io::Colour::kAsStored), image); });
  return image;
}

cv::Mat DecodeDatumToCVMat(const Datum& datum, bool is_color) {
  cv::Mat image;
  SucceedsOrLogs([&] { io::CopyToMat(io::DecodeImage(datum.data(), ColourFor(is_color)), image); });
  return image;
}

#endif  // CAFFE_HAS_OPENCV

}  // namespace caffe
