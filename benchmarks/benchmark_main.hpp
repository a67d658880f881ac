#pragma once

#include <fmt/format.h>
#include <gflags/gflags.h>

#include <exception>
#include <string_view>

namespace caffe::benchmarks {

/// The whole main() of a benchmark that takes only flags. An exception becomes a line on stderr,
/// after `name`, and a failing exit status.
inline int BenchmarkMain(int argc, char** argv, std::string_view name, void (*run)()) {
  gflags::SetUsageMessage("[flags]");
  gflags::ParseCommandLineFlags(&argc, &argv, true);
  try {
    run();
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}: {}\n", name, error.what());
    return 1;
  }
}

}  // namespace caffe::benchmarks
