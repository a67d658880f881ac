// Times a Data layer alone, on a database of raw 3x256x256 images that it makes if there is none.
#include <fmt/format.h>

#include <chrono>
#include <ctime>
#include <filesystem>

#include "../tools/run_tool.hpp"
#include "caffe/core/random.hpp"
#include "caffe/io/database.hpp"
#include "caffe/net.hpp"

DEFINE_int32(gpu, -1, "The OpenCL device; by default the CPU.");
DEFINE_int32(batch, 64, "Images in a batch.");
DEFINE_int32(images, 2048, "Images in a new database.");
DEFINE_double(seconds, 2, "How long to measure for.");

namespace caffe::benchmarks {
namespace {

void MakeRandomImages(const std::string& path) {
  constexpr int kSide = 256;
  RandomSequence random(RandomKey::FromBits(1));
  Datum image;
  image.set_channels(3);
  image.set_height(kSide);
  image.set_width(kSide);
  for (int i = 0; i < 3 * kSide * kSide; ++i) {
    image.mutable_data()->push_back(static_cast<char>(random.Word()));
  }
  io::DatabaseWriter database(DataParameter::LMDB, path);
  while (database.count() < FLAGS_images) {
    image.set_label(static_cast<int>(random.Below(1000)));
    database.Put(fmt::format("{:08}", database.count()), image);
  }
  database.Finish();
}

NetParameter AugmentingFeed(const std::string& path) {
  NetParameter net;
  net.mutable_state()->set_phase(TRAIN);
  LayerParameter& layer = *net.add_layer();
  layer.set_type("Data");
  layer.add_top("data");
  layer.add_top("label");
  layer.mutable_data_param()->set_source(path);
  layer.mutable_data_param()->set_backend(DataParameter::LMDB);
  layer.mutable_data_param()->set_batch_size(FLAGS_batch);
  layer.mutable_transform_param()->set_crop_size(224);
  layer.mutable_transform_param()->set_mirror(true);
  layer.mutable_transform_param()->add_mean_value(128);
  return net;
}

void TimeFeed(const tools::Arguments& arguments) {
  using Clock = std::chrono::steady_clock;
  if (arguments.size() != 1) throw tools::UsageError("expected one argument");
  if (!std::filesystem::exists(arguments[0])) MakeRandomImages(arguments[0]);
  Caffe::set_mode(FLAGS_gpu < 0 ? Caffe::CPU : Caffe::GPU);
  if (FLAGS_gpu >= 0) Caffe::SetDevice(FLAGS_gpu);
  Net<float> net(AugmentingFeed(arguments[0]));
  for (int warm_up = 0; warm_up < 8; ++warm_up) net.Forward();

  const Clock::time_point start = Clock::now();
  const std::clock_t processor_start = std::clock();
  const auto elapsed = [&] { return std::chrono::duration<double>(Clock::now() - start).count(); };
  double images = 0;
  for (; elapsed() < FLAGS_seconds; images += FLAGS_batch) net.Forward();
  net.blob_by_name("label")->cpu_data();  // Waits for the device.
  const double processor_seconds =
      static_cast<double>(std::clock() - processor_start) / CLOCKS_PER_SEC;
  fmt::print("{:.0f} images/s, {:.0f} us of processor time each\n", images / elapsed(),
             1e6 * processor_seconds / images);
}

}  // namespace
}  // namespace caffe::benchmarks

int main(int argc, char** argv) {
  return caffe::tools::RunTool(argc, argv, "usage: data_benchmark [-gpu N] [-batch N] LMDB",
                               caffe::benchmarks::TimeFeed);
}
