#include "caffe/ops/conv/tuning/tuner.hpp"

#include <glog/logging.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/ops/conv/engines.hpp"
#include "caffe/ops/conv/tuning/trial.hpp"
#include "caffe/ops/conv/via_gemm/library_gemm.hpp"
#include "caffe/tuning/advice.hpp"
#include "caffe/tuning/first_use.hpp"
#include "caffe/tuning/store.hpp"

namespace caffe::ops {
namespace {

using TunedPointer = std::shared_ptr<const TunedConvolution>;

thread_local ConvRecorder* active_conv_recorder = nullptr;

/// Whoever names a library in CAFFE_GEMM means it.
bool IsLeftToALibrary(const Context& ctx, const ConvCall& call) {
  return !LibraryGemm().Refusal(ctx, call);
}

/// A file proves nothing: only what the algorithm itself offers may reach a kernel.
TunedPointer IfOffered(const Context& ctx, const ConvCall& call, Engine engine,
                       const std::optional<tuning::Result>& result) {
  if (!result) return nullptr;
  const auto& [name, variant] = result->choice;
  const ConvAlgorithm* algorithm = FindConvAlgorithm(engine, name);
  if (algorithm == nullptr || algorithm->Refusal(ctx, call)) return nullptr;
  if (!variant.empty() && std::ranges::count(algorithm->Variants(ctx, call), variant) == 0) {
    return nullptr;
  }
  return std::make_shared<TunedConvolution>(TunedConvolution{algorithm, variant});
}

std::optional<tuning::Result> TuneOnFirstUse(const Context& ctx, const ConvTask& task) {
  constexpr double kLeastFlops = 5e7;
  if (task.problem.flops() < kLeastFlops) return std::nullopt;
  return tuning::SearchOnFirstUse(ctx, task.ToString(), [&](const tuning::SearchLimits& limits) {
    return TuneConvolution(*ctx.device(), task, limits);
  });
}

TunedPointer ResolveTunedConvolution(const Context& ctx, const ConvCall& call) {
  if (tuning::ResultFolder().empty() || IsLeftToALibrary(ctx, call)) return nullptr;
  const ConvTask task = ConvTask::Of(ctx, call);
  const Engine engine = task.problem.engine;
  const tuning::Key key = KeyOfTask(ctx.device_info(), task);
  std::optional<tuning::Result> result = tuning::FindResult(key);
  if (!result) result = tuning::FindResult(tuning::KeyForFamily(ctx.device_info(), key));
  if (result) tuning::TuningAdvice::Shared().NoteTuning();
  TunedPointer stored = IfOffered(ctx, call, engine, result);
  if (stored != nullptr || engine != Engine::kSpatial) return stored;
  return IfOffered(ctx, call, engine, TuneOnFirstUse(ctx, task));
}

/// One thread's answers so far, the null ones too. A hit allocates nothing and takes no lock.
class TunedConvolutionMemo {
 public:
  TunedPointer Find(const Context& ctx, const ConvCall& call) {
    constexpr size_t kMostAnswers = 4096;
    const std::uint64_t version = tuning::VersionOfResults();
    if (version != version_ || answers_.size() >= kMostAnswers) answers_.clear();
    version_ = version;

    const ConvUse use = ConvUse::Of(ctx, call);
    const size_t hash = HashOf(call);
    for (auto [at, end] = answers_.equal_range(hash); at != end; ++at) {
      const Answer& known = at->second;
      if (known.device == ctx.device() && known.engine == ctx.engine && known.use == use &&
          known.problem == call.problem) {
        return known.tuned;
      }
    }
    TunedPointer tuned = ResolveTunedConvolution(ctx, call);
    answers_.insert({hash, {ctx.device(), ctx.engine, call.problem, use, tuned}});
    return tuned;
  }

 private:
  struct Answer {
    const Device* device;
    Engine engine;
    ConvProblem problem;
    ConvUse use;
    TunedPointer tuned;
  };

  /// Calls that agree in these are few.
  static size_t HashOf(const ConvCall& call) {
    constexpr size_t kMultiplier = 1000003;
    auto hash = static_cast<size_t>(call.direction);
    for (const Index count : {call.first.count(), call.second.count(), call.result.count()}) {
      hash = hash * kMultiplier + static_cast<size_t>(count);
    }
    return hash;
  }

  std::unordered_multimap<size_t, Answer> answers_;
  std::uint64_t version_ = 0;
};

}  // namespace

TunedPointer FindTunedConvolution(const Context& ctx, const ConvCall& call) {
  if (active_conv_recorder != nullptr) {
    active_conv_recorder->Add(ctx, call);
    return nullptr;
  }
  thread_local TunedConvolutionMemo memo;
  return memo.Find(ctx, call);
}

tuning::Key KeyOfTask(const DeviceInfo& device, const ConvTask& task) {
  static const std::string kKernels = tuning::ChecksumOfKernels("ops/conv/");
  return tuning::MakeKey(device, kKernels, task.ToString());
}

std::optional<tuning::Result> TuneConvolution(Device& device, const ConvTask& task,
                                              const tuning::SearchLimits& limits) {
  std::optional<TuningTrial> trial;
  try {
    trial.emplace(device, task);
  } catch (const DeviceError& error) {
    LOG(WARNING) << task.ToString() << " stays untuned: " << error.what();
    return std::nullopt;
  }
  std::optional<tuning::Result> result =
      tuning::Search(trial->context(), KeyOfTask(device.info(), task), trial->Candidates(),
                     trial->rules(), limits);
  // The losers' scratch memory is of sizes that the net will never ask for.
  trial.reset();
  device.Trim();
  return result;
}

tuning::Result WithUntunedChoice(Device& device, const ConvTask& task, tuning::Result result) {
  result.choice = TuningTrial(device, task).Candidates().front();
  result.tuned_microseconds = result.untuned_microseconds;
  return result;
}

ConvRecorder::ConvRecorder() : outer_(std::exchange(active_conv_recorder, this)) {
  tuning::TuningAdvice::Shared().NoteTuning();
}

ConvRecorder::~ConvRecorder() { active_conv_recorder = outer_; }

void ConvRecorder::Add(const Context& ctx, const ConvCall& call) {
  if (IsLeftToALibrary(ctx, call)) return;
  const ConvTask task = ConvTask::Of(ctx, call);
  const auto known = std::ranges::find(records_, task, &Record::task);
  if (known == records_.end()) {
    records_.push_back({task, std::string(ctx.scope)});
  } else {
    ++known->uses;
  }
}

}  // namespace caffe::ops
