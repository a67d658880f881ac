// Reads nets and solvers of any age, and brings them to today's form. Failures throw Error.
#pragma once

#include <string>

#include "caffe/common.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

void ReadNetParamsFromTextFileOrDie(const string& param_file, NetParameter* param);
void ReadNetParamsFromBinaryFileOrDie(const string& param_file, NetParameter* param);
void ReadSolverParamsFromTextFileOrDie(const string& param_file, SolverParameter* param);

bool NetNeedsUpgrade(const NetParameter& net_param);
bool SolverNeedsTypeUpgrade(const SolverParameter& solver_param);

/// These return true. `param_file` is for the message if they throw.
bool UpgradeNetAsNeeded(const string& param_file, NetParameter* param);
bool UpgradeSolverAsNeeded(const string& param_file, SolverParameter* param);

}  // namespace caffe
