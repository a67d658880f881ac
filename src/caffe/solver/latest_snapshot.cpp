#include "caffe/solver/latest_snapshot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <set>
#include <tuple>
#include <vector>

#include "caffe/base/atomic_file.hpp"

namespace caffe {
namespace {

struct StateOnDisk {
  std::filesystem::path path;
  int iteration;
  bool is_superseded;
};

std::string SupersededListOf(const SolverParameter& settings) {
  return settings.snapshot_prefix() + "_superseded.txt";
}

/// N, if `name` is `stem` followed by N.solverstate or N.solverstate.h5.
std::optional<int> IterationOfStateName(std::string_view name, std::string_view stem) {
  if (!name.starts_with(stem)) return std::nullopt;
  name.remove_prefix(stem.size());
  int iteration = 0;
  const auto [rest, error] = std::from_chars(name.data(), name.data() + name.size(), iteration);
  name.remove_prefix(rest - name.data());
  const bool is_state = name == ".solverstate" || name == ".solverstate.h5";
  return error == std::errc() && is_state ? std::optional(iteration) : std::nullopt;
}

std::vector<StateOnDisk> StatesOnDisk(const SolverParameter& settings) {
  std::set<std::string> superseded;
  std::ifstream list(SupersededListOf(settings));
  for (std::string name; std::getline(list, name);) superseded.insert(name);

  const std::filesystem::path stem(settings.snapshot_prefix() + "_iter_");
  std::vector<StateOnDisk> states;
  std::error_code no_folder;
  for (const auto& entry : std::filesystem::directory_iterator(
           stem.has_parent_path() ? stem.parent_path() : ".", no_folder)) {
    const std::string name = entry.path().filename();
    if (const std::optional<int> iteration = IterationOfStateName(name, stem.filename().string())) {
      states.push_back({stem.parent_path() / name, *iteration, superseded.contains(name)});
    }
  }
  return states;
}

}  // namespace

std::optional<std::string> FindLatestSolverState(const SolverParameter& settings) {
  const std::vector<StateOnDisk> states = StatesOnDisk(settings);
  if (states.empty()) return std::nullopt;
  const bool writes_hdf5 = settings.snapshot_format() == SolverParameter::HDF5;
  const auto recency = [&](const StateOnDisk& state) {
    return std::tuple(!state.is_superseded, state.iteration,
                      (state.path.extension() == ".h5") == writes_hdf5);
  };
  return std::ranges::max(states, {}, recency).path.string();
}

void MakeLatestSolverState(const SolverParameter& settings, const std::string& path,
                           int iteration) {
  std::string list;
  bool has_changed = false;
  for (const StateOnDisk& state : StatesOnDisk(settings)) {
    const bool is_superseded = state.path.filename() != std::filesystem::path(path).filename() &&
                               (state.is_superseded || state.iteration >= iteration);
    if (is_superseded) list += state.path.filename().string() + '\n';
    has_changed |= is_superseded != state.is_superseded;
  }
  std::error_code absent;
  if (list.empty()) {
    std::filesystem::remove(SupersededListOf(settings), absent);
  } else if (has_changed) {
    WriteFile(SupersededListOf(settings), list);
  }
}

}  // namespace caffe
