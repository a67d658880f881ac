#include "support/files.hpp"

#include <fmt/format.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <stdexcept>

#include "caffe/config.hpp"

namespace caffe::testing {

namespace fs = std::filesystem;

FileTest::FileTest()
    : before_(fs::current_path()), folder_(fs::temp_directory_path() / "caffe-test-XXXXXX") {
  if (mkdtemp(folder_.data()) == nullptr) throw std::runtime_error("cannot make " + folder_);
  fs::current_path(folder_);
}

FileTest::~FileTest() {
  std::error_code ignored;
  fs::current_path(before_, ignored);
  fs::remove_all(folder_, ignored);
}

std::vector<std::string> NamesIn(const std::string& folder) {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) names.push_back(entry.path().filename());
  std::sort(names.begin(), names.end());
  return names;
}

void Truncate(const std::string& path) { fs::resize_file(path, fs::file_size(path) / 2); }

void ParseText(const std::string& text, google::protobuf::Message& message) {
  if (!google::protobuf::TextFormat::ParseFromString(text, &message)) {
    throw std::invalid_argument("cannot parse " + text);
  }
}

Datum CountingImage(int channels, int height, int width, int first, int label) {
  Datum image;
  image.set_channels(channels);
  image.set_height(height);
  image.set_width(width);
  image.set_label(label);
  for (int i = 0; i < channels * height * width; ++i) {
    image.mutable_data()->push_back(static_cast<char>(first + i));
  }
  return image;
}

std::string PortableImage(const Datum& image) {
  const int pixels = image.height() * image.width();
  std::string file = fmt::format("P{}\n{} {}\n255\n", image.channels() == 1 ? 5 : 6, image.width(),
                                 image.height());
  for (int i = 0; i < pixels; ++i) {
    for (int c = image.channels() - 1; c >= 0; --c) file += image.data()[c * pixels + i];
  }
  return file;
}

bool IsBuiltWith(const std::string& option) {
  const std::map<std::string, int> options = {{"USE_LMDB", CAFFE_HAS_LMDB},
                                              {"USE_LEVELDB", CAFFE_HAS_LEVELDB},
                                              {"USE_HDF5", CAFFE_HAS_HDF5},
                                              {"USE_OPENCV", CAFFE_HAS_OPENCV}};
  return options.at(option) != 0;
}

}  // namespace caffe::testing
