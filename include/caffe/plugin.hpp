#pragma once

#include <string>

namespace caffe {

/// Loads a shared library for the life of the process, and with it the layers that it registers.
/// Loading one twice does nothing. Throws Error if it cannot be loaded.
void LoadPlugin(const std::string& path);

}  // namespace caffe
