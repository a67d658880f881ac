#pragma once

#include <span>
#include <string>
#include <vector>

#include "caffe/net/net_impl.hpp"
#include "caffe/net/unfilled_layers.hpp"

namespace caffe {

/// As in the `weights` of a solver: each entry names files, with commas between them.
using WeightsLists = google::protobuf::RepeatedPtrField<std::string>;

/// Loads files into a solver's nets, and answers for the layers that get no weights. The training
/// net may start from its fillers. A test net's layer needs a namesake there, or a file.
class SolverWeights {
 public:
  /// The training net comes first. They outlive this.
  explicit SolverWeights(std::span<NetImpl* const> nets);

  /// Loads the files of `lists`, and warns of what they leave.
  void Start(const WeightsLists& lists);
  /// Throws ConfigError if a test net has a layer that is left to chance, even after the files of
  /// `reserve`. From then on Resume does so for the training net.
  void RefuseUnfilled(const WeightsLists& reserve);
  /// Loads a snapshot's weights into the training net.
  void Resume(const std::string& path) const;

 private:
  void Load(const WeightsLists& lists);
  void JudgeTestNets() const;

  std::vector<FilledParams> nets_;
  Unfilled response_ = Unfilled::kWarn;
};

}  // namespace caffe
