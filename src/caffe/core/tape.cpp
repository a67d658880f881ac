#include "caffe/core/tape.hpp"

#include <algorithm>

namespace caffe {

bool Tape::TryReplay() {
  Journal::Buffers buffers(buffers_.size());
  if (!journal_.Match(buffers)) return false;
  journal_.ReleaseOverwritten();
  if (!CanOverwrite(buffers)) return false;
  Lease(buffers);

  const bool runs_hoisted = WeightsChanged();
  for (Command& command : commands_) {
    if (!command.is_hoisted || runs_hoisted) OnBehalfOf(command.step, [&] { Replay(command); });
  }
  for (auto& [storage, version] : weight_versions_) version = storage->version();
  journal_.Apply(buffers);
  return true;
}

void Tape::Replay(Command& command) {
  if (!command.upload.empty()) return Upload(command);
  if (command.bound == nullptr) {
    command.bound =
        device_.Bind(command.kernel, command.specialization, command.grid, command.scope);
  }
  command.bound->Launch(command.arguments);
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
    if (buffer.origin == Origin::kFaults) {
      buffer.stand_in->StandFor(device_.LeaseFaultBuffer());
      continue;
    }
    if (buffers[i] == nullptr) buffers[i] = Allocate(buffer.bytes, buffer.step);
    if (buffer.origin == Origin::kKept) buffer.kept = buffers[i];
    buffer.stand_in->StandFor(*buffers[i]);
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
