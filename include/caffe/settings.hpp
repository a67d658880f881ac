#pragma once

#include "caffe/engine.hpp"
#include "caffe/precision.hpp"

namespace caffe {

/// Where and how nets run; read at the start of every pass, so it may be set at any time.
///
/// A thread keeps each setting that it has made itself, and otherwise follows the latest one made
/// by any thread. Of these functions, only SetDevice, CheckDevice, FindDevice and DeviceQuery load
/// OpenCL's drivers.
class Caffe {
 public:
  enum Brew { CPU, GPU };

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
