#include "upgrade_file.hpp"

int main(int argc, char** argv) {
  using namespace caffe;  // NOLINT(google-build-using-namespace)
  return tools::RunTool(
      argc, argv,
      "Rewrites a .caffemodel in today's syntax.\n\n"
      "usage: upgrade_net_proto_binary OLD_FILE NEW_FILE",
      tools::UpgradeFile<NetParameter, io::ReadBinaryProto, io::UpgradeNet, io::WriteBinaryProto>);
}
