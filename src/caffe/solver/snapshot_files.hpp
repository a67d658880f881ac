// The pair of files that makes a snapshot: PREFIX_iter_N.caffemodel and PREFIX_iter_N.solverstate,
// with ".h5" after them for HDF5. With `ema_decay`, PREFIX_iter_N_ema.caffemodel goes with them.
// Every function throws FileError, naming the file.
#pragma once

#include <deque>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "caffe/net/graph.hpp"
#include "caffe/proto/caffe.pb.h"
#include "caffe/solver/weight_average.hpp"

namespace caffe {

/// Throws unless a snapshot of the training net `graph` could be written now: the folder must take
/// files, and the format must hold the net and its history.
void CheckSnapshotsWritable(const SolverParameter& settings, const NetGraph& graph);

/// Writes a run's files, and remembers which they are: it deletes and overwrites no others.
class SnapshotWriter {
 public:
  /// `graph` is the training net, and `average` that of its weights. All outlive this.
  SnapshotWriter(const SolverParameter& settings, const NetGraph& graph,
                 const WeightAverage& average)
      : settings_(settings), graph_(graph), average_(average) {}

  /// Writes the parameters of `graph`, and `state` with their file as its `learned_net`. Each file
  /// appears whole and durably, or not at all. However the call ends, a state on disk lies beside
  /// the weights that were written with it; and a write that fails leaves an older pair as it was.
  /// One that succeeds keeps that pair aside, as io::CommitKeepingReplaced does, and is the latest.
  /// Only then are the snapshots beyond `snapshot_keep` deleted.
  void Write(SolverState state);
  /// Writes the weights that tests use as PREFIX_best.caffemodel, or as `snapshot_best_file`.
  /// Another run's is kept aside.
  void WriteBest();
  /// What has been written so far counts as an earlier run's.
  void StartNewRun();

 private:
  /// A file, as it was when this run had written it.
  struct OwnFile {
    explicit OwnFile(const std::string& name);
    bool is_unchanged() const { return OwnFile(path).written == written; }

    std::string path;
    std::filesystem::file_time_type written;
  };

  void WriteTestedWeights(const std::string& path) const;
  void DeleteOldSnapshots();

  const SolverParameter& settings_;
  const NetGraph& graph_;
  const WeightAverage& average_;
  /// The iteration and the files of each, oldest first. One that repeats an earlier run's has none.
  std::deque<std::pair<int, std::vector<OwnFile>>> snapshots_;
  std::optional<OwnFile> best_;
};

/// Reads either format. If the weights now lie beside the file, `learned_net` names them there.
SolverState ReadSolverState(const std::string& path);

}  // namespace caffe
