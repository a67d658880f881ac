#include "caffe/ops/affinity/malis.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <exception>
#include <limits>
#include <map>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/ops/affinity/disjoint_sets.hpp"

namespace caffe::ops {
namespace {

/// Along z, y and x.
using VoxelStep = std::array<Index, 3>;

template <typename T>
std::vector<VoxelStep> ReadVoxelSteps(const Tensor& offsets, Index count) {
  std::vector<VoxelStep> steps(count);
  if (!offsets) {
    for (Index e = 0; e < count; ++e) steps[e][3 - count + e] = 1;
    return steps;
  }
  for (Index i = 0; i < offsets.count(); ++i) {
    const double value = offsets.host<const T>()[i];
    if (value != std::trunc(value) || std::abs(value) > INT32_MAX) {
      throw ConfigError("the offsets hold {}, but must be whole numbers of voxels", value);
    }
    steps[i / 3][i % 3] = static_cast<Index>(value);
  }
  return steps;
}

/// An edge within the volume: its entry among a sample's affinities, and its two voxels.
struct VoxelEdge {
  std::int32_t entry;
  std::int32_t from;
  std::int32_t to;
};

std::vector<VoxelEdge> EdgesWithin(const Shape& space, const std::vector<VoxelStep>& steps) {
  const Shape extents = Shape{1, 1, 1}.Axes(space.rank(), 3).Append(space);
  const Index voxels = extents.count();
  std::vector<VoxelEdge> edges;
  for (Index e = 0; e < std::ssize(steps); ++e) {
    const VoxelStep& step = steps[e];
    const auto first = [&](int axis) { return std::max<Index>(-step[axis], 0); };
    const auto last = [&](int axis) { return extents[axis] - std::max<Index>(step[axis], 0); };
    const auto voxel = [&](Index z, Index y, Index x) {
      return static_cast<std::int32_t>((z * extents[1] + y) * extents[2] + x);
    };
    for (Index z = first(0); z < last(0); ++z) {
      for (Index y = first(1); y < last(1); ++y) {
        for (Index x = first(2); x < last(2); ++x) {
          edges.push_back({static_cast<std::int32_t>(e * voxels + voxel(z, y, x)), voxel(z, y, x),
                           voxel(z + step[0], y + step[1], x + step[2])});
        }
      }
    }
  }
  return edges;
}

/// Pairs of labelled voxels.
struct LabelPairs {
  Index equal = 0;
  Index different = 0;
};

/// How often each label occurs in a set of voxels.
class LabelCensus {
 public:
  /// Returns the pairs that the new voxel makes with those before it.
  LabelPairs Add(double label) { return label == 0 ? LabelPairs() : Add(label, 1); }

  /// Empties `other` into this set. Returns the pairs with a voxel in each.
  LabelPairs Absorb(LabelCensus& other) {
    if (counts_.size() < other.counts_.size()) std::swap(*this, other);
    const Index all = total_ * std::exchange(other.total_, 0);
    Index equal = 0;
    for (const auto& [label, count] : std::exchange(other.counts_, {})) {
      equal += Add(label, count).equal;
    }
    return {equal, all - equal};
  }

 private:
  LabelPairs Add(double label, Index count) {
    Index& alike = counts_[label];
    const LabelPairs pairs{alike * count, (total_ - alike) * count};
    alike += count;
    total_ += count;
    return pairs;
  }

  std::map<double, Index> counts_;
  Index total_ = 0;
};

/// One pass over one sample.
template <typename T>
struct MalisPass {
  bool is_positive;
  std::span<const T> predicted;
  std::span<const T> truth;
  std::span<const T> labels;

