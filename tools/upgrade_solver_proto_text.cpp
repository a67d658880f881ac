#include "upgrade_file.hpp"

int main(int argc, char** argv) {
  using namespace caffe;  // NOLINT(google-build-using-namespace)
  return tools::RunTool(argc, argv,
                        "Rewrites a solver's prototxt in today's syntax.\n\n"
                        "usage: upgrade_solver_proto_text OLD_FILE NEW_FILE",
                        tools::UpgradeFile<SolverParameter, io::ReadTextProto, io::UpgradeSolver,
                                           io::WriteTextProto>);
}
