#include <deque>

#include "caffe/base/comma_list.hpp"
#include "caffe/base/error.hpp"
#include "caffe/io/database.hpp"
#include "caffe/net.hpp"
#include "caffe/net/net_impl.hpp"
#include "caffe/net/trained_weights.hpp"
#include "number_list.hpp"
#include "run_tool.hpp"

namespace caffe::tools {
namespace {

constexpr const char* kUsage = R"(Runs a trained net on its own data, and stores blobs in databases.

usage: extract_features WEIGHTS MODEL BLOB[,BLOB...] DATABASE[,DATABASE...] BATCHES lmdb|leveldb
                        [CPU | GPU [DEVICE]]

Each sample of each blob becomes a Datum of floats in the database named for that blob.)";

int ParseAtLeast(int least, const std::string& text, std::string_view what) {
  const std::optional<std::vector<int>> numbers = ParseNumbers<int>(text);
  if (!numbers || numbers->size() != 1 || numbers->front() < least) {
    throw ConfigError(R"({} is "{}", but must be a whole number from {} on)", what, text, least);
  }
  return numbers->front();
}

void ChooseDevice(const Arguments& arguments) {
  const std::string mode = arguments.size() > 6 ? arguments[6] : "CPU";
  if (mode != "CPU" && mode != "GPU") throw UsageError("the seventh argument must be CPU or GPU");
  Caffe::set_mode(mode == "GPU" ? Caffe::GPU : Caffe::CPU);
  if (mode == "GPU") {
    Caffe::SetDevice(arguments.size() > 7 ? ParseAtLeast(0, arguments[7], "the device") : 0);
  }
}

/// Axes past the fourth are folded into the width.
void StoreSamples(const Blob<float>& blob, io::DatabaseWriter& database) {
  const auto extent = [&](int axis) { return axis < blob.num_axes() ? blob.shape(axis) : 1; };
  Datum datum;
  datum.set_channels(extent(1));
  datum.set_height(extent(2));
  datum.set_width(blob.num_axes() > 3 ? blob.count(3) : 1);
  const int size = datum.channels() * datum.height() * datum.width();
  const float* values = blob.cpu_data();
  for (int sample = 0; sample < extent(0); ++sample, values += size) {
    datum.mutable_float_data()->Assign(values, values + size);
    database.Put(fmt::format("{:010}", database.count()), datum);
  }
}

void ExtractFeatures(const Arguments& arguments) {
  if (arguments.size() < 6 || arguments.size() > 8) throw UsageError("expected 6 to 8 arguments");
  const std::vector<std::string> blobs = SplitList(arguments[2]);
  const std::vector<std::string> paths = SplitList(arguments[3]);
  if (blobs.size() != paths.size()) {
    throw ConfigError("there are {} blobs and {} databases. Name one database for each blob.",
                      blobs.size(), paths.size());
  }
  const int batches = ParseAtLeast(1, arguments[4], "the number of batches");

  ChooseDevice(arguments);
  Net<float> net(arguments[1], TEST);
  LoadWeightsFiles({arguments[0]}, net.impl().graph(), Unfilled::kRefuse);
  WithContext(arguments[1], [&] { net.KeepOnly(blobs); });

  CleanUpOnFatalSignals();
  std::deque<io::DatabaseWriter> databases;
  for (const std::string& path : paths) {
    databases.emplace_back(io::ParseBackend(arguments[5]), path);
  }
  for (int batch = 0; batch < batches; ++batch) {
    net.Forward();
    for (size_t i = 0; i < blobs.size(); ++i) {
      StoreSamples(*net.blob_by_name(blobs[i]), databases[i]);
    }
    LOG_IF(INFO, (batch + 1) % 100 == 0) << "Processed " << batch + 1 << " batches.";
  }
  for (size_t i = 0; i < blobs.size(); ++i) {
    databases[i].Finish();
    LOG(INFO) << "Wrote " << databases[i].count() << " samples of " << blobs[i] << " to "
              << paths[i];
  }
}

}  // namespace
}  // namespace caffe::tools

int main(int argc, char** argv) {
  return caffe::tools::RunTool(argc, argv, caffe::tools::kUsage, caffe::tools::ExtractFeatures);
}
