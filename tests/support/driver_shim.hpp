// The test program defines some of OpenCL's entry points itself, and passes the calls on. So tests
// can count what the library asks of a driver, and make the driver fail.
#pragma once

#include <climits>
#include <cstdint>
#include <string>

namespace caffe::testing {

/// Where a driver can fail.
enum class DriverStage {
  kAllocation,
  kBuild,  ///< The log is kInjectedBuildLog.
  kWrite,
  kLaunch,
  kRun,  ///< The launch is accepted; the next wait, and the launch's event, report the failure.
};

constexpr const char* kInjectedBuildLog = "<source>:7:3: error: injected into the compiler";

/// While it lives, calls at one stage fail with an OpenCL status. Only one may live at a time.
class InjectedFailure {
 public:
  struct Plan {
    DriverStage stage;
    int status;
    /// For kLaunch and kRun, the one kernel that fails; empty for any.
    std::string kernel;
    int times = INT_MAX;
  };

  explicit InjectedFailure(Plan plan);
  InjectedFailure(const InjectedFailure&) = delete;
  InjectedFailure& operator=(const InjectedFailure&) = delete;
  ~InjectedFailure();
};

struct DriverCounts {
  /// References held to buffers, events, kernels, programs and queues.
  std::int64_t references = 0;
  // Since the program began:
  std::int64_t allocations = 0;
  std::int64_t kernel_objects = 0;
  std::int64_t arguments = 0;
  std::int64_t launches = 0;
  std::int64_t events = 0;
  std::int64_t waits = 0;
};

DriverCounts CountDriverCalls();

}  // namespace caffe::testing
