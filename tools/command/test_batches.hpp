#pragma once

#include <utility>
#include <vector>

#include "caffe/net/net_impl.hpp"
#include "caffe/solver/scores.hpp"

namespace caffe::tools {

/// The batches that a test of a float net runs.
class TestBatches {
 public:
  TestBatches(NetImpl& net, Index count) : net_(net), whole_batches_(count) {}

  /// Instead of that count, as many as give each sample the same weight. If the net's data has no
  /// end that its layers agree on, only logs why.
  ///
  /// The samples that do not fill a batch make a short one. For a net that cannot take that, they
  /// are repeated in turn, over as many whole batches as bring each up equally often.
  void CoverTestSetOnce();

  Index count() const { return whole_batches_ + last_batches_; }
  /// Runs a batch, adds it to `evaluation`, and returns its scores.
  std::vector<Score> RunNext(Evaluation& evaluation);

 private:
  void ReadLastSamples(Context& ctx);
  /// Fills the data layers' tops with the last samples, from number `first` on and round again.
  void RepeatLastSamples(Index first) const;

  NetImpl& net_;
  Index whole_batches_;
  Index last_batches_ = 0;
  Index done_ = 0;

  Index batch_size_ = 0;
  /// How many samples do not fill a batch.
  Index rest_ = 0;
  bool repeats_rest_ = false;
  /// Each top of a data layer, with its values for those samples.
  std::vector<std::pair<Variable*, std::vector<float>>> last_samples_;
};

}  // namespace caffe::tools
