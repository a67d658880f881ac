#include "caffe/runtime/parallel_build.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <set>
#include <string>
#include <thread>
#include <vector>

namespace caffe {

Index BuildInParallel(Device& device, std::span<const KernelRequest> requests, ProgressBar& bar) {
  std::vector<KernelRequest> missing;
  std::set<std::string> programs;
  for (const auto& [kernel, specialization] : requests) {
    if (!device.HasBuilt(*kernel, *specialization) &&
        programs.insert(specialization->ProgramKey(kernel->file)).second) {
      missing.push_back({kernel, specialization});
    }
  }

  std::atomic<size_t> started = 0;
  std::atomic<size_t> finished = 0;
  const auto work = [&] {
    for (size_t i = started++; i < missing.size(); i = started++, ++finished) {
      device.Refusal(*missing[i].kernel, *missing[i].specialization, 1);
    }
  };
  // Against the standard, Oclgrind's compiler is not thread-safe.
  const size_t cores =
      device.info().platform == "Oclgrind" ? 1 : std::max(std::thread::hardware_concurrency(), 1U);
  std::vector<std::future<void>> workers(std::min(cores, missing.size()));
  for (std::future<void>& worker : workers) worker = std::async(std::launch::async, work);
  for (std::future<void>& worker : workers) {
    while (worker.wait_for(std::chrono::milliseconds(200)) != std::future_status::ready) {
      bar.Show(0.5 * static_cast<double>(finished) / static_cast<double>(missing.size()),
               fmt::format("building {} kernels", missing.size()));
    }
    worker.get();
  }
  return std::ssize(missing);
}

}  // namespace caffe