  /// Returns the pass's loss, and sets the entries of `gradient` that are not zero.
  double Run(const std::vector<VoxelEdge>& edges, std::span<T> gradient) const {
    const auto is_nan = [](T value) { return std::isnan(value); };
    for (const std::span<const T> values : {predicted, truth, labels}) {
      if (std::ranges::none_of(values, is_nan)) continue;
      std::ranges::fill(gradient, std::numeric_limits<T>::quiet_NaN());
      return std::numeric_limits<double>::quiet_NaN();
    }

    std::vector<LabelCensus> censuses(labels.size());
    LabelCensus whole;
    double pairs = 0;
    for (size_t voxel = 0; voxel < labels.size(); ++voxel) {
      censuses[voxel].Add(std::trunc(labels[voxel]));
      pairs += Counted(whole.Add(std::trunc(labels[voxel])));
    }
    if (pairs == 0) return 0;

    DisjointSets sets(std::ssize(labels));
    double loss = 0;
    for (const auto& [weight, edge] : StrongestFirst(edges)) {
      const auto [kept, absorbed] = sets.Join(edge.from, edge.to);
      if (kept == absorbed) continue;
      const double share = Counted(censuses[kept].Absorb(censuses[absorbed])) / pairs;
      const double error = is_positive ? weight - 1.0 : weight;
      loss += share * error * error;
      gradient[edge.entry] = static_cast<T>(share * error);
    }
    return loss;
  }

  double Counted(const LabelPairs& pairs) const {
    return static_cast<double>(is_positive ? pairs.equal : pairs.different);
  }

  std::vector<std::pair<T, VoxelEdge>> StrongestFirst(const std::vector<VoxelEdge>& edges) const {
    std::vector<std::pair<T, VoxelEdge>> weighted;
    weighted.reserve(edges.size());
    for (const VoxelEdge& edge : edges) {
      const auto [least, most] = std::minmax(predicted[edge.entry], truth[edge.entry]);
      weighted.emplace_back(is_positive ? least : most, edge);
    }
    std::stable_sort(weighted.begin(), weighted.end(),
                     [](const auto& one, const auto& other) { return one.first > other.first; });
    return weighted;
  }
};

template <typename T>
void MeasureMalis(const MalisInputs& inputs, T& loss, std::span<T> gradient) {
  const Shape& shape = inputs.predicted.shape();
  const Index entries = shape.count(1);
  const Index voxels = shape.count(2);
  const Index label_channels = inputs.labels.shape()[1];
  const std::vector<VoxelEdge> edges =
      EdgesWithin(shape.Axes(2, shape.rank()), ReadVoxelSteps<T>(inputs.offsets, shape[1]));
  const auto predicted = inputs.predicted.host<const T>();
  const auto truth = inputs.truth.host<const T>();
  const auto labels = inputs.labels.host<const T>();

  // The negative passes of all samples, then the positive ones.
  const Index passes = 2 * shape[0];
  std::vector<double> losses(passes);
  std::vector<T> gradients(passes * entries);
  std::vector<std::exception_ptr> errors(passes);  // None may leave an OpenMP loop.
#pragma omp parallel for schedule(dynamic)
  for (Index i = 0; i < passes; ++i) {
    const bool is_positive = i >= shape[0];
    const Index sample = i % shape[0];
    const Index channel = sample * label_channels + (is_positive ? label_channels - 1 : 0);
    const MalisPass<T> pass{is_positive, predicted.subspan(sample * entries, entries),
                            truth.subspan(sample * entries, entries),
                            labels.subspan(channel * voxels, voxels)};
    try {
      losses[i] = pass.Run(edges, std::span(gradients).subspan(i * entries, entries));
    } catch (...) {
      errors[i] = std::current_exception();
    }
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  loss = static_cast<T>(std::accumulate(losses.begin(), losses.end(), 0.0) /
                        static_cast<double>(std::max<Index>(passes, 1)));
  for (size_t i = 0; i < gradient.size(); ++i) {
    gradient[i] = (gradients[i] + gradients[gradient.size() + i]) / 2;
  }
}

}  // namespace

void MalisLoss(const MalisInputs& inputs, const Tensor& loss, const Tensor& gradient) {
  WithRealType(loss.type(),
               [&]<typename T>(T) { MeasureMalis(inputs, loss.host<T>()[0], gradient.host<T>()); });
}

void ScaleMalisGradient(const Tensor& gradient, const Tensor& dy, double weight, const Tensor& dx) {
  WithRealType(dx.type(), [&]<typename T>(T) {
    const auto factor = static_cast<T>(dy.host<const T>()[0] / weight);
    std::ranges::transform(gradient.host<const T>(), dx.host<T>().begin(),
                           [&](T value) { return value * factor; });
  });
}

}  // namespace caffe::ops
