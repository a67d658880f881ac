#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "caffe/core/context.hpp"
#include "caffe/core/tensor.hpp"

namespace caffe {

enum class Borrower;
class Loans;
class Storage;

/// A blob's data or its diff: logical values that can be had as a Tensor in any place and format.
///
/// The values live in a Storage, which arrays may share. It keeps a replica for each format asked
/// for and converts from the one last written, so a layer states the format it wants by asking for
/// it, and neighbours that agree pay nothing. Values read as zero until written. On the plain host
/// every format means row-major Dtype, at an address that changes only when the array outgrows it:
/// the array's home. The fast host has replicas, as a device does.
///
/// Two arrays can be one (an in-place layer): take every `Read` in a statement before any `Write`.
/// Not thread-safe, but for concurrent reads.
class Array {
 public:
  explicit Array(DataType type);

  const Shape& shape() const { return shape_; }
  Index count() const { return count_; }
  /// The type that the host sees.
  DataType type() const { return type_; }
  /// Keeps the values, in row-major order, unless the count exceeds any so far.
  void Reshape(const Shape& shape);

  /// The format last written where `ctx` runs, else row-major Dtype. Free to read; an element-wise
  /// layer passes it on to its top.
  Format format(const Context& ctx) const;

  Tensor Read(const Context& ctx, Format format) const;
  /// For replacing every element; the contents are undefined, unless this array was just read in
  /// the same format and is not held by a Snapshot or a CopyFrom.
  Tensor Write(const Context& ctx, Format format);
  /// For reading and writing.
  Tensor Modify(const Context& ctx, Format format);
  /// For adding to: a Write if the values are known to be zero, else a Modify.
  Destination Accumulate(const Context& ctx, Format format);
  /// A Read that keeps its values when the array is written later. A replica is not copied.
  Tensor Snapshot(const Context& ctx, Format format) const;

  /// The same, in row-major Dtype.
  Tensor Read(const Context& ctx) const { return Read(ctx, RowMajor(type_)); }
  Tensor Write(const Context& ctx) { return Write(ctx, RowMajor(type_)); }
  Tensor Modify(const Context& ctx) { return Modify(ctx, RowMajor(type_)); }
  Destination Accumulate(const Context& ctx) { return Accumulate(ctx, RowMajor(type_)); }
  Tensor Snapshot(const Context& ctx) const { return Snapshot(ctx, RowMajor(type_)); }

  Tensor ReadHost() const { return Read(Context::Host(type_)); }
  Tensor WriteHost() { return Write(Context::Host(type_)); }
  Tensor ModifyHost() { return Modify(Context::Host(type_)); }

  /// For integers that Dtype cannot hold. Every other reader sees them rounded, but ReadExact gives
  /// them back for as long as those roundings stand.
  void WriteExact(std::span<const double> values);
  std::vector<double> ReadExact() const;

  /// ReadHost and ModifyHost, for a program that may keep the address.
  Tensor LendForReading() const;
  Tensor LendForWriting();
  /// Those of the present storage, where any other borrower opens its own.
  std::shared_ptr<Loans> loans() const;
  /// Brings the values to a home that is lent to that borrower. One that was lent for writing then
  /// counts as written, as its holder may change it at any time.
  void RefreshLent(Borrower borrower);

  /// Takes the values of an array of the same count. The two share a replica, if there is one,
  /// until either is written.
  void CopyFrom(const Context& ctx, const Array& source);

  /// Takes `values`, a dense tensor of the same count that nobody will write again. As with
  /// CopyFrom, nothing is copied if it can be a replica.
  void Adopt(const Context& ctx, const Tensor& values);

  /// Launches nothing: the zeros appear on a device when somebody reads them.
  void SetZero();
  /// Whether the values are known to be zero: never written, or not since SetZero.
  bool is_zero() const;

  /// Changes whenever the values may have, and never repeats in any array: the key for anything
  /// derived from them.
  std::uint64_t version() const;

  /// Uses the storage of `other`, which has the same count, from now on.
  void Share(const Array& other);
  bool SharesWith(const Array& other) const { return storage_ == other.storage_; }
  /// Equal for arrays that share.
  const void* identity() const { return storage_.get(); }

  /// Gives the values up and their replicas back. Reading is an error until the next Write
  /// or SetZero.
  void Discard();
  bool is_discarded() const;

  /// Takes `elements`, the caller's count() values on the host, as the values and as their place.
  void Borrow(void* elements);

  /// Makes `place`, a device tensor of this shape, the replica in its format, with the present
  /// values. This lets many arrays lie in one buffer.
  void Place(const Context& ctx, const Tensor& place);
  /// Declares that the replica at `place` was written together with the last Write or Modify.
  void MarkCurrent(const Tensor& place);

 private:
  void Use(std::shared_ptr<Storage> storage);

  DataType type_;
  Shape shape_;
  Index count_ = 0;
  std::shared_ptr<Storage> storage_;
};

}  // namespace caffe
