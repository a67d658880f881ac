#include <numeric>

#include "caffe/base/error.hpp"
#include "caffe/io/database.hpp"
#include "caffe/io/datum.hpp"
#include "caffe/io/input_files.hpp"
#include "caffe/io/proto_files.hpp"
#include "run_tool.hpp"
#include "terminal_progress.hpp"

DEFINE_string(backend, "lmdb", "The kind of database to read: lmdb or leveldb.");

namespace caffe::tools {
namespace {

constexpr const char* kUsage = R"(Averages the images of a database, and logs each channel's mean.

usage: compute_image_mean [-backend lmdb|leveldb] DATABASE [MEAN_FILE])";

class ImageSum {
 public:
  void Add(const Datum& image) {
    const Shape shape = io::ShapeOf(image);
    if (count_ == 0) {
      shape_ = shape;
      sums_.resize(shape.count());
    }
    if (shape != shape_) {
      throw FileError("the image is {}, but those before it are {}. Resize them to one size.",
                      shape, shape_);
    }
    const std::string& bytes = image.data();
    for (size_t i = 0; i < bytes.size(); ++i) sums_[i] += static_cast<unsigned char>(bytes[i]);
    for (int i = 0; bytes.empty() && i < image.float_data_size(); ++i) {
      sums_[i] += image.float_data(i);
    }
    ++count_;
  }

  Index count() const { return count_; }

  BlobProto Mean() const {
    BlobProto mean;
    mean.set_num(1);
    mean.set_channels(static_cast<int>(shape_[0]));
    mean.set_height(static_cast<int>(shape_[1]));
    mean.set_width(static_cast<int>(shape_[2]));
    for (const double sum : sums_) {
      mean.add_data(static_cast<float>(sum / static_cast<double>(count_)));
    }
    return mean;
  }

 private:
  Shape shape_;
  std::vector<double> sums_;
  Index count_ = 0;
};

/// Leaves the cursor at the first.
Index CountRecords(io::Cursor& cursor) {
  Index count = 0;
  for (; cursor.valid(); cursor.Next()) ++count;
  cursor.SeekToFirst();
  return count;
}

void ComputeImageMean(const Arguments& arguments) {
  if (arguments.empty() || arguments.size() > 2) throw UsageError("expected one or two arguments");
  const bool saves = arguments.size() == 2;
  if (saves) {
    io::RequireNotInput(arguments[1], arguments[0]);
    CheckWritable(arguments[1]);
  }

  ImageSum sum;
  const auto cursor = io::ReadDatabase(io::ParseBackend(FLAGS_backend), arguments[0]);
  TerminalProgress progress;
  const Index total = progress.is_visible() ? CountRecords(*cursor) : 0;
  const auto log_count = [&] {
    const ProgressLines of_files;
    LOG(INFO) << "Processed " << sum.count() << " files.";
  };
  for (; cursor->valid(); cursor->Next()) {
    progress.ShowCount(sum.count(), total, "images");
    WithContext(fmt::format(R"({}: record "{}")", arguments[0], cursor->key()),
                [&] { sum.Add(io::ParseDatum(cursor->value(), io::Colour::kAsStored)); });
    if (sum.count() % 10000 == 0) log_count();
  }
  if (sum.count() % 10000 != 0) log_count();

  const BlobProto mean = sum.Mean();
  if (saves) io::WriteBinaryProto(mean, arguments[1]);
  const int pixels = mean.height() * mean.width();
  for (int c = 0; c < mean.channels(); ++c) {
    const auto plane = mean.data().begin() + Index{c} * pixels;
    LOG(INFO) << "mean_value channel [" << c
              << "]: " << std::accumulate(plane, plane + pixels, 0.0) / pixels;
  }
}

}  // namespace
}  // namespace caffe::tools

int main(int argc, char** argv) {
  return caffe::tools::RunTool(argc, argv, caffe::tools::kUsage, caffe::tools::ComputeImageMean);
}
