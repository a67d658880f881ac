#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "caffe/core/context.hpp"
#include "caffe/core/tape.hpp"

namespace caffe {

/// Runs a fixed list of steps on one device, from tapes where it can. A step that keeps
/// interrupting recordings needs the host: it then runs by itself, between two tapes.
class Replayer {
 public:
  using RunStep = std::function<void(Context& ctx, int step)>;

  /// `weights` are as for Recording::Finish. Up to `variants` tapes are kept of the same steps, for
  /// work that alternates between states.
  Replayer(std::set<const void*> weights, size_t variants, Tape::PlaceOfStep place_of);
  ~Replayer();

  /// Runs steps [first, last). Returns whether all that can be replayed was.
  bool Run(Context& ctx, int first, int last, const RunStep& run_step);
  void DropTapes();

 private:
  struct Segment {
    int last;
    std::unique_ptr<Tape> tape;
    std::vector<WorkNote> notes;
  };

  bool NeedsHost(int step) const;
  /// Each returns the step after those that it ran, which for TryReplay may be none.
  int TryReplay(Context& ctx, int first, int last);
  int Record(Context& ctx, int first, int last, const RunStep& run_step);

  std::set<const void*> weights_;
  size_t variants_;
  Tape::PlaceOfStep place_of_;
  /// By their first steps, the newest first.
  std::map<int, std::vector<Segment>> segments_;
  std::map<int, int> interruptions_;
};

}  // namespace caffe
