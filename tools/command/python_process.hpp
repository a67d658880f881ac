// Calls the functions of python/caffe/_commands.py. Each gets -output, and then `arguments`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace caffe::tools {

/// For this process, and so for Python.
void SetStandardInput(std::string_view bytes);

/// Replaces this process. Throws ConfigError if there is no interpreter.
[[noreturn]] void BecomePython(const char* function, const std::vector<std::string>& arguments);

/// In a child process. Returns whether it has succeeded.
bool RunPython(const char* function);

}  // namespace caffe::tools
