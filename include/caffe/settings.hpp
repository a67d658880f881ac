#pragma once

#include <vector>

#include "caffe/engine.hpp"
#include "caffe/precision.hpp"

namespace caffe {

class DeviceHandle;

/// Where and how nets run; read at the start of every pass, so it may be set at any time.
///
/// A thread keeps each setting that it has made itself, and otherwise follows the latest one made
/// by any thread. Only the functions that choose, list or describe devices load OpenCL's drivers.
class Caffe {
 public:
  enum Brew { CPU, GPU };

  /// For programs that reach the functions below through an object.
  static Caffe& Get();

  static Brew mode();
  static void set_mode(Brew mode);

  /// The OpenCL device that GPU mode uses, numbered as by `caffe device_query`. Default 0.
  static int device();
  /// Throws Error if there is no such device.
  static void SetDevice(int device_id);
  static bool CheckDevice(int device_id);
  /// `start_id` if there is such a device, else -1: devices are numbered without gaps.
  static int FindDevice(int start_id = 0);
  /// Logs a description of the current device.
  static void DeviceQuery();

  // OpenCL Caffe's names for the same. Its two ways to number devices are one here.
  /// The number of devices. Unless `silent`, logs their names.
  static int EnumerateDevices(bool silent = false);
  /// Throws Error unless they all exist. Each is opened when it is first used.
  static void SetDevices(const std::vector<int>& device_ids);
  static void SelectDevice(int device_id, bool /*list_id*/) { SetDevice(device_id); }
  static DeviceHandle* GetDevice(int device_id, bool list_id = true);
  static DeviceHandle* GetCPUDevice() { return GetDevice(-1); }
  /// Where nets run now.
  static DeviceHandle* GetDefaultDevice() { return GetDevice(mode() == GPU ? device() : -1); }
  /// Waits for a device's work.
  static void Synchronize(int device_id);

  static Precision precision();
  static void set_precision(Precision precision);

  /// The engine of every convolution. kDefault leaves the choice to each layer's `engine:` field.
  static Engine engine();
  static void set_engine(Engine engine);

  /// How many threads CPU mode computes with. By default OMP_NUM_THREADS, else one for each core.
  static int threads();
  /// Throws Error unless `count` is positive.
  static void set_threads(int count);

  /// Restarts the generator behind fillers, Dropout and augmentation, for the calling thread.
  static void set_random_seed(unsigned int seed);
  /// A generator of one's own; see caffe/util/rng.hpp.
  class RNG;

  /// This solver's place among those that train one model together.
  static int solver_count();
  static void set_solver_count(int count);
  static int solver_rank();
  static void set_solver_rank(int rank);
  static bool root_solver() { return solver_rank() == 0; }
  static bool multiprocess();
  static void set_multiprocess(bool multiprocess);
};

}  // namespace caffe
