// How every command starts and ends.
#pragma once

#include <gflags/gflags.h>
#include <glog/logging.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <iostream>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "caffe/error.hpp"
#include "signals.hpp"

namespace caffe::tools {

/// What is left of the command line without the program's name and the flags.
using Arguments = std::vector<std::string>;

/// Throw it when the arguments are wrong: the usage text follows the message.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// To be asked before gflags, whose own help lists every flag of every library.
inline bool AsksForHelp(std::span<char*> words) {
  return std::ranges::any_of(words, [](std::string_view word) {
    return word == "-h" || word == "-help" || word == "--help";
  });
}

/// glog makes none, and complains of a missing one among the lines of the log.
inline void MakeLogFolder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw Error(folder + ": cannot make the folder for -log_dir: " + error.message());
}

/// The whole of a tool's main(): answers -help with `usage`, or parses the flags, sends the log to
/// stderr and runs `body`. An exception becomes one message on stderr and a failing exit status.
inline int RunTool(int argc, char** argv, const char* usage, void (*body)(const Arguments&)) {
  if (AsksForHelp({argv + 1, argv + argc})) {
    std::cout << usage << '\n';
    return EXIT_SUCCESS;
  }
  if (google::IsGoogleLoggingInitialized()) {  // By pycaffe, under a wheel's launcher.
    google::ShutdownGoogleLogging();
    FLAGS_logtostderr = false;
  }
  // The log always reaches stderr, and reaches files only when -log_dir names a folder.
  FLAGS_alsologtostderr = true;
  // Scripts that parse Caffe's logs expect the date as MMDD.
  FLAGS_log_year_in_prefix = false;
  gflags::SetUsageMessage(usage);
  gflags::ParseCommandLineFlags(&argc, &argv, true);
  if (FLAGS_log_dir.empty()) FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);
  // Makes a write past a limit on file size an error to report, as one to a full disk is.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    if (!FLAGS_log_dir.empty()) MakeLogFolder(FLAGS_log_dir);
    body(Arguments(argv + 1, argv + argc));
    return EXIT_SUCCESS;
  } catch (const StoppedBySignal& stop) {
    return stop.exit_status;
  } catch (const UsageError& error) {
    std::cerr << "error: " << error.what() << "\n\n" << usage << '\n';
  } catch (const std::bad_alloc&) {
    std::cerr << "error: out of host memory\n";
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
  }
  return EXIT_FAILURE;
}

}  // namespace caffe::tools
