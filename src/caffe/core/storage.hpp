#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "caffe/core/context.hpp"
#include "caffe/core/loans.hpp"
#include "caffe/core/tensor.hpp"

namespace caffe {

class Journal;

/// The values behind one or more Arrays, whose header states the contract of each call.
///
/// The home, on the host, holds all `capacity` elements once it has been asked for any. A replica,
/// on a device or the fast host, holds as many as the shape that it was made for. Writing one
/// replica makes the others stale.
class Storage : public std::enable_shared_from_this<Storage> {
 public:
  enum class Access { kRead, kSnapshot, kWrite, kModify };

  Storage(DataType type, Index capacity);

  Index capacity() const { return capacity_; }
  std::uint64_t version() const { return version_; }
  bool is_zero();
  bool is_discarded();

  Format FormatAt(const Context& ctx, const Shape& shape);
  Tensor Acquire(const Context& ctx, const Shape& shape, Format format, Access access);

  /// Acquires the home, for a program that may keep its address. `access` is kRead or kModify.
  Tensor Lend(const Shape& shape, Access access);
  Loans& loans() { return loans_; }
  void RefreshLent(Borrower borrower);

  /// Takes the values of `source` by sharing its replica, if that is possible.
  bool TryShareBuffer(const Context& ctx, Storage& source, Index count);
  /// Makes `values` the only replica, if that is possible.
  bool TryAdopt(const Tensor& values);
  void SetZero();
  void Discard();
  void Borrow(void* elements);
  void Place(const Context& ctx, const Tensor& place);
  void MarkCurrent(const Tensor& place);
  /// Called when an array takes another storage.
  void NoteDeparture();

  /// What Array::WriteExact had to round. Whoever writes or reads the values may call these.
  std::span<const double> unrounded() const { return unrounded_; }
  void set_unrounded(std::span<const double> all) { unrounded_.assign(all.begin(), all.end()); }

  /// For a Cell, which holds one tensor as it is, or none. Held gives nothing after Discard.
  void Hold(const Tensor& tensor);
  std::optional<Tensor> Held();

 private:
  friend class Journal;

  enum class State { kZero, kWritten, kDiscarded };

  struct Replica {
    /// Holds its memory. While another does too, the buffer is not written again.
    Tensor tensor;
    bool current = false;
    /// Lies where its owner put it, and so is kept when stale and never shared.
    bool placed = false;
  };

  /// Locks the storage, and shows it to the thread's recording. `overwrites` says that the values
  /// will not be looked at.
  std::unique_lock<std::mutex> Lock(bool overwrites = false);
  Tensor AcquireHome(const Context& ctx, const Shape& shape, Access access);
  Tensor AcquireReplica(const Context& ctx, const Shape& shape, Format format, Access access);
  Tensor HostView(const Shape& shape);
  /// Whether a recorded read would go through the host.
  bool NeedsDownload(const Context& ctx, const Shape& shape);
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
  Loans loans_;
  std::shared_ptr<Memory> host_;
  bool host_current_ = false;
  /// Whether the values were last written on the host, so that replicas may be roundings of them.
  bool host_is_source_ = false;
  /// The one last written comes first.
  std::vector<Replica> replicas_;
  std::vector<double> unrounded_;
  std::atomic<std::uint64_t> departures_ = 0;
  /// That of a recording which has touched the storage, and whose launches are still to come.
  const Journal* claimed_by_ = nullptr;
  std::mutex mutex_;
};

}  // namespace caffe
