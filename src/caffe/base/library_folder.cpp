#include "caffe/base/library_folder.hpp"

#include <dlfcn.h>

namespace caffe {

std::filesystem::path LibraryFolder() {
  // A function's address may be that of a stub in the program.
  static const char kInLibrary = 0;
  Dl_info library{};
  dladdr(&kInLibrary, &library);
  return std::filesystem::absolute(library.dli_fname).parent_path();
}

}  // namespace caffe
