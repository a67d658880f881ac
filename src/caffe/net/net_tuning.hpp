// Tunes every convolution and matrix product that a net runs.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "caffe/net/net_impl.hpp"
#include "caffe/tuning/result.hpp"

namespace caffe {

struct TuningReport {
  struct Row {
    std::string layer;  ///< The first that runs it.
    std::string task;
    int uses = 0;
    std::optional<tuning::Result> result;
    bool was_searched = false;  ///< In this run.
  };

  std::string device;
  std::string folder;
  bool includes_backward = false;
  std::vector<Row> rows;
  /// A whole pass.
  double untuned_ms = 0;
  double tuned_ms = 0;

  std::string ToString() const;
};

/// Runs the net to learn its tasks, as the plan has them: forward, and for a TRAIN net backward.
/// Then searches for about `seconds` at most, going on from the results that are stored, with a
/// progress bar. `poll` is called between candidates; what it throws ends the search.
///
/// Blobs are overwritten and data layers move on. Parameters and their diffs are put back.
/// Throws Error on the host, or if the results cannot be stored.
TuningReport TuneNet(NetImpl& net, Context ctx, double seconds,
                     const std::function<void()>& poll = {});

}  // namespace caffe
