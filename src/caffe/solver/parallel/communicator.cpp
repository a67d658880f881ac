#include "caffe/solver/parallel/communicator.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>

#include "caffe/ops/update/mean_of_arrays.hpp"

namespace caffe {

Communicator::Communicator(int rank, const std::vector<int>& machines)
    : rank_(rank), size_(static_cast<int>(machines.size())) {
  std::map<int, Group> by_machine;
  for (int peer = 0; peer < size_; ++peer) by_machine[machines[peer]].push_back(peer);
  const Group neighbours = by_machine[machines[rank]];
  local_rank_ = static_cast<int>(std::ranges::find(neighbours, rank) - neighbours.begin());
  local_size_ = static_cast<int>(neighbours.size());

  const bool is_even = std::ranges::all_of(
      by_machine, [&](const auto& machine) { return machine.second.size() == neighbours.size(); });
  if (is_even && 1 < local_size_ && local_size_ < size_) {
    levels_ = {neighbours, {}};
    for (const auto& [machine, ranks] : by_machine) levels_.back().push_back(ranks[local_rank_]);
  } else {
    levels_.emplace_back(size_);
    std::iota(levels_.back().begin(), levels_.back().end(), 0);
  }
}

std::vector<std::string> Communicator::AllGather(std::string own) {
  std::vector<Bytes> outgoing(size_);
  std::vector<Bytes> incoming(size_);
  const auto swap_with_all = [&](const auto& bytes_of_rank) {
    for (int peer = 0; peer < size_; ++peer) {
      if (peer == rank_) continue;
      outgoing[peer] = bytes_of_rank(rank_);
      incoming[peer] = bytes_of_rank(peer);
    }
    Swap(outgoing, incoming);
  };
  std::vector<std::uint64_t> sizes(size_, own.size());
  swap_with_all([&](int rank) { return std::as_writable_bytes(std::span(&sizes[rank], 1)); });
  std::vector<std::string> texts;
  texts.reserve(size_);
  for (const std::uint64_t size : sizes) texts.emplace_back(size, '\0');
  texts[rank_] = std::move(own);
  swap_with_all([&](int rank) { return std::as_writable_bytes(std::span(texts[rank])); });
  return texts;
}

void Communicator::Broadcast(Bytes bytes) {
  std::vector<Bytes> outgoing(size_);
  std::vector<Bytes> incoming(size_);
  if (rank_ == 0) {
    std::fill(outgoing.begin() + 1, outgoing.end(), bytes);
  } else {
    incoming.front() = bytes;
  }
  Swap(outgoing, incoming);
}

std::string Communicator::FromRoot(std::string text) {
  return std::move(AllGather(rank_ == 0 ? std::move(text) : "").front());
}

void Communicator::Average(Bytes values, DataType type) { AverageWithin(levels_, values, type); }

void Communicator::AverageWithin(std::span<const Group> levels, Bytes values, DataType type) {
  if (levels.empty()) return;
  const Group& group = levels.front();
  const int count = static_cast<int>(group.size());
  const int place = static_cast<int>(std::ranges::find(group, rank_) - group.begin());
  const Bytes own = ShareOf(values, place, count);
  received_.resize(std::max(received_.size(), own.size() * count));

  std::vector<Bytes> their_shares(size_);
  std::vector<Bytes> their_terms(size_);
  std::vector<Bytes> own_for_each(size_);
  std::vector<std::byte*> terms(count, own.data());
  for (int i = 0; i < count; ++i) {
    if (i == place) continue;
    their_shares[group[i]] = ShareOf(values, i, count);
    their_terms[group[i]] = Bytes(received_).subspan(i * own.size(), own.size());
    own_for_each[group[i]] = own;
    terms[i] = their_terms[group[i]].data();
  }
  Swap(their_shares, their_terms);
  ops::MeanOfArrays(std::ssize(own) / SizeOf(type), {terms, type}, {{&terms[place], 1}, type});
  AverageWithin(levels.subspan(1), own, type);
  Swap(own_for_each, their_shares);
}

Communicator::Bytes Communicator::ShareOf(Bytes values, int index, int count) {
  constexpr Index kCacheLine = 64;
  const Index share = RoundUp(CeilDiv(std::ssize(values), count), kCacheLine);
  const Index first = std::min(index * share, std::ssize(values));
  return values.subspan(first, std::min(share, std::ssize(values) - first));
}

ConfigError Communicator::OutOfStep(int peer) {
  return ConfigError(
      "rank {} is out of step with this one. All ranks must make the same calls of their solvers",
      peer);
}

PeerError Communicator::Abandoned(int peer) {
  return PeerError(
      "rank {} has failed or ended, so training cannot go on. The last snapshot stands", peer);
}

}  // namespace caffe
