#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/core/journal.hpp"
#include "caffe/runtime/device.hpp"

namespace caffe {

/// Recorded launches, which a replay enqueues again with no choice made and no argument set. The
/// large buffers are the pool's between replays, so tapes that take turns share their memory.
/// One thread at a time may use a tape.
class Tape {
 public:
  /// Names a step of the recorded work, to go before the message of an error. May be empty.
  using PlaceOfStep = std::function<std::string(int step)>;

  /// Returns false, having launched nothing, unless the arrays and cells that the work reads are in
  /// the formats and states that they were recorded in.
  bool TryReplay();

 private:
  friend class Recording;

  struct Command {
    KernelName kernel;
    Specialization specialization;
    Grid grid;
    Arguments arguments;
    std::string scope;
    int step;
    /// If not empty, the command copies this to its one argument instead.
    std::span<const std::byte> upload = {};
    Index upload_offset = 0;
    /// It reads nothing but weights, and its result is kept until those change.
    bool is_hoisted = false;
    /// As in side_work.hpp.
    QueueRole queue = QueueRole::kMain;
    bool begins_batch = false;
    std::unique_ptr<BoundKernel> bound = nullptr;
    /// The `moves_` at its last launch, unless it has live values, which change by themselves.
    std::optional<std::uint64_t> bound_at = std::nullopt;
  };

  enum class Origin {
    kJournal,  ///< An array or a cell brings it.
    kFixed,    ///< The same at every replay.
    kKept,     ///< The tape's own, unless something still holds what the last replay left in it.
    kPool,     ///< The pool's, and the one of the last replay if that is idle.
    kFaults,
  };

  struct Buffer {
    Origin origin;
    Index bytes;
    /// What the commands' arguments point to.
    std::shared_ptr<Memory> stand_in;
    std::shared_ptr<Memory> kept = nullptr;
    /// For one from the journal that is overwritten: how many of its holders are the work's own.
    int own_holders = 0;
    /// The first step that uses it.
    int step = 0;
  };

  Tape(Device& device, PlaceOfStep place_of) : device_(device), place_of_(std::move(place_of)) {}

  /// Calls `action`, and names the step in its errors.
  template <typename Action>
  decltype(auto) OnBehalfOf(int step, const Action& action) const {
    try {
      return action();
    } catch (Error& error) {
      if (place_of_) error.AddContext(place_of_(step));
      throw;
    }
  }
  std::shared_ptr<Memory> Allocate(Index bytes, int step) const;
  void ReplayAll();
  void Replay(Command& command);

  bool CanOverwrite(const Journal::Buffers& buffers) const;
  void Lease(Journal::Buffers& buffers);
  /// Whether any weight that hoisted commands read has changed since they last ran.
  bool WeightsChanged() const;
  void Upload(const Command& command) const;

  Device& device_;
  PlaceOfStep place_of_;
  Journal journal_;
  std::vector<Command> commands_;
  std::vector<Buffer> buffers_;
  /// How often a buffer has been another than at the replay before.
  std::uint64_t moves_ = 0;
  std::vector<std::pair<const Storage*, std::uint64_t>> weight_versions_;
};

}  // namespace caffe
