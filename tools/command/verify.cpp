// caffe verify
#include <cstdio>

#include "caffe/base/error.hpp"
#include "caffe/verify/report.hpp"
#include "command.hpp"
#include "device_flags.hpp"
#include "net_flags.hpp"

DEFINE_string(only, "", "Runs only the checks with this in their name: Pooling, FFT, solvers...");

namespace caffe::tools {
namespace {

verify::Verdict VerifyModel() {
  if (IsFlagGiven("only")) throw ConfigError("-only chooses among the checks that -model replaces");
  ChooseDevice(0);
  NetParameter model = ReadModelInItsPhase();
  model.clear_reduced_memory_inference();
  if (model.state().phase() == TEST) model.set_force_backward(true);
  const auto make_net = [&](const Context& /*ctx*/) {
    const std::shared_ptr<Net<float>> net = BuildModelOnRandomValues(model);
    return std::shared_ptr<NetImpl>(net, &net->impl());
  };
  return verify::VerifyNet(make_net, Context::Current(DataType::kFloat));
}

verify::Verdict VerifyEveryOp() {
  for (const char* flag : {"weights", "engine", "phase", "batch"}) {
    if (IsFlagGiven(flag)) throw ConfigError("-{} needs -model. Add -help for more", flag);
  }
  // No other command has double, which is a net's type and not a setting of the run.
  const bool in_double = FLAGS_precision == "double";
  if (in_double) FLAGS_precision.clear();
  ChooseDevice(0);
  const Context ctx = Context::Current(in_double ? DataType::kDouble : DataType::kFloat);
  if (!ctx.device_info().Supports(ctx.real_type())) {
    throw ConfigError("{} has no double precision", ctx.device_info().name);
  }
  const bool is_one = in_double || !FLAGS_precision.empty();
  return verify::VerifyDevice(is_one ? std::vector{ctx} : verify::ContextsToVerify(*ctx.device()),
                              FLAGS_only);
}

void Verify() {
  const verify::Verdict verdict = FLAGS_model.empty() ? VerifyEveryOp() : VerifyModel();
  fmt::print("{}", verdict.text);
  std::fflush(stdout);
  if (!verdict.passed) throw Error("the device was not found to agree with the host");
}

}  // namespace

Command VerifyCommand() {
  return {"verify",
          "Compares a device with the host: every op, engine and precision, or one net.",
          "[-gpu N] [-precision double | -model FILE [-weights FILE]]",
          {"gpu", "precision", "threads", "only", "model", "weights", "engine", "phase", "batch",
           "level", "stage", "plugin"},
          Verify,
          "caffe verify -gpu 0"};
}

}  // namespace caffe::tools
