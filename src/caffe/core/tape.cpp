#include "caffe/core/tape.hpp"

#include <algorithm>

namespace caffe {

bool Tape::TryReplay() {
  Journal::Buffers buffers(buffers_.size());
  if (!journal_.Match(buffers)) return false;
  journal_.ReleaseOverwritten();
  if (!CanOverwrite(buffers)) return false;
  Lease(buffers);

  ReplayAll();
  for (auto& [storage, version] : weight_versions_) version = storage->version();
  journal_.Apply(buffers);
  return true;
}

void Tape::ReplayAll() {
  const bool runs_hoisted = WeightsChanged();
  bool has_side_work = false;
  const auto await_side_work = [&] {
    if (std::exchange(has_side_work, false)) device_.AwaitOtherQueue(QueueRole::kMain);
  };
  try {
    for (Command& command : commands_) {
      if (command.begins_batch) {
        await_side_work();
        device_.AwaitOtherQueue(QueueRole::kSide);
        has_side_work = true;
      }
      if (!command.is_hoisted || runs_hoisted) OnBehalfOf(command.step, [&] { Replay(command); });
    }
  } catch (const Error&) {
    await_side_work();  // The buffers are about to go back to the pool.
    throw;
  }
  await_side_work();
}

void Tape::Replay(Command& command) {
  if (!command.upload.empty()) return Upload(command);
  if (command.bound == nullptr) {
    command.bound = device_.Bind(command.kernel, command.specialization, command.grid,
                                 command.scope, command.queue);
  }
  const bool is_as_before = command.bound_at == moves_;
  command.bound->Launch(command.arguments, is_as_before);
  if (!is_as_before && std::ranges::count(command.arguments.entries(), Arguments::Kind::kLiveValue,
                                          &Arguments::Entry::kind) == 0) {
    command.bound_at = moves_;
  }
}

std::shared_ptr<Memory> Tape::Allocate(Index bytes, int step) const {
  return OnBehalfOf(step, [&] { return device_.Allocate(bytes); });
}

bool Tape::CanOverwrite(const Journal::Buffers& buffers) const {
  for (size_t i = 0; i < buffers_.size(); ++i) {
    const Buffer& wanted = buffers_[i];
    if (wanted.own_holders == 0) continue;
    const Memory& found = *buffers[i];
    if (found.holders() != wanted.own_holders || found.is_pinned() ||
        found.bytes() < wanted.bytes) {
      return false;
    }
  }
  return true;
}

void Tape::Lease(Journal::Buffers& buffers) {
  // All that can be had again come first, so that no new one takes another's.
  for (size_t i = 0; i < buffers_.size(); ++i) {
    Buffer& buffer = buffers_[i];
    if (buffer.origin == Origin::kPool) buffers[i] = device_.Reclaim(buffer.stand_in->id());
    if (buffer.origin == Origin::kKept && buffer.kept.use_count() > 1) buffer.kept = nullptr;
    if (buffer.kept != nullptr) buffers[i] = buffer.kept;
  }
  for (size_t i = 0; i < buffers_.size(); ++i) {
    Buffer& buffer = buffers_[i];
    const bool is_for_faults = buffer.origin == Origin::kFaults;
    if (buffers[i] == nullptr && !is_for_faults) buffers[i] = Allocate(buffer.bytes, buffer.step);
    if (buffer.origin == Origin::kKept) buffer.kept = buffers[i];
    const Memory& memory = is_for_faults ? device_.LeaseFaultBuffer() : *buffers[i];
    if (buffer.stand_in->id() != memory.id()) ++moves_;
    buffer.stand_in->StandFor(memory);
  }
}

bool Tape::WeightsChanged() const {
  return std::ranges::any_of(weight_versions_, [](const auto& weights) {
    return weights.first->version() != weights.second;
  });
}

void Tape::Upload(const Command& command) const {
  device_.Write(*command.arguments.entries().front().buffer, command.upload_offset, command.upload);
}

}  // namespace caffe
