// Layers of type "Python" in a program that is not Python. pycaffe replaces this creator.
#include <dlfcn.h>

#include <filesystem>

#include "caffe/base/error.hpp"
#include "caffe/base/library_folder.hpp"
#include "caffe/layer.hpp"
#include "caffe/layers/detection/proposal_advice.hpp"

namespace caffe {
namespace {

/// Loads the plug-in that embeds Python, which registers a creator in place of this one.
shared_ptr<Layer<float>> CreateThroughPythonPlugin(const LayerParameter& param) {
  const auto plugin = LibraryFolder() / "libcaffe_python.so";
  if (!std::filesystem::exists(plugin)) {
    throw ConfigError("needs {}. Run scripts/python_env.sh, then CMake and the build again.{}",
                      plugin.string(), AdviceOnPythonProposal(param));
  }
  // Not global, or the packages that a layer imports could take the library's symbols for theirs.
  if (dlopen(plugin.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr) {
    throw FileError("cannot load {}: {}", plugin.string(), dlerror());
  }
  return LayerRegistry<float>::CreateLayer(param);
}

const LayerRegisterer<float> kPythonPluginRegisterer("Python", CreateThroughPythonPlugin);

}  // namespace
}  // namespace caffe
