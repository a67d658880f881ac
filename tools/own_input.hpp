#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/io/database.hpp"

namespace caffe::tools {

/// Throws FileError if `output` is the file `input` under any name, or a file of that database.
inline void RequireNotInput(const std::string& output, const std::string& input) {
  std::error_code absent;
  if (input.empty() || !std::filesystem::is_regular_file(output, absent)) return;
  std::vector<std::string> files = io::FilesOfDatabase(input);
  files.push_back(input);
  for (const std::string& file : files) {
    if (!std::filesystem::equivalent(output, file, absent)) continue;
    throw FileError("{}: writing it would overwrite the input {}. Choose another name", output,
                    input);
  }
}

}  // namespace caffe::tools
