#include "caffe/core/recording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <future>
#include <utility>

#include "caffe/base/shared_by_key.hpp"
#include "caffe/runtime/parallel_build.hpp"

namespace caffe {
namespace {

/// A tape keeps buffers up to this size, which costs less than leasing them on every replay.
constexpr Index kLargestKeptBuffer = Index{64} << 10;
/// Each batch costs the host four calls, and a larger one keeps its buffers from reuse for longer.
constexpr Index kSideBatchBytes = Index{64} << 20;

using ArgumentKind = Arguments::Kind;

}  // namespace

Recording::Recording(Device& device, Tape::PlaceOfStep place_of)
    : Recorder(device), tape_(new Tape(device, std::move(place_of))) {
  tape_->journal_.Open();
  SetCurrent(this);
}

Recording::~Recording() {
  if (is_enqueued_) return;
  SetCurrent(nullptr);
  tape_->journal_.RollBack(is_concluded_ ? &memories_ : nullptr);
}

int Recording::NumberOf(const Memory& memory) {
  const auto [entry, is_new] = numbers_.try_emplace(&memory, static_cast<int>(uses_.size()));
  if (is_new) {
    memories_.push_back(std::const_pointer_cast<Memory>(memory.shared_from_this()));
    uses_.emplace_back();
  }
  return entry->second;
}

std::shared_ptr<Memory> Recording::Allocate(Index bytes) {
  auto placeholder = std::make_shared<Memory>(&device(), nullptr, bytes);
  const int number = NumberOf(*placeholder);
  uses_[number].is_placeholder = true;
  uses_[number].step = step_;
  return placeholder;
}

void Recording::Append(Tape::Command command) {
  const auto position = static_cast<int>(tape_->commands_.size());
  for (const Arguments::Entry& entry : command.arguments.entries()) {
    if (entry.buffer == nullptr) continue;
    const int number = NumberOf(*entry.buffer);
    Use& use = uses_[number];
    use.first = std::min(use.first, position);
    use.last = position;
    use.writes += entry.kind == ArgumentKind::kWrittenBuffer ? 1 : 0;
    use.is_for_faults = entry.kind == ArgumentKind::kFaultBuffer;
  }
  tape_->commands_.push_back(std::move(command));
}

void Recording::Launch(const KernelName& kernel, const Specialization& specialization,
                       const Grid& grid, const Arguments& arguments, std::string_view scope) {
  Append({kernel, specialization, grid, arguments, std::string(scope), step_});
}

bool Recording::Upload(const Memory& to, Index offset, std::span<const std::byte> source) {
  if (!tape_->journal_.NoteUpload(source)) return false;
  Arguments target(DataType::kFloat);
  target.AddBuffer(&to);
  Append({{}, Specialization(DataType::kFloat), {}, target, {}, step_, source, offset});
  return true;
}

void Recording::Assume(const KernelName& kernel, const Specialization& specialization,
                       Index group_size) {
  assumptions_.push_back({kernel, specialization, group_size});
}

void Recording::NoteFinalResult(const Memory& buffer) {
  final_results_[step_].insert(NumberOf(buffer));
}

void Recording::Interrupt() {
  was_interrupted_ = true;
  Enqueue(false, {});
}

std::unique_ptr<Tape> Recording::Finish(const std::set<const void*>& weights) {
  if (was_interrupted_) return nullptr;
  Enqueue(true, weights);
  return std::move(tape_);
}

void Recording::Assume(const std::string& name, std::function<bool()> holds) {
  checks_.try_emplace(name, std::move(holds));
}

Index Recording::BuildKernels(ProgressBar& bar) {
  std::vector<std::future<bool>> verdicts;
  verdicts.reserve(checks_.size());
  for (const auto& [name, holds] : checks_)
    verdicts.push_back(std::async(std::launch::async, holds));
  std::vector<KernelRequest> requests;
  for (const Assumption& assumed : assumptions_) {
    requests.push_back({&assumed.kernel, &assumed.specialization});
  }
  for (const Tape::Command& command : tape_->commands_) {
    if (command.upload.empty()) requests.push_back({&command.kernel, &command.specialization});
  }
  const Index built = BuildInParallel(device(), requests, bar);
  for (std::future<bool>& verdict : verdicts) {
    if (!verdict.get()) throw WrongAssumption();
  }
  for (const auto& [kernel, specialization, group_size] : assumptions_) {
    if (device().Refusal(kernel, specialization, group_size)) throw WrongAssumption();
  }
  return built;
}

bool Recording::CanHoist(const Tape::Command& command) {
  bool reads_weights = false;
  for (const Arguments::Entry& entry : command.arguments.entries()) {
    if (entry.kind == ArgumentKind::kLiveValue) return false;
    if (entry.buffer == nullptr) continue;
    const int number = NumberOf(*entry.buffer);
    const Use& use = uses_[number];
    const bool is_read = entry.kind == ArgumentKind::kReadBuffer;
    const bool is_own_result = use.is_placeholder && use.writes == 1 && IsDead(number);
    if (!(is_read ? use.is_constant : is_own_result)) return false;
    reads_weights = reads_weights || is_read;
  }
  return reads_weights;
}

void Recording::NoteResults(const Tape::Command& command) {
  const Arguments& arguments = command.arguments;
  std::string launch = fmt::format("{} {} {} {} {}", fmt::ptr(&device()),
                                   command.specialization.ProgramKey(command.kernel.file),
                                   command.kernel.name, command.grid.items, command.grid.group);
  for (const Arguments::Entry& entry : arguments.entries()) {
    const std::span<const std::byte> value = arguments.BytesOf(entry);
    launch.append(reinterpret_cast<const char*>(value.data()), value.size());
    launch += entry.buffer == nullptr ? "," : '(' + uses_[NumberOf(*entry.buffer)].contents + ')';
  }
  int result = 0;
  for (const Arguments::Entry& entry : arguments.entries()) {
    if (entry.buffer == nullptr || entry.kind == ArgumentKind::kReadBuffer) continue;
    Use& use = uses_[NumberOf(*entry.buffer)];
    use.is_constant = true;
    use.contents = fmt::format("{} {} {}", result++, entry.buffer->bytes(), launch);
  }
}

void Recording::Hoist(const std::set<const void*>& weights) {
  tape_->journal_.ForEachUnchanged([&](const Storage& storage, int number) {
    if (!weights.contains(&storage) || uses_[number].writes > 0) return;
    uses_[number].is_constant = true;
    uses_[number].contents += fmt::format("{}@{} ", storage.version(), memories_[number]->id());
    // Many weights may lie in one buffer, and any of them may be the one that a command reads.
    tape_->weight_versions_.emplace_back(&storage, storage.version());
  });
  for (Tape::Command& command : tape_->commands_) {
    command.is_hoisted = CanHoist(command);
    if (command.is_hoisted) NoteResults(command);
  }
}

Footprint Recording::FootprintOf(const Tape::Command& command) {
  const auto results = final_results_.find(command.step);
  Footprint footprint{.may_go_aside = results != final_results_.end() && command.upload.empty() &&
                                      !command.is_hoisted};
  for (const Arguments::Entry& entry : command.arguments.entries()) {
    if (entry.buffer == nullptr) continue;
    const int number = NumberOf(*entry.buffer);
    // Launches of one step may meet in its result, so each step has a number of its own for that.
    const bool is_result = results != final_results_.end() && results->second.contains(number);
    (entry.kind == ArgumentKind::kReadBuffer ? footprint.reads : footprint.writes)
        .push_back(is_result ? -1 - command.step : number);
    if (!is_result) footprint.bytes += entry.buffer->bytes();
  }
  return footprint;
}

void Recording::SetWorkAside(const std::vector<int>& movable, Placement& placement) {
  if (final_results_.empty()) return;
  std::vector<Tape::Command> commands = std::exchange(tape_->commands_, {});
  std::vector<Footprint> footprints;
  footprints.reserve(commands.size());
  for (const Tape::Command& command : commands) footprints.push_back(FootprintOf(command));
  const auto keep = [&](int number, int until) {
    const auto found = std::ranges::lower_bound(movable, number);
    return found == movable.end() || *found != number ||
           placement.TryProlong(static_cast<int>(found - movable.begin()), until);
  };
  for (const Turn& turn : PlanSideWork(footprints, kSideBatchBytes, keep)) {
    Tape::Command& command = tape_->commands_.emplace_back(std::move(commands[turn.launch]));
    command.queue = turn.queue;
    command.begins_batch = turn.begins_batch;
  }
}

int Recording::AddBuffer(Tape::Origin origin, const std::shared_ptr<Memory>& memory) {
  const bool keeps = origin == Tape::Origin::kFixed || origin == Tape::Origin::kKept;
  auto stand_in = std::make_shared<Memory>(&device(), nullptr, memory->bytes());
  stand_in->StandFor(*memory);
  tape_->buffers_.push_back({origin, 0, std::move(stand_in), keeps ? memory : nullptr});
  return static_cast<int>(tape_->buffers_.size()) - 1;
}

std::vector<int> Recording::Place() {
  using Origin = Tape::Origin;
  std::vector<int> positions(uses_.size(), -1);
  std::vector<int> movable;
  std::vector<Lifetime> lifetimes;
  for (int i = 0; i < std::ssize(uses_); ++i) {
    const Use& use = uses_[i];
    const int last = IsDead(i) ? use.last : Lifetime::kBeyond;
    if (use.is_placeholder && use.is_constant) {
      // Tapes of other shapes, and of nets that share the weights, would fill theirs alike.
      const auto shared = SharedByKey<std::shared_ptr<Memory>>(
          use.contents, [&] { return tape_->Allocate(memories_[i]->bytes(), use.step); });
      const std::shared_ptr<Memory> block(shared, shared->get());
      memories_[i]->TakeOver(block);
      positions[i] = AddBuffer(Origin::kFixed, block);
    } else if (use.is_placeholder) {
      movable.push_back(i);
      // One that no command takes has no first.
      const int first = std::min(use.first, std::max(use.last, 0));
      lifetimes.push_back({memories_[i]->bytes(), first, std::max(first, last)});
    } else if (use.found == 0) {
      positions[i] = AddBuffer(use.is_for_faults ? Origin::kFaults : Origin::kFixed, memories_[i]);
    } else {
      positions[i] = AddBuffer(Origin::kJournal, memories_[i]);
      if (memories_[i]->is_pinned() || memories_[i]->device() != &device()) continue;
      if (IsDead(i)) {
        movable.push_back(i);
        lifetimes.push_back({memories_[i]->bytes(), Lifetime::kBefore, last});
      }
      // What others held too was copied before it was written.
      if (use.is_overwritten && memories_[i]->holders() <= use.left) {
        tape_->buffers_.back().own_holders = use.found;
      }
    }
  }
  Placement placement(lifetimes);
  SetWorkAside(movable, placement);
  ShareBlocks(movable, placement, positions);
  return positions;
}

void Recording::ShareBlocks(const std::vector<int>& movable, const Placement& placement,
                            std::vector<int>& positions) {
  using Origin = Tape::Origin;
  Journal::Buffers blocks(placement.buffer_bytes().size());
  std::vector<int> block_positions(blocks.size());
  std::vector<int> block_steps(blocks.size(), Lifetime::kBeyond);
  for (size_t i = 0; i < movable.size(); ++i) {
    const auto block = placement.buffer_of()[i];
    if (!uses_[movable[i]].is_placeholder) {
      blocks[block] = memories_[movable[i]];
      block_positions[block] = positions[movable[i]];
    } else {
      block_steps[block] = std::min(block_steps[block], uses_[movable[i]].step);
    }
  }
  // These come largest first, and so get the pool's best fits.
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (blocks[i] != nullptr) continue;
    const Index bytes = placement.buffer_bytes()[i];
    blocks[i] = tape_->Allocate(bytes, block_steps[i]);
    block_positions[i] =
        AddBuffer(bytes <= kLargestKeptBuffer ? Origin::kKept : Origin::kPool, blocks[i]);
    tape_->buffers_.back().step = block_steps[i];
  }
  for (size_t i = 0; i < movable.size(); ++i) {
    if (!uses_[movable[i]].is_placeholder) continue;
    const std::shared_ptr<Memory>& block = blocks[placement.buffer_of()[i]];
    memories_[movable[i]]->TakeOver(block);
    positions[movable[i]] = block_positions[placement.buffer_of()[i]];
    Tape::Buffer& buffer = tape_->buffers_[positions[movable[i]]];
    buffer.bytes = std::max(buffer.bytes, memories_[movable[i]]->bytes());
    if (buffer.origin == Origin::kJournal) buffer.own_holders = uses_[NumberOf(*block)].found;
  }
}

