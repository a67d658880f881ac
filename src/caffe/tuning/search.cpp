#include "caffe/tuning/search.hpp"

#include <fmt/format.h>
#include <glog/logging.h>

#include <algorithm>
#include <mutex>

#include "caffe/tuning/store.hpp"

namespace caffe::tuning {
namespace {

thread_local bool is_searching = false;

/// The calling thread's turn to search.
class SearchTurn {
 public:
  SearchTurn() { is_searching = true; }
  SearchTurn(const SearchTurn&) = delete;
  SearchTurn& operator=(const SearchTurn&) = delete;
  ~SearchTurn() { is_searching = false; }

 private:
  static inline std::mutex mutex_;
  std::scoped_lock<std::mutex> lock_{mutex_};
};

/// A result from another list of candidates says nothing about this one.
std::optional<Result> EarlierResult(const Key& key, std::span<const Choice> candidates) {
  std::optional<Result> result = FindResult(key);
  const bool fits = result && result->candidates == std::ssize(candidates) &&
                    std::ranges::find(candidates, result->choice) != candidates.end();
  return fits ? result : std::nullopt;
}

void RankCandidate(Ranking& ranking, const Key& key, const Choice& choice) {
  const Entry& entry = ranking.Add(choice);
  LOG_IF(INFO, !entry.counts()) << fmt::format("Tuning {} skips {}: {:.300}", key.problem,
                                               choice.ToString(), entry.failure);
}

}  // namespace

std::optional<Result> Search(const Context& ctx, const Key& key, std::span<const Choice> candidates,
                             const Rules& rules, const SearchLimits& limits) {
  constexpr int kRoundsOfTheBest = 3;
  const SearchTurn turn;
  std::optional<Result> earlier = EarlierResult(key, candidates);
  const Index depth = std::min<Index>(limits.depth, std::ssize(candidates));
  const Index searched = earlier ? earlier->searched : 0;
  if (searched >= depth || Clock::now() >= limits.deadline) return earlier;

  Ranking ranking(ctx, rules);
  RankCandidate(ranking, key, candidates[0]);
  if (earlier && earlier->choice != candidates[0]) RankCandidate(ranking, key, earlier->choice);
  Index next = std::max<Index>(searched, 1);
  for (; next < depth && Clock::now() < limits.deadline; ++next) {
    if (limits.report) limits.report(next);
    const Choice& choice = candidates[next];
    if (!ranking.IsHopeless(choice.algorithm)) RankCandidate(ranking, key, choice);
  }
  ranking.TimeBestAgain(kRoundsOfTheBest);

  const Entry* winner = ranking.winner();
  if (winner == nullptr) {
    LOG(WARNING) << "No candidate runs " << key.problem << " correctly, so it stays untuned. "
                 << "`caffe verify` checks the device.";
    return std::nullopt;
  }
  Result result{.key = key,
                .choice = winner->choice,
                .untuned_microseconds = ranking.entries()[0].seconds * 1e6,
                .tuned_microseconds = winner->seconds * 1e6,
                .searched = next,
                .candidates = std::ssize(candidates)};
  StoreResult(result);
  return result;
}

bool IsSearching() { return is_searching; }

}  // namespace caffe::tuning
