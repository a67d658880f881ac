#include "caffe/util/upgrade_proto.hpp"

#include "caffe/base/error.hpp"
#include "caffe/io/proto_files.hpp"
#include "caffe/io/upgrade.hpp"

namespace caffe {

void ReadNetParamsFromTextFileOrDie(const string& param_file, NetParameter* param) {
  *param = io::ReadNet(param_file);
}

void ReadNetParamsFromBinaryFileOrDie(const string& param_file, NetParameter* param) {
  io::ReadBinaryProto(param_file, *param);
  UpgradeNetAsNeeded(param_file, param);
}

void ReadSolverParamsFromTextFileOrDie(const string& param_file, SolverParameter* param) {
  *param = io::ReadSolver(param_file);
}

bool NetNeedsUpgrade(const NetParameter& net_param) {
  NetParameter copy = net_param;
  return io::UpgradeNet(copy);
}

bool SolverNeedsTypeUpgrade(const SolverParameter& solver_param) {
  return solver_param.has_solver_type();
}

bool UpgradeNetAsNeeded(const string& param_file, NetParameter* param) {
  WithContext(param_file, [&] { io::UpgradeNet(*param); });
  return true;
}

bool UpgradeSolverAsNeeded(const string& param_file, SolverParameter* param) {
  WithContext(param_file, [&] { io::UpgradeSolver(*param); });
  return true;
}

}  // namespace caffe
