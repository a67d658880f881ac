// A recurrence on a device, with the cells in the epilogue of each step's product.
//
// On NVIDIA's matrix units one launch takes many steps. Its work-groups keep the weights on the
// chip and wait for each other, so no two such launches may share a device at one time.
#pragma once

#include <optional>

#include "caffe/ops/recurrent/sequence_tiling.hpp"

namespace caffe::ops {

/// One sweep over a recurrence that is not empty. The context and the recurrence must outlive it.
class FusedRecurrence {
 public:
  FusedRecurrence(const Context& ctx, const Recurrence& recurrence, Sweep sweep,
                  const SequenceTiling& tiling);

  /// With the best tiling that the driver builds, unless separate products would be faster.
  static std::optional<FusedRecurrence> IfFaster(const Context& ctx, const Recurrence& recurrence,
                                                 Sweep sweep);

  /// Recur and RecurGradient, each for its own Sweep.
  void Forward(const Trajectory& trajectory) const;
  void Backward(const Trajectory& trajectory, const Tensor& dh, const Tensor& dz,
                const GradientsOfC& dc = {}) const;

 private:
  /// Calls `launch` with the grid and the shared arguments of each launch.
  /// `seed` is the first step's mail; no tensor means zeros.
  template <typename Launch>
  void ForEachLaunch(const Tensor& seed, Launch launch) const;

  Tensor PackWeights() const;
  Specialization SpecializeOperands() const;
  /// `paired` says that two units' elements can be moved as one.
  Specialization SpecializeSweep(bool paired) const;

  const Context& ctx_;
  const Recurrence& recurrence_;
  Sweep sweep_;
  SequenceTiling tiling_;
};

}  // namespace caffe::ops
