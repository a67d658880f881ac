#include "caffe/ops/conv/tuning/proof.hpp"

#include <glog/logging.h>

#include <filesystem>

#include "caffe/base/error.hpp"
#include "caffe/ops/conv/engines.hpp"
#include "caffe/ops/conv/tuning/trial.hpp"
#include "caffe/runtime/recorder.hpp"
#include "caffe/tuning/store.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kProved = "proved";
/// Several steps deep, and no size fills a tile.
constexpr const char* kProofProblem = "n2 c72 k40 g1 9k3s1p1d1 11k3s1p1d1";

struct ProofVerdict {
  std::string text;
  /// An error, such as a lack of memory, may not come again.
  bool is_lasting = true;
};

/// All the device work of a proof. It is no part of the pass that asks for it.
///
/// The trial holds each result to the definition, and the path's also to the portable kernel's.
ProofVerdict RunProof(Device& device, const ConvTask& task, const UnitPath& path) {
  device.Finish();  // What earlier work throws is not the path's fault.
  try {
    TuningTrial trial(device, task);
    Context ctx = trial.context();
    for (const ConvAlgorithm* portable : AlgorithmsOfEngine(Engine::kLibDnn)) {
      if (!trial.IsAcceptedBy(*portable)) continue;
      trial.ErrorOf(ctx, *portable, {});
      break;
    }
    const double error = trial.ErrorOf(ctx, path.algorithm, path.variant);
    const double tolerance = trial.rules().tolerance;
    if (error <= tolerance) return {std::string(kProved)};
    return {fmt::format("its result is off by {:.1e}, where {:.0e} is allowed", error, tolerance)};
  } catch (const Error& error) {
    return {error.what(), false};
  }
}

}  // namespace

UnitProofs& UnitProofs::Shared() {
  static UnitProofs proofs([] {
    std::filesystem::path programs = BinaryCache::DefaultFolder();
    return programs.empty() ? "" : programs.replace_filename("proofs").string();
  }());
  return proofs;
}

std::optional<std::string> UnitProofs::Failure(const Context& ctx, const ConvCall& call,
                                               const UnitPath& path) {
  if (ctx.device_info().is_rehearsal) return std::nullopt;
  static const std::string kKernels = tuning::ChecksumOfKernels("ops/conv/tensor_core/");
  const ConvUse use = ConvUse::Of(ctx, call);
  const ConvTask task{ConvProblem::Parse(kProofProblem),
                      {.direction = use.direction, .type = use.type, .is_tf32 = use.is_tf32}};
  const DeviceInfo& device = ctx.device_info();
  const std::string key =
      fmt::format("{}\n{}\n{}\n{}\n{} {}\n{}", device.platform, device.name, device.driver,
                  kKernels, path.algorithm.name(), path.name, task.ToString());
  const auto answer = [](const std::string& verdict) {
    return verdict == kProved ? std::nullopt : std::optional(verdict);
  };
  if (const std::scoped_lock lock(mutex_); verdicts_.contains(key)) return answer(verdicts_[key]);

  Device* const target = ctx.device();
  Recorder* const recorder = Recorder::For(*target);
  if (recorder == nullptr) return answer(Settle(*target, key, task, path));
  recorder->Assume(key, [=, this] { return Settle(*target, key, task, path) == kProved; });
  return std::nullopt;
}

std::string UnitProofs::Settle(Device& device, const std::string& key, const ConvTask& task,
                               const UnitPath& path) {
  std::optional<std::string> verdict = stored_.Find(key);
  if (!verdict) {
    const auto [text, is_lasting] = RunProof(device, task, path);
    if (is_lasting) stored_.Store(key, text);
    verdict = text;
  }
  const std::scoped_lock lock(mutex_);
  const auto [kept, is_new] = verdicts_.emplace(key, *verdict);
  LOG_IF(WARNING, is_new && *verdict != kProved) << fmt::format(
      "On {} with driver {}, \"{} {}\" has failed its proof ({}): {}. Slower kernels take its "
      "place.",
      device.info().name, device.info().driver, path.algorithm.name(), path.name, task.ToString(),
      *verdict);
  return kept->second;
}

}  // namespace caffe::ops
