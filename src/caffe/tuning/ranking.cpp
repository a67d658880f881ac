#include "caffe/tuning/ranking.hpp"

#include <algorithm>
#include <chrono>
#include <limits>

#include "caffe/base/error.hpp"

namespace caffe::tuning {
namespace {

/// Below this, a run is short enough to repeat and too short to trust alone.
constexpr double kShortRunSeconds = 2e-3;
constexpr int kRepeatsOfAShortRun = 3;

/// What a candidate takes in a net, where a device also idles between two kernels.
double CostOfEntry(const Entry& entry) {
  constexpr double kSecondsBetweenKernels = 1.5e-6;
  if (!entry.counts()) return std::numeric_limits<double>::infinity();
  return entry.seconds + kSecondsBetweenKernels * static_cast<double>(entry.kernels.size());
}

}  // namespace

Ranking::Ranking(const Context& ctx, Rules rules) : ctx_(ctx), rules_(std::move(rules)) {
  ctx_.device()->Finish();
}

const Entry& Ranking::Add(const Choice& choice) {
  Entry entry{.choice = choice, .label = choice.algorithm};
  std::vector<WorkNote> notes;
  Context ctx = ctx_;
  ctx.notes = &notes;
  try {
    entry.error = rules_.error(ctx, choice);
    if (!(entry.error <= rules_.tolerance)) {
      entry.failure = fmt::format("its result is off by {:.1e}, where {:.0e} is allowed",
                                  entry.error, rules_.tolerance);
    }
  } catch (const Error& error) {
    entry.failure = error.what();
  }
  if (!notes.empty()) entry.label = notes.back().algorithm;
  Time(entry, 1);
  if (entry.seconds < kShortRunSeconds) Time(entry, kRepeatsOfAShortRun);
  return entries_.emplace_back(std::move(entry));
}

void Ranking::Time(Entry& entry, int runs) const {
  if (!entry.counts()) return;
  const auto scope_of = [](int run) { return fmt::format("tuning run {}", run); };
  Context ctx = ctx_;
  ctx.notes = nullptr;
  ctx.device()->BeginTrace();
  const auto start = std::chrono::steady_clock::now();
  try {
    for (int run = 0; run < runs; ++run) {
      const std::string scope = scope_of(run);
      ctx.scope = scope;
      rules_.run(ctx, entry.choice);
    }
  } catch (const Error& error) {
    entry.failure = error.what();
  }
  const std::vector<TracedLaunch> trace = ctx.device()->EndTrace();
  const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start;

  for (int run = 0; run < runs; ++run) {
    Entry timed;
    for (const TracedLaunch& launch : trace) {
      if (launch.scope != scope_of(run)) continue;
      const double seconds = static_cast<double>(launch.end_ns - launch.start_ns) / 1e9;
      timed.kernels.emplace_back(launch.kernel, seconds);
      timed.seconds += seconds;
    }
    // Mesa 22's rusticl gives every event the time 0.
    if (timed.seconds == 0) timed.seconds = waited.count() / runs;
    if (entry.seconds > 0 && entry.seconds <= timed.seconds) continue;
    entry.seconds = timed.seconds;
    entry.kernels = std::move(timed.kernels);
  }
}

double Ranking::least_cost() const {
  return CostOfEntry(*std::ranges::min_element(entries_, {}, CostOfEntry));
}

// An algorithm lists its likeliest variants first. It may be five times behind after one of them,
// twice after four, and so on.
bool Ranking::IsHopeless(std::string_view algorithm) const {
  constexpr double kLeeway = 4;
  double least = std::numeric_limits<double>::infinity();
  int timed = 0;
  for (const Entry& entry : entries_) {
    if (entry.choice.algorithm != algorithm || !entry.counts()) continue;
    least = std::min(least, CostOfEntry(entry));
    ++timed;
  }
  return timed > 0 && least > least_cost() * (1 + kLeeway / timed);
}

void Ranking::TimeBestAgain(int rounds) {
  constexpr size_t kMostTimedAgain = 4;
  constexpr double kWithinReach = 1.3;
  if (winner() == nullptr) return;
  std::vector<Entry*> best;
  const double limit = kWithinReach * least_cost();
  for (Entry& entry : std::span(entries_).subspan(1)) {
    if (CostOfEntry(entry) <= limit) best.push_back(&entry);
  }
  std::ranges::sort(best, {}, [](const Entry* entry) { return CostOfEntry(*entry); });
  best.resize(std::min(best.size(), kMostTimedAgain));
  best.push_back(entries_.data());
  for (int round = 0; round < rounds; ++round) {
    for (Entry* entry : best) {
      Time(*entry, entry->seconds < kShortRunSeconds ? kRepeatsOfAShortRun : 1);
    }
  }
}

const Entry* Ranking::winner() const {
  constexpr double kLeastGain = 1.02;
  const auto best = std::ranges::min_element(entries_, {}, CostOfEntry);
  if (best == entries_.end() || !best->counts()) return nullptr;
  return CostOfEntry(entries_[0]) <= kLeastGain * CostOfEntry(*best) ? entries_.data() : &*best;
}

}  // namespace caffe::tuning
