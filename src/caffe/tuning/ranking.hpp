// Checks and times candidates for one problem, of which it knows only two callbacks.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "caffe/core/context.hpp"
#include "caffe/tuning/result.hpp"

namespace caffe::tuning {

/// A problem, as its owner hands it over. Both callbacks throw Error for a candidate that does not
/// build or launch.
struct Rules {
  /// Enqueues a candidate, with the scope and the notes of the given context.
  std::function<void(Context&, const Choice&)> run;
  /// Runs it, and returns how far its result is from the reference.
  std::function<double(Context&, const Choice&)> error;
  double tolerance = 0;
};

/// A candidate, and what came of it.
struct Entry {
  Choice choice;
  std::string label;    ///< What its algorithm noted of itself.
  std::string failure;  ///< Why it does not count: it did not run, or its result is wrong.
  double error = 0;
  /// The time in kernels of its fastest run, and each kernel's part of that.
  double seconds = 0;
  std::vector<std::pair<std::string, double>> kernels;

  bool counts() const { return failure.empty(); }
};

/// The first candidate is the one to beat. Timing traces the device, so a device holds one ranking
/// at a time; other threads may go on launching.
class Ranking {
 public:
  /// Waits for the device, and throws what earlier work has left: no candidate is to blame for it.
  Ranking(const Context& ctx, Rules rules);

  /// Checks a candidate, and times it if it is right. The next call may move the entry.
  const Entry& Add(const Choice& choice);
  /// Whether the variants of an algorithm so far are too slow for the next to be worth building.
  bool IsHopeless(std::string_view algorithm) const;
  /// Times the first candidate and the few fastest again, in turns.
  void TimeBestAgain(int rounds);

  /// Null if none counts. A gain that might be noise does not displace the first.
  const Entry* winner() const;
  std::span<const Entry> entries() const { return entries_; }

 private:
  void Time(Entry& entry, int runs) const;
  double least_cost() const;

  Context ctx_;
  Rules rules_;
  std::vector<Entry> entries_;
};

}  // namespace caffe::tuning
