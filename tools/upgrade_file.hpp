// The body of the three upgrade_*_proto_* tools.
#pragma once

#include "caffe/base/error.hpp"
#include "caffe/io/input_files.hpp"
#include "caffe/io/proto_files.hpp"
#include "caffe/io/upgrade.hpp"
#include "run_tool.hpp"

namespace caffe::tools {

template <typename Proto, auto kRead, bool (*kUpgrade)(Proto&), auto kWrite>
void UpgradeFile(const Arguments& arguments) {
  if (arguments.size() != 2) throw UsageError("expected two arguments");
  io::RequireNotInput(arguments[1], arguments[0]);
  Proto proto;
  kRead(arguments[0], proto);
  const bool changed = WithContext(arguments[0], [&] { return kUpgrade(proto); });
  LOG_IF(INFO, !changed) << arguments[0] << " needs no upgrade";
  CleanUpOnFatalSignals();
  kWrite(proto, arguments[1]);
  LOG(INFO) << "Wrote " << arguments[1];
}

}  // namespace caffe::tools
