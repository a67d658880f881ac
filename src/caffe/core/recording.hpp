#pragma once

#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "caffe/base/progress_bar.hpp"
#include "caffe/core/placement.hpp"
#include "caffe/core/side_work.hpp"
#include "caffe/core/tape.hpp"
#include "caffe/runtime/recorder.hpp"

namespace caffe {

/// Takes down the launches of the calling thread instead of making them. Seeing all of them first,
/// it can build their programs side by side, place their memory by lifetime, and leave a Tape.
///
/// Ops and layers need not know of it. Whatever a tape cannot hold (a read by the host, another
/// library's launch) interrupts the recording, and the work goes on launch by launch.
class Recording final : public Recorder {
 public:
  /// Thrown, by Finish or by whatever interrupts, when a kernel that the work chose has failed to
  /// build, or failed its proof. Nothing has been launched. Repeated after this object's end, the
  /// work chooses another.
  struct WrongAssumption {};

  Recording(Device& device, Tape::PlaceOfStep place_of);
  /// Undoes the work unless it has been enqueued.
  ~Recording() override;

  /// The step that the work from here on belongs to.
  void set_step(int step) { step_ = step; }
  bool was_interrupted() const { return was_interrupted_; }
  /// Enqueues the work. `weights` has the identities of arrays that seldom change. Null if the work
  /// cannot be replayed.
  std::unique_ptr<Tape> Finish(const std::set<const void*>& weights);

  std::shared_ptr<Memory> Allocate(Index bytes) override;
  void Launch(const KernelName& kernel, const Specialization& specialization, const Grid& grid,
              const Arguments& arguments, std::string_view scope) override;
  bool Upload(const Memory& to, Index offset, std::span<const std::byte> source) override;
  void Assume(const KernelName& kernel, const Specialization& specialization,
              Index group_size) override;
  void Assume(const std::string& name, std::function<bool()> holds) override;
  void NoteFinalResult(const Memory& buffer) override;
  void Interrupt() override;

 private:
  /// What is known of a block of memory that the work uses.
  struct Use {
    bool is_placeholder = false;
    /// The step that allocated a placeholder.
    int step = 0;
    bool is_for_faults = false;
    /// The commands that take it.
    int first = Lifetime::kBeyond;
    int last = Lifetime::kBefore;
    int writes = 0;
    /// How many arrays and cells held it at the start, and how many do at the end.
    int found = 0;
    int left = 0;
    /// It was found in an array or a cell that the work changes, and a command may write to it.
    bool is_overwritten = false;
    /// It holds weights, or what a hoisted command made of them.
    bool is_constant = false;
    /// For a constant: equal in two recordings only if it holds the same values in both.
    std::string contents;
  };

  struct Assumption {
    KernelName kernel;
    Specialization specialization;
    Index group_size;
  };

  int NumberOf(const Memory& memory);
  void Append(Tape::Command command);
  bool IsDead(int number) const { return memories_[number].use_count() == 1; }

  Index BuildKernels(ProgressBar& bar);
  void Hoist(const std::set<const void*>& weights);
  bool CanHoist(const Tape::Command& command);
  /// Marks the results of a hoisted command as constants.
  void NoteResults(const Tape::Command& command);
  Footprint FootprintOf(const Tape::Command& command);
  /// Puts the commands in the order of PlanSideWork. `movable` has the numbers, in order, of the
  /// placement's values.
  void SetWorkAside(const std::vector<int>& movable, Placement& placement);
  /// Gives the placeholders memory. Returns the position in the tape's buffers of each block.
  std::vector<int> Place();
  /// The part of Place for the blocks whose memory can serve others too, at other times.
  void ShareBlocks(const std::vector<int>& movable, const Placement& placement,
                   std::vector<int>& positions);
  int AddBuffer(Tape::Origin origin, const std::shared_ptr<Memory>& memory);
  void Enqueue(bool is_replayable, const std::set<const void*>& weights);

  std::unique_ptr<Tape> tape_;
  /// These two run parallel.
  Journal::Buffers memories_;
  std::vector<Use> uses_;
  std::unordered_map<const Memory*, int> numbers_;
  std::vector<Assumption> assumptions_;
  std::map<std::string, std::function<bool()>> checks_;
  /// The numbers of the buffers that NoteFinalResult was given, for each step.
  std::map<int, std::set<int>> final_results_;
  int step_ = 0;
  bool is_concluded_ = false;
  bool is_enqueued_ = false;
  bool was_interrupted_ = false;
};

}  // namespace caffe
