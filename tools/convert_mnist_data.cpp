#include "caffe/base/error.hpp"
#include "caffe/base/shape.hpp"
#include "caffe/io/database.hpp"
#include "caffe/io/idx_file.hpp"
#include "run_tool.hpp"
#include "terminal_progress.hpp"

DEFINE_string(backend, "lmdb", "The kind of database to make: lmdb or leveldb.");

namespace caffe::tools {
namespace {

constexpr const char* kUsage = R"(Makes a database of images in MNIST's idx format, gzipped or not.

usage: convert_mnist_data [-backend lmdb|leveldb] IMAGES LABELS DATABASE)";

void ConvertMnist(const Arguments& arguments) {
  if (arguments.size() != 3) throw UsageError("expected three arguments");
  io::IdxFile images(arguments[0], 3, "images");
  io::IdxFile labels(arguments[1], 1, "labels");
  const Shape& shape = images.shape();
  if (shape[0] != labels.shape()[0]) {
    throw FileError("{} has {} images, but {} has {} labels", arguments[0], shape[0], arguments[1],
                    labels.shape()[0]);
  }

  CleanUpOnFatalSignals();
  io::DatabaseWriter database(io::ParseBackend(FLAGS_backend), arguments[2]);
  Datum datum;
  datum.set_channels(1);
  datum.set_height(static_cast<int>(shape[1]));
  datum.set_width(static_cast<int>(shape[2]));
  TerminalProgress progress;
  for (Index i = 0; i < shape[0]; ++i) {
    progress.ShowCount(i, shape[0], "images");
    datum.set_data(images.NextItem());
    datum.set_label(static_cast<unsigned char>(labels.NextItem()[0]));
    database.Put(fmt::format("{:08}", i), datum);
  }
  images.Finish();
  labels.Finish();
  database.Finish();
  LOG(INFO) << "Wrote " << database.count() << " images to " << arguments[2];
}

}  // namespace
}  // namespace caffe::tools

int main(int argc, char** argv) {
  return caffe::tools::RunTool(argc, argv, caffe::tools::kUsage, caffe::tools::ConvertMnist);
}
