#include "caffe/plugin.hpp"

#include <dlfcn.h>

#include "caffe/base/error.hpp"

namespace caffe {

void LoadPlugin(const std::string& path) {
#ifdef CAFFE_OWN_RUNTIME
  throw ConfigError(
      "cannot load the plugin {}: a wheel has a C++ runtime of its own, which no plug-in shares. "
      "Install Doppio from source.",
      path);
#endif
  // dlopen would look for a name without a slash among the system's libraries.
  const std::string file = path.find('/') == std::string::npos ? "./" + path : path;
  // Global, so that one plugin may derive its layers from another's.
  if (dlopen(file.c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr) {
    throw FileError("cannot load the plugin {}: {}", path, dlerror());
  }
}

}  // namespace caffe
