// Reads and writes the entries of an axis that indices name. Tensors are row-major. Indices are
// `real`s, which count from the end if negative; one that is out of range raises a Fault.
#pragma once

#include "caffe/core/context.hpp"

namespace caffe::ops {

/// The whole is outer x rows x inner, and the part outer x picks x inner. The indices have the
/// part's shape, but for the axes along which they are the same.
struct Picks {
  Index outer;
  Index rows;
  Index picks;
  Index inner;
  bool varies_with_outer = false;
  bool varies_with_inner = false;

  /// Kernels receive a `picks_t`.
  void Bind(Arguments& arguments) const;
};

/// How Scatter joins a value with the one that is there. take.cl has the same numbers.
enum class Merge { kReplace, kAdd, kMultiply, kMax, kMin };

/// part[o, p, i] = whole[o, index, i].
void Take(Context& ctx, const Picks& picks, const Tensor& whole, const Tensor& indices,
          const Tensor& part);
/// Merges part[o, p, i] into whole[o, index, i], in the order of p. A device may add in another
/// order, which the indices alone decide.
void Scatter(Context& ctx, const Picks& picks, Merge merge, const Tensor& part,
             const Tensor& indices, const Tensor& whole);

namespace host {
void Take(const Picks& picks, const Fault& stray, const Tensor& whole, const Tensor& indices,
          const Tensor& part);
void Scatter(const Picks& picks, const Fault& stray, Merge merge, const Tensor& part,
             const Tensor& indices, const Tensor& whole);
}  // namespace host

}  // namespace caffe::ops
