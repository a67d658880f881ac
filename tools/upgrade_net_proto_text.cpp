#include "upgrade_file.hpp"

int main(int argc, char** argv) {
  using namespace caffe;  // NOLINT(google-build-using-namespace)
  return tools::RunTool(
      argc, argv,
      "Rewrites a net's prototxt in today's syntax.\n\n"
      "usage: upgrade_net_proto_text OLD_FILE NEW_FILE",
      tools::UpgradeFile<NetParameter, io::ReadTextProto, io::UpgradeNet, io::WriteTextProto>);
}
