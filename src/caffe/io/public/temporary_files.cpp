#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "caffe/base/error.hpp"
#include "caffe/util/io.hpp"

namespace caffe {

void MakeTempDir(string* temp_dirname) {
  string name = std::filesystem::temp_directory_path() / "caffe.XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw FileError("{}: {}", name, std::strerror(errno));
  *temp_dirname = name;
}

void MakeTempFilename(string* temp_filename) {
  static const string kFolder = [] {
    string folder;
    MakeTempDir(&folder);
    return folder;
  }();
  static std::atomic<int> names_given;
  *temp_filename = fmt::format("{}/{:09}", kFolder, names_given++);
}

}  // namespace caffe
