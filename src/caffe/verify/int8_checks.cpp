#include "caffe/verify/int8_checks.hpp"

#include <fmt/format.h>

#include "caffe/verify/net_run.hpp"

namespace caffe::verify {
namespace {

NetRun RunForOutputs(const NetMaker& make_net, const Context& ctx) {
  NetRun run(make_net, ctx);
  std::vector<std::string> outputs;
  outputs.reserve(run.graph().outputs.size());
  for (const int blob : run.graph().outputs) outputs.push_back(run.graph().blob_names[blob]);
  run.impl().KeepOnly(outputs);
  run.Forward(run.graph().all_layers());
  return run;
}

}  // namespace

// clang-format off
std::span<const NetCase> Int8Cases() {
  static const NetCase kCases[] = {
      {"2x3x13x12",
       {{"Convolution", "convolution_param { num_output: 21 kernel_size: 5 stride: 2 pad: 2 } int8_param { scale: 0.008 zero_point: 125 }"}},
       TEST},
      {"2x32x13x12",
       {{"Quantize", "int8_param { scale: 0.008 zero_point: 125 }", "x0 > a"},
        {"Convolution", "convolution_param { num_output: 128 kernel_size: 3 pad: 1 } int8_param { scale: 0.008 zero_point: 125 }", "a > b"},
        {"ReLU", "", "b > b"},
        {"Convolution", "convolution_param { num_output: 128 group: 128 kernel_size: 3 pad: 1 } int8_param { scale: 0.01 }", "b > c"},
        {"Convolution", "convolution_param { num_output: 32 kernel_size: 1 } int8_param { scale: 0.025 zero_point: 100 }", "c > d"},
        {"Eltwise", "", "a d > e"},
        {"Quantize", "int8_param { scale: 0.04 zero_point: 110 }", "e > y"}},
       TEST},
      {"3x20x7x6",
       {{"Pooling", "pooling_param { pool: MAX kernel_size: 3 stride: 2 } int8_param { scale: 0.008 zero_point: 125 }", "x0 > a"},
        {"Pooling", "pooling_param { pool: AVE kernel_size: 2 } int8_param { scale: 0.008 zero_point: 125 }", "a > b"},
        {"InnerProduct", "inner_product_param { num_output: 19 } int8_param { scale: 0.004 }", "b > y"}},
       TEST},
  };
  return kCases;
}
// clang-format on

std::optional<Finding> CheckInt8Net(const NetMaker& make_net, const Context& ctx) {
  if (ctx.real_type() != DataType::kFloat) return std::nullopt;
  const NetRun host = RunForOutputs(make_net, Context::Host(DataType::kFloat));
  const NetRun device = RunForOutputs(make_net, ctx);
  for (const int blob : host.graph().outputs) {
    const double error =
        RelativeError(device.graph().blob(blob).data(), host.graph().blob(blob).data());
    if (error == 0) continue;
    return Finding{error, fmt::format("blob \"{}\" is off by {:.1e}, where it must be exact",
                                      host.graph().blob_names[blob], error)};
  }
  return Finding{};
}

}  // namespace caffe::verify
