#pragma once

#include <filesystem>

namespace caffe {

/// Where libcaffe.so was loaded from. The modules and programs that it starts lie beside it.
std::filesystem::path LibraryFolder();

}  // namespace caffe
