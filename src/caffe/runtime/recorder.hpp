#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "caffe/runtime/kernel.hpp"

namespace caffe {

class Device;

/// Takes what one thread asks of one device, to have it done later. core/recording.hpp says why.
class Recorder {
 public:
  /// The calling thread's, if it has one.
  static Recorder* Current();
  /// The same if it records for `device`. One for another device is interrupted.
  static Recorder* For(const Device& device);
  /// For work that no recording can hold, such as the host's: see Interrupt.
  static void InterruptAny();

  /// For as long as it lives, the thread's work reaches the device at once, ahead of what has been
  /// recorded. Such work must share no memory with that.
  class Pause {
   public:
    Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();

   private:
    Recorder* paused_;
  };

  explicit Recorder(Device& device) : device_(device) {}
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  virtual ~Recorder() = default;

  virtual std::shared_ptr<Memory> Allocate(Index bytes) = 0;
  virtual void Launch(const KernelName& kernel, const Specialization& specialization,
                      const Grid& grid, const Arguments& arguments, std::string_view scope) = 0;
  /// Returns false, and records nothing, if `source` may not outlast the call.
  virtual bool Upload(const Memory& to, Index offset, std::span<const std::byte> source) = 0;
  /// Notes that the work relies on a kernel which has not been built, nor found to fit its groups.
  virtual void Assume(const KernelName& kernel, const Specialization& specialization,
                      Index group_size) = 0;
  /// Notes that the work relies on `holds`, which is slow. It is called once for each `name`, on a
  /// thread of its own, before anything is enqueued.
  virtual void Assume(const std::string& name, std::function<bool()> holds) = 0;
  /// Notes that no other step reads or writes what this one writes in `buffer`.
  virtual void NoteFinalResult(const Memory& buffer) = 0;
  /// Enqueues all that has been recorded, and records no more.
  virtual void Interrupt() = 0;

 protected:
  /// Null ends the thread's recording.
  static void SetCurrent(Recorder* recorder);
  Device& device() const { return device_; }

 private:
  Device& device_;
};

}  // namespace caffe
