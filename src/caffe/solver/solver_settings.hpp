// Reads and checks a SolverParameter.
#pragma once

#include <string>
#include <vector>

#include "caffe/ops/update/update.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// The values of `type`, sorted.
std::vector<std::string> SolverTypes();

/// Adds a program's own type, which may read any setting, and whose rule counts as SGD. Does
/// nothing for a built-in one.
void DeclareSolverType(const std::string& type);
bool IsDeclaredSolverType(const std::string& type);

/// Throws ConfigError, with the nearest known name, if `type` is unknown.
ops::UpdateRule RuleOfSolverType(const std::string& type);

/// `settings` in today's dialect, with `type` unless that is empty.
/// Throws ConfigError for the first setting that cannot be right.
SolverParameter CheckedSolverSettings(SolverParameter settings, const std::string& type = "");

/// The same from a file, which errors name. A `snapshot_prefix` that is missing or names a folder
/// is completed with the file's own name.
SolverParameter ReadSolverSettings(const std::string& path, const std::string& type = "");

/// A net in the state in which a solver runs it.
struct NetDefinition {
  NetParameter net;
  /// The file, or the solver's field, that errors name.
  std::string source;
};

/// The training net, then one test net for each `test_iter`, of checked settings.
std::vector<NetDefinition> ReadSolverNets(const SolverParameter& settings);

}  // namespace caffe
