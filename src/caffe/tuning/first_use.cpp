#include "caffe/tuning/first_use.hpp"

#include <fmt/format.h>
#include <glog/logging.h>

#include <atomic>

#include "caffe/base/progress_bar.hpp"
#include "caffe/runtime/recorder.hpp"

namespace caffe::tuning {

std::optional<Result> SearchOnFirstUse(
    const Context& ctx, std::string_view problem,
    const std::function<std::optional<Result>(const SearchLimits&)>& search) {
  constexpr Index kCandidates = 8;
  constexpr std::chrono::seconds kTimeForOneUse(5);
  static constexpr std::chrono::seconds kTimeForAllUses(120);
  static std::atomic<Clock::rep> spent = 0;
  const auto is_spent = [] { return Clock::duration(spent) >= kTimeForAllUses; };
  if (IsSearching() || is_spent() || ctx.device_info().is_rehearsal) return std::nullopt;

  Recorder::InterruptAny();
  LOG(INFO) << fmt::format("Tuning layer \"{}\": {}", ctx.scope, problem);
  ProgressBar bar;
  const auto report = [&](Index next) {
    bar.Show(static_cast<double>(next) / kCandidates, ctx.scope);
  };
  const Clock::time_point start = Clock::now();
  std::optional<Result> result = search({start + kTimeForOneUse, kCandidates, report});
  bar.Erase();
  spent += (Clock::now() - start).count();
  LOG_IF(WARNING, is_spent()) << "Tuning on first use has taken " << kTimeForAllUses.count()
                              << " s, and stops for this run. `caffe tune` does the rest.";
  return result;
}

}  // namespace caffe::tuning
