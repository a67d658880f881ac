#include "caffe/solver/snapshot_files.hpp"

#include <glog/logging.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <set>
#include <utility>
#include <vector>

#include "caffe/base/atomic_file.hpp"
#include "caffe/base/error.hpp"
#include "caffe/config.hpp"
#include "caffe/io/file_contents.hpp"
#include "caffe/io/hdf5.hpp"
#include "caffe/io/proto_files.hpp"
#include "caffe/io/replaced_files.hpp"
#include "caffe/io/safetensors.hpp"
#include "caffe/io/weights.hpp"
#include "caffe/net/trained_weights.hpp"
#include "caffe/solver/latest_snapshot.hpp"
#include "caffe/solver/solver_settings.hpp"

namespace caffe {
namespace {

/// The HDF5 dataset with the fields that Caffe 1.0 does not have, as the text of a SolverState.
constexpr const char* kExactResumeDataset = "exact_resume";

struct SnapshotPaths {
  std::string weights;
  std::string state;
  std::string average;
};

bool SnapshotsAreHdf5(const SolverParameter& settings) {
  return settings.snapshot_format() == SolverParameter::HDF5;
}

SnapshotPaths SnapshotPathsOf(const SolverParameter& settings, int iteration) {
  const std::string stem = fmt::format("{}_iter_{}", settings.snapshot_prefix(), iteration);
  const char* const suffix = SnapshotsAreHdf5(settings) ? ".h5" : "";
  return {stem + ".caffemodel" + suffix, stem + ".solverstate" + suffix,
          stem + "_ema.caffemodel" + suffix};
}

std::string BestWeightsPathOf(const SolverParameter& settings) {
  if (settings.has_snapshot_best_file()) return settings.snapshot_best_file();
  return fmt::format("{}_best.caffemodel{}", settings.snapshot_prefix(),
                     SnapshotsAreHdf5(settings) ? ".h5" : "");
}

void CheckFitsBinarySnapshots(const SolverParameter& settings, const NetGraph& graph) {
  const auto bytes_of = [](const std::vector<Variable*>& parameters) {
    Index bytes = 0;
    for (const Variable* values : parameters) bytes += values->count() * SizeOf(values->type());
    return bytes;
  };
  const Index largest = std::max(
      bytes_of(graph.params.all) * (settings.snapshot_diff() ? 2 : 1),
      bytes_of(graph.params.learnable) * (ops::HistoryDepth(RuleOfSolverType(settings.type())) +
                                          (settings.ema_decay() > 0 ? 1 : 0)));
  if (std::cmp_greater(largest, io::kMaxFileBytes)) {
    throw FileError(
        "{}: a file of its snapshots would take {} bytes, and the binary format's limit is 2 GiB. "
        "Set snapshot_format: HDF5",
        graph.source, largest);
  }
}

void CheckFitsHdf5Snapshots(const NetGraph& graph) {
  if (CAFFE_HAS_HDF5 == 0) {
    throw FileError("snapshot_format is HDF5, but this build has USE_HDF5 off. Use BINARYPROTO");
  }
  std::set<std::pair<std::string, int>> datasets;
  for (int i = 0; i < graph.num_layers(); ++i) {
    const Node& node = graph.nodes[i];
    for (int index = 0; index < node.layer->num_params(); ++index) {
      const bool is_shared = graph.params.owners[node.first_param + index] >= 0;
      if (is_shared || datasets.emplace(graph.layer_names[i], index).second) continue;
      throw FileError(
          "{}: an earlier layer has the same name, and HDF5 snapshots keep parameters by name. "
          "Rename one of them",
          graph.PlaceOf(i));
    }
  }
}

std::string ExactResumeText(const SolverState& state) {
  SolverState fields;
  *fields.mutable_progress() = state.progress();
  *fields.mutable_recent_losses() = state.recent_losses();
  fields.set_solver_count(state.solver_count());
  fields.set_loss_scale(state.loss_scale());
  fields.set_steps_at_loss_scale(state.steps_at_loss_scale());
  if (state.has_schedule()) *fields.mutable_schedule() = state.schedule();
  if (state.has_monitor()) *fields.mutable_monitor() = state.monitor();
  std::string text;
  if (!google::protobuf::TextFormat::PrintToString(fields, &text)) {
    throw FileError("the solver's state cannot be written as text");
  }
  return text;
}

using StateBlobs = google::protobuf::RepeatedPtrField<BlobProto>;

void WriteNumberedBlobs(const StateBlobs& blobs, io::Hdf5Group group) {
  for (int i = 0; i < blobs.size(); ++i) group.WriteBlob(std::to_string(i), blobs[i]);
}

void ReadNumberedBlobs(const io::Hdf5Group& group, StateBlobs& blobs) {
  const size_t count = group.Names().size();
  for (size_t i = 0; i < count; ++i) *blobs.Add() = group.ReadBlob(std::to_string(i));
}

void WriteStateHdf5(const SolverState& state, io::Hdf5Group& root) {
  root.WriteInt("iter", state.iter());
  root.WriteInt("current_step", state.current_step());
  root.WriteString("learned_net", state.learned_net());
  root.WriteString(kExactResumeDataset, ExactResumeText(state));
  WriteNumberedBlobs(state.history(), root.CreateGroup("history"));
  if (!state.average().empty()) WriteNumberedBlobs(state.average(), root.CreateGroup("average"));
}

SolverState ReadStateHdf5(const std::string& path) {
  const io::Hdf5Group root = io::Hdf5Group::OpenFile(path);
  SolverState state;
  if (root.Has(kExactResumeDataset) && !google::protobuf::TextFormat::ParseFromString(
                                           root.ReadString(kExactResumeDataset), &state)) {
    throw FileError("{}: the dataset \"{}\" is damaged", path, kExactResumeDataset);
  }
  state.set_iter(root.ReadInt("iter"));
  state.set_current_step(root.ReadInt("current_step"));
  if (root.Has("learned_net")) state.set_learned_net(root.ReadString("learned_net"));
  ReadNumberedBlobs(root.OpenGroup("history"), *state.mutable_history());
  if (root.Has("average")) ReadNumberedBlobs(root.OpenGroup("average"), *state.mutable_average());
  return state;
}

bool ReplacesSnapshot(const SnapshotPaths& paths) {
  namespace fs = std::filesystem;
  std::error_code absent;
  return fs::is_regular_file(paths.state, absent) || fs::is_regular_file(paths.weights, absent) ||
         fs::is_regular_file(paths.average, absent);
}

}  // namespace

void CheckSnapshotsWritable(const SolverParameter& settings, const NetGraph& graph) {
  if (SnapshotsAreHdf5(settings)) {
    CheckFitsHdf5Snapshots(graph);
  } else {
    CheckFitsBinarySnapshots(settings, graph);
  }
  WithContext(fmt::format("snapshot_prefix \"{}\"", settings.snapshot_prefix()),
              [&] { CheckWritable(SnapshotPathsOf(settings, settings.max_iter()).state); });
  if (!settings.has_snapshot_best_file()) return;
  WithContext("snapshot_best_file", [&] {
    if (io::IsSafetensorsPath(settings.snapshot_best_file())) {
      throw FileError(
          "snapshots are in Caffe's formats, which `caffe export` turns to safetensors");
    }
    CheckWritable(settings.snapshot_best_file());
  });
}

SnapshotWriter::OwnFile::OwnFile(const std::string& name) {
  std::error_code absent;
  path = std::filesystem::absolute(name, absent);
  written = std::filesystem::last_write_time(path, absent);
}

void SnapshotWriter::Write(SolverState state) {
  const SnapshotPaths paths = SnapshotPathsOf(settings_, state.iter());
  state.set_learned_net(paths.weights);
  const bool is_hdf5 = SnapshotsAreHdf5(settings_);
  const char* const format = is_hdf5 ? "HDF5" : "binary proto";
  const auto write_weights = [&](const std::string& path) {
    LOG(INFO) << "Snapshotting to " << format << " file " << paths.weights;
    if (is_hdf5) return SaveWeightsHdf5(graph_, settings_.snapshot_diff(), path);
    io::WriteBinaryProto(SaveWeights(graph_, settings_.snapshot_diff()), path);
  };
  const auto write_state = [&](const std::string& path) {
    LOG(INFO) << "Snapshotting solver state to " << format << " file " << paths.state;
    if (!is_hdf5) return io::WriteBinaryProto(state, path);
    io::Hdf5Group::WriteFile(path, [&](io::Hdf5Group& root) { WriteStateHdf5(state, root); });
  };
  // Two files cannot be replaced at once. The old state goes first and the new one comes last, and
  // nothing is touched until both new files are on disk.
  std::deque<PendingPath> pending;
  std::vector<PendingPath*> replacements;
  const bool replaces = ReplacesSnapshot(paths);
  const auto write = [&](const std::string& path, const auto& write_to) {
    std::error_code absent;
    const auto status = std::filesystem::status(path, absent);
    const bool is_file = !exists(status) || is_regular_file(status);
    if (!replaces || !is_file) return write_to(path);
    replacements.push_back(&pending.emplace_back(path));
    WithContext(path, [&] { write_to(pending.back().temporary()); });
  };
  write(paths.weights, write_weights);
  if (average_.is_kept())
    write(paths.average, [&](const std::string& path) { WriteTestedWeights(path); });
  write(paths.state, write_state);
  const auto earlier =
      std::ranges::find(snapshots_, state.iter(), &decltype(snapshots_)::value_type::first);
  const bool was_own = earlier != snapshots_.end() && !earlier->second.empty() &&
                       earlier->second.front().is_unchanged();
  const bool is_own = io::CommitKeepingReplaced(replacements) || was_own;
  MakeLatestSolverState(settings_, paths.state, state.iter());

  if (settings_.snapshot_keep() == 0) return;
  if (earlier != snapshots_.end()) snapshots_.erase(earlier);
  std::vector<OwnFile>& files =
      snapshots_.emplace_back(state.iter(), std::vector<OwnFile>()).second;
  // The state goes first, so that it never lies there without its weights.
  if (is_own) files = {OwnFile(paths.state), OwnFile(paths.weights)};
  if (is_own && average_.is_kept()) files.emplace_back(paths.average);
  DeleteOldSnapshots();
}

void SnapshotWriter::DeleteOldSnapshots() {
  for (; std::ssize(snapshots_) > settings_.snapshot_keep(); snapshots_.pop_front()) {
    for (const OwnFile& file : snapshots_.front().second) {
      std::error_code error;
      if (file.is_unchanged()) std::filesystem::remove(file.path, error);
      LOG_IF(WARNING, error) << file.path << " was not deleted: " << error.message();
    }
  }
}

void SnapshotWriter::WriteTestedWeights(const std::string& path) const {
  NetParameter weights = average_.Weights();
  if (!SnapshotsAreHdf5(settings_)) return io::WriteBinaryProto(weights, path);
  OmitSharedParams(graph_, weights);
  io::WriteWeightsHdf5(weights, path);
}

void SnapshotWriter::WriteBest() {
  const std::string path = BestWeightsPathOf(settings_);
  LOG(INFO) << "Saving the best weights so far to " << path;
  PendingPath file(path);
  WithContext(path, [&] { WriteTestedWeights(file.temporary()); });
  if (best_ && best_->path == OwnFile(path).path && best_->is_unchanged()) {
    file.Commit();
  } else if (!io::CommitKeepingReplaced({&file})) {
    return best_.reset();
  }
  best_.emplace(path);
}

void SnapshotWriter::StartNewRun() {
  snapshots_.clear();
  best_.reset();
}

SolverState ReadSolverState(const std::string& path) {
  SolverState state;
  if (io::IsHdf5File(path)) {
    state = ReadStateHdf5(path);
  } else {
    io::ReadBinaryProto(path, state);
  }
  if (!state.has_iter() || state.iter() < 0 || state.current_step() < 0 ||
      state.schedule().plateaus() < 0 || state.schedule().window_start() < 0) {
    throw FileError("{}: this is not a solver state. Give a .solverstate file, not the weights",
                    path);
  }
  if (state.has_learned_net()) {
    const std::filesystem::path beside = std::filesystem::path(path).replace_filename(
        std::filesystem::path(state.learned_net()).filename());
    std::error_code unreadable;
    if (std::filesystem::is_regular_file(beside, unreadable)) {
      state.set_learned_net(beside.string());
    }
  }
  return state;
}

}  // namespace caffe
