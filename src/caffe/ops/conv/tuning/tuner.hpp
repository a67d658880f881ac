// Convolution's side of tuning: the stored choice for a call, and the search for one.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "caffe/ops/conv/tuning/task.hpp"
#include "caffe/tuning/search.hpp"

namespace caffe::ops {

struct TunedConvolution {
  const ConvAlgorithm* algorithm;
  ConvVariant variant;
};

/// What tuning has chosen for a call on a device, or null. The choice is one that its algorithm
/// offers for this call. INTEL_SPATIAL searches now, on operands of its own, if nothing is stored.
/// After a thread's first call of a kind, this is one lookup in a hash table.
std::shared_ptr<const TunedConvolution> FindTunedConvolution(const Context& ctx,
                                                             const ConvCall& call);

tuning::Key KeyOfTask(const DeviceInfo& device, const ConvTask& task);

/// tuning::Search for a task. Also returns nothing if the device has no room for a trial.
std::optional<tuning::Result> TuneConvolution(Device& device, const ConvTask& task,
                                              const tuning::SearchLimits& limits);

/// `result` with the choice that the task has untuned. Throws DeviceError if there is no room for
/// it.
tuning::Result WithUntunedChoice(Device& device, const ConvTask& task, tuning::Result result);

/// While it lives, the calling thread's convolutions run untuned, and it lists their tasks. Those
/// that one algorithm hands on to another, such as Winograd's products, are among them.
class ConvRecorder {
 public:
  struct Record {
    ConvTask task;
    std::string scope;  ///< Of its first use.
    int uses = 1;
  };

  ConvRecorder();
  ConvRecorder(const ConvRecorder&) = delete;
  ConvRecorder& operator=(const ConvRecorder&) = delete;
  ~ConvRecorder();

  void Add(const Context& ctx, const ConvCall& call);
  /// The distinct tasks, in order of first use.
  const std::vector<Record>& records() const { return records_; }

 private:
  ConvRecorder* outer_;
  std::vector<Record> records_;
};

}  // namespace caffe::ops