void Recording::Enqueue(bool is_replayable, const std::set<const void*>& weights) {
  SetCurrent(nullptr);
  ProgressBar bar;
  const bool is_cold = BuildKernels(bar) > 0;
  Journal& journal = tape_->journal_;
  journal.Conclude([this](Memory& memory, bool was_found, bool is_changed) {
    const int number = NumberOf(memory);
    Use& use = uses_[number];
    ++(was_found ? use.found : use.left);
    use.is_overwritten = use.is_overwritten || (was_found && is_changed && use.writes > 0);
    return number;
  });
  is_concluded_ = true;
  // A replay could not hand over a result that the work kept by other means.
  for (int i = 0; i < std::ssize(uses_); ++i) {
    if (uses_[i].is_placeholder && uses_[i].left == 0 && !IsDead(i)) is_replayable = false;
  }
  if (is_replayable) Hoist(weights);
  const std::vector<int> positions = Place();

  std::vector<Tape::Command>& commands = tape_->commands_;
  for (size_t i = 0; i < commands.size(); ++i) {
    Tape::Command& command = commands[i];
    // Some drivers generate a kernel's code at its first launch.
    if (is_cold) {
      bar.Show(0.5 + 0.5 * static_cast<double>(i) / static_cast<double>(commands.size()),
               "starting the kernels of " + command.scope);
    }
    tape_->OnBehalfOf(command.step, [&] {
      if (!command.upload.empty()) return tape_->Upload(command);
      device().Launch(command.kernel, command.specialization, command.grid, command.arguments,
                      command.scope);
    });
    for (Arguments::Entry& entry : command.arguments.entries()) {
      if (entry.buffer == nullptr) continue;
      entry.buffer = tape_->buffers_[positions[NumberOf(*entry.buffer)]].stand_in.get();
    }
  }
  is_enqueued_ = true;
  journal.Renumber(positions);
  journal.Close();
  memories_.clear();
  if (!is_replayable) tape_ = nullptr;
}

}  // namespace caffe
