// caffe tune
#include <fmt/format.h>

#include "caffe/net/net_tuning.hpp"
#include "caffe/tuning/gpu_family.hpp"
#include "caffe/tuning/store.hpp"
#include "command.hpp"
#include "device_flags.hpp"
#include "net_flags.hpp"
#include "output_flags.hpp"

DEFINE_double(seconds, 300, "How long to search at most. Another run goes on from there.");

namespace caffe::tools {
namespace {

void Tune() {
  const NetParameter model = ReadModelInItsPhase();
  ChooseDevice(0);
  const std::unique_ptr<Net<float>> net = BuildModelOnRandomValues(model);
  const Context ctx = Context::Current(DataType::kFloat);
  const TuningReport report = TuneNet(net->impl(), ctx, FLAGS_seconds);
  fmt::print("{}", report.ToString());
  if (FLAGS_output.empty()) return;
  int exported = 0;
  for (const TuningReport::Row& row : report.rows) {
    if (!row.result) continue;
    tuning::ExportResult(ctx.device_info(), *row.result, FLAGS_output);
    ++exported;
  }
  fmt::print("Exported {} results to {}, as defaults for {}.\n", exported, FLAGS_output,
             tuning::NameOfFamily(ctx.device_info()));
}

}  // namespace

Command TuneCommand() {
  return {"tune",
          "Finds and stores the fastest kernels for a net's convolutions on a device.",
          "-model FILE [-gpu N] [-seconds N]",
          {"model", "gpu", "seconds", "output", "precision", "engine", "threads", "phase", "batch",
           "weights", "level", "stage", "plugin"},
          Tune,
          "caffe tune -model deploy.prototxt -gpu 0 -precision bf16 -seconds 60"};
}

Command AutotuneCommand() {
  Command command = TuneCommand();
  command.name = "autotune";
  command.summary = "OpenCL Caffe's name for tune.";
  command.example = "caffe autotune -model deploy.prototxt -gpu 0";
  return command;
}

}  // namespace caffe::tools
