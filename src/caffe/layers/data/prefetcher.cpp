#include "caffe/layers/data/prefetcher.hpp"

#include <omp.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/core/fork.hpp"

namespace caffe {

/// Room for one batch: all its tops in one block, which is uploaded in one piece.
class BatchSlot {
 public:
  void Fill(Device* device, DataType type, BatchSource& source, const BatchRequest& request) {
    constexpr Index kAlignment = 256;  // In bytes; enough for any vector load.
    const std::vector<Shape> shapes = source.Select(request);
    batch_.scaling = source.ScalingOfBytes();
    const auto type_of = [&](size_t top) {
      return top == 0 && batch_.scaling ? DataType::kUint8 : type;
    };
    std::vector<Index> offsets;
    Index bytes = 0;
    for (size_t i = 0; i < shapes.size(); ++i) {
      offsets.push_back(bytes / SizeOf(type_of(i)));
      bytes += RoundUp(shapes[i].count() * SizeOf(type_of(i)), kAlignment);
    }
    Reserve(device, std::max(bytes, kAlignment));
    const auto tensors_in = [&](const std::shared_ptr<Memory>& memory) {
      std::vector<Tensor> tensors;
      for (size_t i = 0; i < shapes.size(); ++i) {
        tensors.emplace_back(memory, offsets[i], shapes[i], RowMajor(type_of(i)));
      }
      return tensors;
    };
    batch_.tops = tensors_in(host_);
    source.Load(request, batch_.tops);
    if (staging_) {
      staging_->Upload();
      batch_.tops = tensors_in(staging_->buffer());
    }
  }

  void Lend(const std::function<void(const LoadedBatch&)>& use) {
    use(batch_);
    if (staging_) staging_->Recycle();
  }

 private:
  void Reserve(Device* device, Index bytes) {
    if (!host_ || host_->bytes() < bytes) {
      if (device == nullptr) {
        host_ = AllocateHost(bytes);
      } else {
        staging_ = device->CreateStaging(bytes);
      }
    }
    if (!staging_) return;
    // Memory that the device shares is the host's only from here until the upload.
    const std::span<std::byte> room = staging_->host();
    host_ = std::make_shared<Memory>(nullptr, room.data(), std::ssize(room));
  }

  std::unique_ptr<Staging> staging_;
  std::shared_ptr<Memory> host_;
  LoadedBatch batch_;
};

/// The thread holds a reference to this too. So in the child of a fork, which lacks the thread, it
/// is never destroyed: destroying a condition variable that has a waiter would hang.
class Prefetcher::Worker {
 public:
  Worker(Device* device, int depth) : device_(device), slots_(depth) {}

  static std::shared_ptr<Worker> Start(const Context& ctx, BatchSource& source,
                                       const BatchRequest& first, int depth) {
    auto worker = std::make_shared<Worker>(ctx.device(), depth);
    worker->thread_ = std::thread(&Worker::Run, worker, ctx.real_type(), std::ref(source), first);
    StopAtExit(worker);
    return worker;
  }

  Device* device() const { return device_; }

  void Take(const std::function<void(const LoadedBatch&)>& use) {
    if (getpid() != process_) {
      throw ConfigError("cannot run after a fork. Make the net anew in the child process.");
    }
    std::unique_lock lock(mutex_);
    const auto is_settled = [&] { return taken_ < loaded_ || error_ || stopping_; };
    if (!changed_.wait_for(lock, kShortWait, is_settled)) {
      // Idle, OpenMP's threads would spin on the cores that loading needs. The next op that wants
      // them starts them again.
      lock.unlock();
      omp_pause_resource_all(omp_pause_soft);
      lock.lock();
      changed_.wait(lock, is_settled);
    }
    if (taken_ == loaded_ && error_) std::rethrow_exception(error_);
    if (taken_ == loaded_) throw ConfigError("cannot run while the process is exiting");
    lock.unlock();
    slots_[taken_ % slots_.size()].Lend(use);
    Announce([&] { ++taken_; });
  }

  void Stop() {
    if (getpid() != process_) return;
    Announce([&] { stopping_ = true; });
    std::call_once(joined_, [&] { thread_.join(); });
  }

 private:
  /// About what it takes to end a team of threads and start another.
  static constexpr std::chrono::microseconds kShortWait{500};

  /// A net may outlive main(), but its thread must not outlive the libraries that it calls.
  static void StopAtExit(const std::shared_ptr<Worker>& worker) {
    static std::mutex mutex;
    static std::vector<std::weak_ptr<Worker>> workers;
    [[maybe_unused]] static const int registered = std::atexit([] {
      const std::scoped_lock lock(mutex);
      for (const std::weak_ptr<Worker>& entry : workers) {
        if (const auto alive = entry.lock()) alive->Stop();
      }
    });
    const std::scoped_lock lock(mutex);
    std::erase_if(workers, [](const auto& entry) { return entry.expired(); });
    workers.push_back(worker);
  }

  void Run(DataType type, BatchSource& source, BatchRequest request) {
    try {
      for (; WaitForFreeSlot(); request.Advance()) {
        const ForkDelay at_work(ForkDelay::Work::kAwaited);
        slots_[loaded_ % slots_.size()].Fill(device_, type, source, request);
        Announce([&] { ++loaded_; });
      }
    } catch (...) {
      Announce([&] { error_ = std::current_exception(); });
    }
  }

  /// Returns false when it is time to stop.
  bool WaitForFreeSlot() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return loaded_ - taken_ < slots_.size() || stopping_; });
    return !stopping_;
  }

  template <typename Change>
  void Announce(const Change& change) {
    {
      const std::scoped_lock lock(mutex_);
      change();
    }
    changed_.notify_all();
  }

  Device* device_;
  pid_t process_ = getpid();
  /// A ring. The batches from `taken_` up to `loaded_` are the consumer's, the other slots the
  /// thread's.
  std::vector<BatchSlot> slots_;
  std::thread thread_;
  std::once_flag joined_;

  std::mutex mutex_;  ///< Guards what follows.
  std::condition_variable changed_;
  size_t loaded_ = 0;
  size_t taken_ = 0;
  std::exception_ptr error_;  ///< Why batch number `loaded_` failed.
  bool stopping_ = false;
};

Prefetcher::Prefetcher(const Context& ctx, BatchSource& source, const BatchRequest& first,
                       int depth)
    : worker_(Worker::Start(ctx, source, first, depth)) {}

Prefetcher::~Prefetcher() { worker_->Stop(); }

Device* Prefetcher::device() const { return worker_->device(); }

void Prefetcher::Take(const std::function<void(const LoadedBatch&)>& use) { worker_->Take(use); }

}  // namespace caffe
