// How the ranks of a parallel run talk. A transport supplies one operation, Swap; the collective
// operations are built on it here, so that their results do not depend on the transport.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "caffe/base/data_type.hpp"
#include "caffe/base/error.hpp"

namespace caffe {

/// A rank cannot go on because of another one.
using PeerError = FormattedError<struct PeerKind>;

/// One rank's end. All ranks make the same calls in the same order, each from one thread at a time.
/// Every call throws PeerError if the transport finds that another rank has ended, and ConfigError
/// if one is out of step.
class Communicator {
 public:
  using Bytes = std::span<std::byte>;

  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  int rank() const { return rank_; }
  int size() const { return size_; }
  /// The same among the ranks on this machine.
  int local_rank() const { return local_rank_; }
  int local_size() const { return local_size_; }

  /// What each rank gave, by rank.
  std::vector<std::string> AllGather(std::string own);
  /// Gives every rank the bytes of rank 0.
  void Broadcast(Bytes bytes);
  /// What rank 0 gave.
  std::string FromRoot(std::string text);

  /// Replaces `values` with their mean over the ranks. Each element is summed by one rank, in the
  /// order of the ranks, and copied to the others: all get the same bits, and so does the next run.
  virtual void Average(Bytes values, DataType type);

  /// Gives up for good, so that no rank waits for this one. A call in progress throws, and so does
  /// every later one. Any thread may call it.
  virtual void Abandon() = 0;

 protected:
  /// `machines` has a number for each rank, which is equal for ranks on one machine.
  Communicator(int rank, const std::vector<int>& machines);

  /// Sends `outgoing[r]` to each other rank r, and fills `incoming[r]` from it. Nothing travels for
  /// an empty span, and those for this rank are empty.
  virtual void Swap(std::span<const Bytes> outgoing, std::span<const Bytes> incoming) = 0;

  /// The part of `values` that member `index` of `count` sums.
  static Bytes ShareOf(Bytes values, int index, int count);
  static ConfigError OutOfStep(int peer);
  static PeerError Abandoned(int peer);

 private:
  /// Ranks, in an order that all of them agree on.
  using Group = std::vector<int>;

  void AverageWithin(std::span<const Group> levels, Bytes values, DataType type);

  int rank_;
  int size_;
  int local_rank_ = 0;
  int local_size_ = 0;
  /// The groups that this rank averages with, one after another. If the machines have equally many
  /// ranks, those are its own machine's and then its counterparts on the others, so that a machine
  /// sends its gradients over the network once and not once for each rank.
  std::vector<Group> levels_;
  std::vector<std::byte> received_;
};

}  // namespace caffe
