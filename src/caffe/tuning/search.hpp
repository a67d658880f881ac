#pragma once

#include <chrono>
#include <functional>
#include <limits>
#include <optional>
#include <span>

#include "caffe/tuning/ranking.hpp"

namespace caffe::tuning {

using Clock = std::chrono::steady_clock;

struct SearchLimits {
  /// No candidate starts after it. One that has started is not cut short.
  Clock::time_point deadline = Clock::time_point::max();
  /// How far down the list to go. With 0, a search only looks for a stored result that fits.
  Index depth = std::numeric_limits<Index>::max();
  /// Optional: told the position of each candidate before it is tried. It may throw.
  std::function<void(Index)> report;
};

/// Takes up the search for `key` where its stored result left off, and stores the new result.
/// `candidates` are always in the same order, and start with the untuned choice. A stored result
/// that has come as far as the limits allow is returned without running anything.
///
/// Returns nothing if there is no result: no candidate was right, or there was no time for one.
/// Threads take turns.
std::optional<Result> Search(const Context& ctx, const Key& key, std::span<const Choice> candidates,
                             const Rules& rules, const SearchLimits& limits);

/// Whether the calling thread is within Search, so that what it runs is part of a candidate.
bool IsSearching();

}  // namespace caffe::tuning
