#include "caffe/ops/conv/tuning/proof.hpp"

#include <fmt/ranges.h>
#include <glog/logging.h>

#include <cstdlib>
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

bool SkipsProofs() {
  const char* setting = std::getenv("CAFFE_SKIP_PROOFS");
  return setting != nullptr && std::string_view(setting) == "1";
}

struct ProofVerdict {
  std::string text;
  /// An error, such as a lack of memory, may not come again.
  bool is_lasting = true;
};

/// Holds each result to the definition, and the path's also to the portable kernel's.
std::optional<std::string> TryConvPath(Device& device, const ConvTask& task, const UnitPath& path) {
  TuningTrial trial(device, task);
  Context ctx = trial.context();
  for (const ConvAlgorithm* portable : AlgorithmsOfEngine(Engine::kLibDnn)) {
    if (!trial.IsAcceptedBy(*portable)) continue;
    trial.ErrorOf(ctx, *portable, {});
    break;
  }
  const double error = trial.ErrorOf(ctx, path.algorithm, path.variant);
  const double tolerance = trial.rules().tolerance;
  if (error <= tolerance) return std::nullopt;
  return fmt::format("its result is off by {:.1e}, where {:.0e} is allowed", error, tolerance);
}

/// All the device work of a proof. It is no part of the pass that asks for it.
ProofVerdict RunProof(Device& device, const UnitClaim& claim) {
  device.Finish();  // What earlier work throws is not the path's fault.
  try {
    return {claim.trial(device).value_or(std::string(kProved))};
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

std::optional<std::string> UnitProofs::Failure(const Context& ctx, const ConvUse& use,
                                               const UnitPath& path) {
  static const std::string kKernels = tuning::ChecksumOfKernels("ops/conv/");
  const ConvTask task{ConvProblem::Parse(kProofProblem),
                      {.direction = use.direction, .type = use.type, .is_tf32 = use.is_tf32}};
  return Failure(ctx, {kKernels, fmt::format("{} {}", path.algorithm.name(), path.name),
                       fmt::format("{}, variant {}", task.ToString(), FormatVariant(path.variant)),
                       [=](Device& device) { return TryConvPath(device, task, path); }});
}

std::optional<std::string> UnitProofs::Failure(const Context& ctx, const UnitClaim& claim) {
  const DeviceInfo& device = ctx.device_info();
  if (device.is_rehearsal || SkipsProofs()) return std::nullopt;
  const std::string key = fmt::format("{}\n{}\n{}\n{}\n{}\n{}", device.platform, device.name,
                                      device.driver, claim.kernels, claim.path, claim.task);
  const auto answer = [](const std::string& verdict) {
    return verdict == kProved ? std::nullopt : std::optional(verdict);
  };
  if (const std::scoped_lock lock(mutex_); verdicts_.contains(key)) return answer(verdicts_[key]);

  Device* const target = ctx.device();
  Recorder* const recorder = Recorder::For(*target);
  if (recorder == nullptr) return answer(Settle(*target, key, claim));
  recorder->Assume(key, [=, this] { return Settle(*target, key, claim) == kProved; });
  return std::nullopt;
}

std::string UnitProofs::Settle(Device& device, const std::string& key, const UnitClaim& claim) {
  std::optional<std::string> verdict = stored_.Find(key);
  if (!verdict) {
    const auto [text, is_lasting] = RunProof(device, claim);
    if (is_lasting) stored_.Store(key, text);
    verdict = text;
  }
  const std::scoped_lock lock(mutex_);
  const std::string& kept = verdicts_.emplace(key, *verdict).first->second;
  const bool is_news = kept != kProved && warned_of_.insert(device.info().name + claim.path).second;
  LOG_IF(WARNING, is_news) << fmt::format(
      "On {} with driver {}, \"{}\" has failed its proof ({}): {}. Slower kernels take its "
      "place.",
      device.info().name, device.info().driver, claim.path, claim.task, kept);
  return kept;
}

}  // namespace caffe::ops
