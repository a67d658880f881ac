#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "caffe/core/replayer.hpp"
#include "caffe/graph/schedule.hpp"
#include "caffe/graph/step_hook.hpp"

namespace caffe::graph {

/// How the steps of a program are named and watched.
struct Surroundings {
  /// By layer. The names outlive the program.
  std::function<std::string_view(int layer)> name_of;
  /// To go before the message of an error; may be empty.
  std::function<std::string(int layer)> place_of;
};

/// A schedule with a place for each of its values. For one thread at a time.
class Program {
 public:
  struct Options {
    /// Values are freed after their last use, and results overwrite such inputs.
    bool frees = true;
    /// That goes for those that were given, too.
    bool frees_given = false;
    /// The parts of a join along the channels are computed in place.
    bool joins_in_place = true;
    /// On a device, a run is recorded, and replayed from then on.
    bool replays = true;
    /// How many states of its arrays a program expects to alternate between.
    size_t variants = 1;
    /// Arrays that no opaque step touches, and whose writing may lag behind later steps.
    std::set<const Array*> may_lag = {};
  };

  /// `given` has the slots of the values that the schedule's goal was given, and `kept` lists those
  /// that the program must leave in theirs.
  Program(const Schedule& schedule, const std::map<Id, Slot>& given, const std::vector<Id>& kept,
          const Options& options, Surroundings surroundings);
  ~Program();

  int num_steps() const { return static_cast<int>(steps_.size()); }
  const Slot& slot(Id id) const { return slots_.at(id); }
  /// The steps that do work on every run.
  std::vector<StepReport> Steps() const;

  /// Runs steps [first, last). With a hook, launch by launch. Returns false if a tape was recorded.
  bool Run(Context& ctx, int first, int last, const StepHook& hook);
  void DropTapes() { replayer_->DropTapes(); }
  /// Empties the slots that its steps fill, but for hoisted ones.
  void Release();

 private:
  struct Instruction {
    std::shared_ptr<const Op> op;
    std::vector<Operands::Input> inputs;
    std::vector<Slot*> results;
    std::vector<Slot*> released;
    std::vector<int> layers;
  };

  struct Hoisted {
    Instruction instruction;
    /// The arrays that it depends on, through other hoisted steps too, and their last versions.
    std::vector<std::pair<const Array*, std::uint64_t>> sources;
  };

  Slot& SlotOf(const Graph& graph, Id id);
  void Hoist(Instruction instruction);
  void MarkProductInputs();
  void JoinInPlace();
  void MarkFinalResults();
  void FindLastUses(const std::vector<const Slot*>& kept);
  void RefreshHoisted(Context& ctx);
  void Execute(Context& ctx, const Instruction& instruction, const StepHook& hook) const;

  Options options_;
  Surroundings surroundings_;
  std::map<Id, Slot> slots_;
  std::vector<Hoisted> hoisted_;
  std::vector<Instruction> steps_;
  std::unique_ptr<Replayer> replayer_;
  bool has_run_ = false;
  /// That of the tuning results when the tapes were recorded.
  std::uint64_t tuning_version_ = 0;
};

}  // namespace caffe::graph
