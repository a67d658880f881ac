#include <algorithm>

#include "caffe/core/parallel.hpp"
#include "caffe/ops/index/take.hpp"

namespace caffe::ops::host {
namespace {

template <typename T>
void CheckIndices(const Picks& picks, const Fault& stray, std::span<const T> indices) {
  const auto rows = static_cast<double>(picks.rows);
  for (const double index : indices) {
    if (!(index >= -rows && index < rows)) stray.Raise(index);
  }
}

/// Calls `visit(in the whole, in the part, size)` for runs that make up some rows of the part.
template <typename T, typename Visit>
void ForEachPickedRun(const Picks& picks, const T* indices, IndexRange rows, const Visit& visit) {
  const Index runs = picks.varies_with_inner ? picks.inner : 1;
  const Index size = picks.inner / runs;
  for (Index row = rows.first; row < rows.last; ++row) {
    const T* const own = indices + (picks.varies_with_outer ? row : row % picks.picks) * runs;
    const Index first = row / picks.picks * picks.rows;
    for (Index run = 0; run < runs; ++run) {
      const auto index = static_cast<Index>(own[run]);
      visit((first + index + (index < 0 ? picks.rows : 0)) * picks.inner + run,
            row * picks.inner + run, size);
    }
  }
}

template <typename T>
T Merged(Merge merge, T old, T value) {
  switch (merge) {
    case Merge::kAdd:
      return old + value;
    case Merge::kMultiply:
      return old * value;
    case Merge::kMax:
      return std::max(old, value);
    case Merge::kMin:
      return std::min(old, value);
    case Merge::kReplace:
      break;
  }
  return value;
}

}  // namespace

void Take(const Picks& picks, const Fault& stray, const Tensor& whole, const Tensor& indices,
          const Tensor& part) {
  WithRealType(part.type(), [&]<typename T>(T) {
    CheckIndices(picks, stray, indices.host<const T>());
    const T* const from = whole.host<const T>().data();
    T* const to = part.host<T>().data();
    ForEachRange(picks.outer * picks.picks, picks.inner, [&](IndexRange rows) {
      ForEachPickedRun(picks, indices.host<const T>().data(), rows,
                       [=](Index source, Index target, Index size) {
                         std::copy_n(from + source, size, to + target);
                       });
    });
  });
}

void Scatter(const Picks& picks, const Fault& stray, Merge merge, const Tensor& part,
             const Tensor& indices, const Tensor& whole) {
  WithRealType(part.type(), [&]<typename T>(T) {
    CheckIndices(picks, stray, indices.host<const T>());
    const T* const from = part.host<const T>().data();
    T* const to = whole.host<T>().data();
    const auto merge_run = [=](Index target, Index source, Index size) {
      for (Index i = 0; i < size; ++i)
        to[target + i] = Merged(merge, to[target + i], from[source + i]);
    };
    ForEachRange(picks.outer, picks.picks * picks.inner, [&](IndexRange outer) {
      ForEachPickedRun(picks, indices.host<const T>().data(),
                       {outer.first * picks.picks, outer.last * picks.picks}, merge_run);
    });
  });
}

}  // namespace caffe::ops::host
