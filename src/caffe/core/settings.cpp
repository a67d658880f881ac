#include "caffe/settings.hpp"

#include <cblas.h>
#include <gflags/gflags.h>
#include <glog/logging.h>
#include <omp.h>

#include <atomic>
#include <optional>

#include "caffe/base/error.hpp"
#include "caffe/common.hpp"
#include "caffe/core/host_mode.hpp"
#include "caffe/runtime/device.hpp"

namespace caffe {
namespace {

/// A thread's own choice, or else the latest of any thread.
template <typename Tag, auto kDefault>
class RunSetting {
 public:
  using Value = decltype(kDefault);
  static Value Get() { return own_.value_or(latest_); }
  static void Set(Value value) { own_ = latest_ = value; }

 private:
  static inline std::atomic<Value> latest_ = kDefault;
  static inline thread_local std::optional<Value> own_;
};

using ModeSetting = RunSetting<struct ModeTag, Caffe::CPU>;
using DeviceSetting = RunSetting<struct DeviceTag, 0>;
using PrecisionSetting = RunSetting<struct PrecisionTag, Precision::kFp32>;
using EngineSetting = RunSetting<struct EngineTag, Engine::kDefault>;
/// 0 leaves it to OpenMP.
using ThreadsSetting = RunSetting<struct ThreadsTag, 0>;
using SolverCountSetting = RunSetting<struct SolverCountTag, 1>;
using SolverRankSetting = RunSetting<struct SolverRankTag, 0>;
using MultiprocessSetting = RunSetting<struct MultiprocessTag, false>;

thread_local int host_modes = 0;

}  // namespace

HostMode::HostMode() { ++host_modes; }
HostMode::~HostMode() { --host_modes; }

Caffe::Brew Caffe::mode() { return host_modes > 0 ? CPU : ModeSetting::Get(); }
void Caffe::set_mode(Brew mode) { ModeSetting::Set(mode); }

int Caffe::device() { return DeviceSetting::Get(); }

void Caffe::SetDevice(int device_id) {
  OpenDevice(device_id);
  DeviceSetting::Set(device_id);
}

bool Caffe::CheckDevice(int device_id) {
  return device_id >= 0 && device_id < std::ssize(ListDevices());
}

int Caffe::FindDevice(int start_id) { return CheckDevice(start_id) ? start_id : -1; }

void Caffe::DeviceQuery() {
  const DeviceInfo& info = OpenDevice(device()).info();
  LOG(INFO) << "Device " << info.number << ": " << info.name << " (" << info.platform << ", driver "
            << info.driver << "), " << info.compute_units << " compute units, "
            << (info.global_bytes >> 20) << " MiB";
}

Precision Caffe::precision() { return PrecisionSetting::Get(); }
void Caffe::set_precision(Precision precision) { PrecisionSetting::Set(precision); }

Engine Caffe::engine() { return EngineSetting::Get(); }
void Caffe::set_engine(Engine engine) { EngineSetting::Set(engine); }

int Caffe::threads() {
  const int count = ThreadsSetting::Get();
  return count > 0 ? count : omp_get_max_threads();
}

void Caffe::set_threads(int count) {
  if (count < 1) throw ConfigError("the number of threads is {}, but must be at least 1", count);
  ThreadsSetting::Set(count);
  omp_set_num_threads(count);
  openblas_set_num_threads(count);
}

int Caffe::solver_count() { return SolverCountSetting::Get(); }
void Caffe::set_solver_count(int count) { SolverCountSetting::Set(count); }
int Caffe::solver_rank() { return SolverRankSetting::Get(); }
void Caffe::set_solver_rank(int rank) { SolverRankSetting::Set(rank); }
bool Caffe::multiprocess() { return MultiprocessSetting::Get(); }
void Caffe::set_multiprocess(bool multiprocess) { MultiprocessSetting::Set(multiprocess); }

void GlobalInit(int* argc, char*** argv) {
  // Scripts that parse Caffe's logs expect the date as MMDD.
  FLAGS_log_year_in_prefix = false;
  gflags::ParseCommandLineFlags(argc, argv, true);
  // glog ends the process if it is started twice.
  if (!google::IsGoogleLoggingInitialized()) google::InitGoogleLogging((*argv)[0]);
}

}  // namespace caffe
