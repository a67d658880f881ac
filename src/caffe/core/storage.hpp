#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "caffe/core/context.hpp"
#include "caffe/core/tensor.hpp"

namespace caffe {

/// The values behind one or more Arrays, whose header states the contract of each call.
///
/// The home, on the host, holds all `capacity` elements once it has been asked for any. A replica,
/// on a device or the fast host, holds as many as the shape that it was made for. Writing one
/// replica makes the others stale.
class Storage {
 public:
  enum class Access { kRead, kSnapshot, kWrite, kModify };

  Storage(DataType type, Index capacity);

  Index capacity() const { return capacity_; }
  std::uint64_t version() const { return version_; }
  bool is_zero() const { return state_ == State::kZero; }
  bool is_discarded() const { return state_ == State::kDiscarded; }

  Format FormatAt(const Context& ctx, const Shape& shape) const;
  Tensor Acquire(const Context& ctx, const Shape& shape, Format format, Access access);

  /// Acquires the home, for a program that may keep its address. `access` is kRead or kModify.
  Tensor Lend(const Shape& shape, Access access);
  void RefreshLent();

  /// Takes the values of `source` by sharing its replica, if that is possible.
  bool TryShareBuffer(const Context& ctx, const Storage& source, Index count);
  void SetZero();
  void Discard();
  void Borrow(void* elements);
  void Place(const Context& ctx, const Tensor& place);
  void MarkCurrent(const Tensor& place);

 private:
  enum class State { kZero, kWritten, kDiscarded };
  enum class Loan { kNone, kForReading, kForWriting };

  struct Replica {
    /// Snapshots and other storages hold this pointer too; the buffer is then not written again.
    std::shared_ptr<const Tensor> tensor;
    bool current = false;
    /// Lies where its owner put it, and so is kept when stale and never shared.
    bool placed = false;
  };

  Tensor AcquireHome(const Context& ctx, const Shape& shape, Access access);
  Tensor AcquireReplica(const Context& ctx, const Shape& shape, Format format, Access access);
  Tensor HostView(const Shape& shape);
  void RefreshHost(const Context& ctx);
  /// Brings the present values into `target`.
  void Load(const Context& ctx, const Tensor& target);
  /// The current replica that lost the least in conversions, if any.
  const Replica* Source() const;
  /// Starts a new version with no current copy, and drops the replicas that nobody placed.
  void Invalidate(State state);

  DataType type_;
  Index capacity_;
  State state_ = State::kZero;
  std::atomic<std::uint64_t> version_;
  std::atomic<Loan> loan_ = Loan::kNone;
  std::shared_ptr<Memory> host_;
  bool host_current_ = false;
  /// Whether the values were last written on the host, so that replicas may be roundings of them.
  bool host_is_source_ = false;
  /// The one last written comes first.
  std::vector<Replica> replicas_;
  mutable std::mutex mutex_;
};

}  // namespace caffe
