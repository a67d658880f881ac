// The kernel sources that the build embeds in the library.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "caffe/runtime/kernel.hpp"

namespace caffe {

/// A program (.cl) or a header that programs include (.clh). `path` is relative to src/caffe.
struct KernelFile {
  std::string_view path;
  std::string_view text;
};

std::span<const KernelFile> KernelFiles();

/// The prelude and the program at `path`, with each `#include "..."` replaced by that file.
/// A header is taken once, where it is first named, whatever conditional surrounds it.
std::string AssembleProgram(
    std::string_view path, const Specialization& specialization = Specialization(DataType::kFloat));

}  // namespace caffe
